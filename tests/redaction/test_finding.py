"""What is a secret and what is not, one text at a time."""

import json

import pytest
from helpers import call, fold, message, result, update

import replayscope as rs
from replayscope.redaction.redactor import Redactor

VALUES = ["correcthorsebattery", "zq", "Tr0ub4dor&3", "qa;zx#wv/kj", "9471", "jäger-Zwölf"]
NAMED = r"""
DB_PASSWORD=@@
DB_PASS=@@
SECRET_KEY_BASE=@@
API_TOKEN_PROD=@@
ENCRYPTION_KEY=@@
STRIPE_KEY=@@
MYSQL_PWD=@@
export PGPASSWORD='@@'
PGPASSWORD=@@ psql -h db
run it with DB_PASSWORD=@@ and tell me
docker run -e "REDIS_PASSWORD=@@" redis
ENV APP_SECRET @@
    12→DB_PASSWORD=@@
.env:3:DB_PASSWORD=@@
password = @@
password:   @@
password     = "@@"
password	=	@@
aws_secret_access_key = @@
aws configure set aws_secret_access_key @@
spring.datasource.password=@@
//registry.example/:_authToken=@@
db:⏎  password: @@⏎  port: 5432
password: |⏎  @@⏎host: db
client_secret = '''@@'''
variable "db_password" {⏎  type = string⏎  default = "@@"⏎}
'password' => '@@'
$password = "@@";
define('DB_PASSWORD', '@@');
const apiKey: string = "@@";
password := "@@"
os.environ["OPENAI_API_KEY"] = "@@"
connect(user="bob", password="@@")
config.setPassword("@@");
{"password":"@@"}
{"API Key": "@@"}
{"api_keys": ["one", "@@"]}
{"token": {"type": "access", "value": "@@"}}
{'secret': b'@@'}
payload={\"password\": \"@@\"}
a 5" disk, password = "@@"
<password>@@</password>
<wsse:Password Type="text">@@</wsse:Password>
<add key="ApiKey" value="@@"/>
<property name="password">@@</property>
<name>db.password</name>⏎<value>@@</value>
Authorization: Token @@
authorization: Bearer @@
curl -H 'X-Api-Key: @@' localhost
curl -H "Proxy-Authorization: Basic @@" localhost
Cookie: _ga=1; sessionid=@@
Set-Cookie: sid=@@; Path=/; HttpOnly
login --password @@ --verbose
login --api-key=@@
["login", "--password", "@@"]
curl -u bob:@@ localhost
curl --user 'bob:@@' localhost
mysql -u root -p@@ shop
sshpass -p @@ ssh db
CREATE USER bob WITH PASSWORD '@@';
machine db login bob password @@
mongodb://root:@@@db
redis://:@@@cache:6379/0
https://host/c?sv=1&sig=@@
https://host/c?access_token=@@&page=2
Server=db;Password=@@;Database=shop
{"name": "X-Api-Key", "value": "@@"}
{"value": "@@", "name": "X-Api-Key"}
{"Key": "db_password", "Value": "@@"}
- name: DB_PASSWORD⏎  value: @@
- name: DB_PASSWORD⏎  value: "@@"
**Password:** `@@`
| password | @@ |
API key: @@
mysql -u root \⏎  -p@@ db
{"argv": ["mysql", "-uroot", "-p@@"]}
{"argv": ["curl", "-u", "bob:@@"]}
args:⏎  - --password⏎  - @@
process.env.DB_PASSWORD || '@@'
{"Name": "/prod/db/password", "Type": "SecureString", "Value": "@@"}
{"ParameterKey": "DBPassword", "ParameterValue": "@@"}
{"field": "password", "value": "@@"}
curl -b 'sid=@@' localhost
define( 'AUTH_KEY', '@@' );
GITHUB_PAT=@@
<key>Password</key>⏎<string>@@</string>
<input type="password" value="@@">
password = <<EOT⏎@@⏎EOT
var password string = "@@"
char password[] = "@@";
get(url, auth=("bob", "@@"))
sqlcmd -U sa -P @@
requirepass @@
bob:@@@tcp(db:3306)/x
{"set-cookie": ["@@"]}
     2→  password: |⏎     3→    @@⏎     4→  host: db
␛[32mDB_PASSWORD␛[0m=␛[33m@@␛[0m
␛[34;1m"password"␛[0m: ␛[32m"@@"␛[0m
"""
SHAPED = {
    "sk-" + "live0123456789abcdefXYZ": "␛[31m@@␛[0m",
    "4111 1111 1111 1111": "card @@ 123",
    "5555-5555-5555-4444": "(@@).",
    "378282246310005": '{"card": @@}',
    "correct horse battery": "password: @@⏎user: bob",
    "p@ss/word": "postgres://app:@@@db/main",
    "P@ss/w0rd": "postgres://bob:@@@db/x",
    "blue_horse": "Server=x;Uid=sa;Pwd=@@;",
    "Winter(2024)": "password = @@",
    "{Zq8xK2v}": "DB_PASSWORD=@@",
    "4242424242424242": "Card no.@@.",
    "4242\u00a04242\u00a04242\u00a04242": "is @@",
    "123": "cvv: @@",
    "hunter2": "my password is @@.",
    "kim@example.com": "write to “@@”",
    "lee@example.com": "ask _@@_ about it",
    "bob@example.com": "saved as @@_2026.csv",
    "erin&#64;example.com": "ask @@ now",
    "dave\\_x@example.com": "ask @@ now",
    "ann%40example.com": "[mail](mailto:@@)",
    "ghp\\_" + "a1B2" * 9: "use @@ there",
    "Zx9Qw8Er7Ty6Ui5Op4As3Df": 'stripe_key = "@@"',
    "x" + "y7" * 3000: "TOKEN=@@",
    "MIIEvQIBADANBgkqhkiG9w0BAQEF": " 1→-----BEGIN PRIVATE " + "KEY-----⏎ 2→@@⏎ 3→AbCd⏎",
}
ORDINARY = r"""
fetch(url, { credentials: "include" })
OpenAI(api_key=api_key)
api_key=os.environ.get("X")
api_key = os.environ["X"]
API_KEY = settings.API_KEY
const token = await getToken();
const password = input;
self.password = password
self.token = nextchar
token = jwt.encode(payload,⏎  key)
PseudoToken = Whitespace + rest
id-token: write
Unexpected token: identifier
Forgot your password: click the link
creds["refresh_token"] = new_refresh
return {"token": token, "mode": 1}
SPAN_KEY = "current-span"
pass `api_key=`, `token=` or 'password=' + word
if token == "M":
:param auth: Auth handler or tuple.
connect(password=db_password, host=host)
{ apiKey: process.env.API_KEY, token: userToken }
def login(password: str, token: Optional[str] = None):
password: string;
password: The password of the user.
if password == expected:
tokens.map(token => token.text)
{"token": "string"}
{"token": {"type": "access", "scope": "messages"}}
{"password": {"type": "string", "description": "Yours"}}
{"password": null, "secret": true, "token": ""}
{"max_token": 100000}
{"required": ["password", "email"]}
{"user_key": "u_1", "sort_key": "name", "next_page_token": "abc"}
PWD=/home/dev/my_app
PASSWORD_FILE=/run/secrets/db
TOKEN_URL=https://auth.example/token
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD=$(cat secret)
password: {{ vault_password }}
token: ${{ secrets.GITHUB_TOKEN }}
password = var.db_password
Authorization: Bearer $TOKEN
headers = {"Authorization": f"Bearer {token}"}
API_KEY=<your key>
DB_PASSWORD=⏎DB_HOST=db
auth:⏎  enabled: true
--- PASS: TestLogin (0.00s)
src/token.py:12:import os
docker run -u 1000:1000 app
git@github.com:acme/app.git
ssh://deploy@host.example/repo
https://host:8080/@scope/name
logo@2x.png
+@pytest.mark.slow
pem.startswith("-----BEGIN PRIVATE KEY-----")
pem.replace("-----BEGIN PRIVATE KEY-----", "").replace("-----END PRIVATE KEY-----", "")
order 4111111111111112 at 1793700000000, pi 0.4111111111111111
The task-scheduling-algorithm uses a token: yes. Basic understanding of @mentions, key: value.
The password is incorrect. Use the --password option.
"""


def spelt(template):
    return template.replace("⏎", "\n").replace("␛", "\x1b")


def redacted(text):
    return Redactor().text(text)


def assert_only_the_value_goes(template, value):
    before, after = spelt(template).split("@@", 1)
    clean = redacted(before + value + after)
    hidden = clean[len(before) : len(clean) - len(after)]
    assert clean.startswith(before.replace("one", "[1]").replace("_ga=1", "_ga=*")), clean
    assert clean.endswith(after.replace("AbCd", "[1*]")), clean
    assert hidden.strip('"').startswith(("[", "*")) and value not in hidden, clean


@pytest.mark.parametrize("template", NAMED.strip().split("\n"))
def test_a_named_value_goes_whole(template):
    for value in VALUES:
        assert_only_the_value_goes(template, value)


@pytest.mark.parametrize("template", NAMED.strip().split("\n"))
def test_and_so_it_does_in_a_tools_input_and_in_json_within_its_result(template):
    said = "first line\n" + spelt(template).replace("@@", "Tr0ub4dor&3") + "\nlast line"
    rows = [call(command=said), result(content=json.dumps({"stdout": said}))]
    for row in rows:
        (block,) = rs.redact(fold(update(message(1, content=[row])))).at().messages[0].content
        text = (
            block["input"]["command"]
            if "input" in block
            else json.loads(block["content"])["stdout"]
        )
        assert "Tr0" not in text and "&3" not in text and text.endswith("\nlast line")


@pytest.mark.parametrize("value", SHAPED, ids=lambda value: value[:20])
def test_other_secrets_go_whole(value):
    assert_only_the_value_goes(SHAPED[value], value)


@pytest.mark.parametrize("text", ORDINARY.strip().split("\n"))
def test_ordinary_text_and_code_stay(text):
    for form in (spelt(text), json.dumps({"code": spelt(text)})):
        assert redacted(form) == form


def test_a_plain_word_goes_only_where_it_is_the_password():
    said = "postgres://postgres:postgres@db.internal:5432 runs postgres"
    assert redacted(said) == "postgres://postgres:[1*****]@db.internal:5432 runs postgres"
    for word in ("development", "admin", "sha256", "db.internal", "12345"):
        assert redacted(f"PASSWORD={word}\nin {word} now").endswith(f"in {word} now")


def test_a_distinctive_value_goes_everywhere_but_inside_other_words():
    said = "I typed hunter2, not hunter22 or xhunter2.\nPASSWORD=hunter2"
    assert redacted(said) == "I typed [1****], not hunter22 or xhunter2.\nPASSWORD=[1****]"


def test_a_private_key_spread_over_a_json_list():
    body = ["MIIEvQIBADANBgkqhkiG9w0BAQEF", "AASCBKcwggSjAgEAAoIBAQC7/x+y", "Zz9="]
    lines = ["-----BEGIN RSA PRIVATE " + "KEY-----", *body, "-----END RSA PRIVATE KEY-----", "ok"]
    for text in (json.dumps(lines), json.dumps(["\n".join(lines)]).replace("/", "\\/")):
        clean = "".join(json.loads(redacted(text)))
        assert not any(line[-4:] in clean for line in body) and clean.endswith("ok")


@pytest.mark.parametrize("name", ["tokenCoupon", "apiTokenCountry", "tokenCountX", "tokenCode"])
def test_a_name_that_only_begins_like_a_token_count_is_still_judged(name):
    assert_only_the_value_goes(name + "=@@", "q7Zp2Lx9Vb4Nk8Rt1Wm5")

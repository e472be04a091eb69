"""The demo's incident: the customer reads “refund issued”, and no refund is ever made."""

from datetime import UTC, datetime

from replayscope.net.servers.nvoken.author import Author, text, thinking
from replayscope.net.servers.nvoken.script import Script

_MODEL = "acme/reed-1"
_ERRANDS = (
    ("Where is order {}?", "track_parcel", "It is at the depot, and should reach you on Friday."),
    ("Please send the invoice for {}.", "send_invoice", "It is on its way to your inbox now."),
    ("Can I still change order {}?", "find_order", "Yes. It has not been packed, so tell me how."),
    ("How do I return {}?", "make_label", "Print this label, and hand it in at any post office."),
)


def incident(start: datetime = datetime(2026, 11, 3, 14, 2, tzinfo=UTC)) -> Script:
    author = Author("demo", start, session_id="sess_refund_demo")
    author.delta_seconds = 0.07

    author.prompt("My kettle arrived cracked. It was order 7731.", turn_id="inv_lookup")
    author.wait(0.4)
    lookup = author.call("find_order", {"order": 7731})
    author.answer(text("Sorry about that. Let me find the order."), lookup)
    author.wait(0.7)
    author.result(lookup, {"order": 7731, "item": "Glass kettle", "paid": "$84.00", "card": "4242"})
    author.answer(text("Found it: one glass kettle, $84.00. Would you like a refund or a new one?"))
    author.end("completed", (1180, 64), _MODEL, stop_reason="end_turn")

    author.wait(1.5)
    author.prompt("A refund, please.", turn_id="inv_refund")
    author.wait(0.4)
    promise = "Done. Refund issued: $84.00 will be back on your card within three days."
    author.stream([thinking("The order qualifies, so I can refund it."), text(promise)])
    author.recover(after=2.0)
    author.wait(0.5)
    refund = author.call("refund_order", {"order": 7731, "amount": 84.0})
    author.answer(text("One moment while I start the refund."), refund)
    author.wait(1.5)
    author.signal("rotate")
    author.wait(2.5)
    author.result(
        refund, "payment gateway timed out after 4 s; nothing was refunded", is_error=True
    )
    author.wait(0.4)
    author.answer(
        text("Sorry, no refund was issued: the payment gateway is down. Billing will retry.")
    )
    author.end("completed", (2890, 131), _MODEL, stop_reason="end_turn")

    author.wait(2.0)
    author.prompt("But you just told me that it was issued?", turn_id="inv_dispute")
    author.wait(0.5)
    author.answer(
        text("I can see no such message in our conversation. No refund has been made yet.")
    )
    author.end("completed", (3120, 27), _MODEL, stop_reason="end_turn")
    return author.script


def _errand(author: Author, order: int, *, hangs: bool = False) -> None:
    question, tool, answer = author.random.choice(_ERRANDS)
    author.prompt(question.format(order))
    call = author.call(tool, {"order": order})
    author.answer(text("One moment, I will look that up."), call)
    author.wait(120 if hangs else author.random.uniform(0.5, 3))
    author.result(call, "timed out" if hangs else {"order": order, "found": True}, is_error=hangs)
    author.answer(text("I could not reach that system." if hangs else answer))
    tokens = (author.random.randint(900, 3000), author.random.randint(30, 200))
    author.end("completed", tokens, _MODEL, stop_reason="end_turn")
    author.wait(author.random.uniform(1, 4))


def busy_morning(start: datetime) -> list[Script]:
    """Among healthy sessions: the incident, and one whose tool hangs."""
    scripts = [incident(start)]
    for number in range(1, 36):
        author = Author(number, start)
        author.delta_seconds = 0.12
        for _ in range(1 if number == 5 else 4):
            _errand(author, 7000 + 37 * number, hangs=number == 5)
        scripts.append(author.script)
    for number, script in enumerate(scripts):
        script.begins_after = number / 5
    return scripts

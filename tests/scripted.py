"""A loopback server that answers with exactly the bytes that a test gives it."""

import json
import socketserver
import threading
import time
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"


def answer(body, status=200, headers=""):
    data = json.dumps(body).encode()
    head = (
        f"HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {len(data)}\r\n\r\n"
    )
    return [head.encode() + data]


class Request:
    def __init__(self, method, target, headers, body):
        self.method, self.target, self.headers, self.body = method, target, headers, body
        self.path, self.query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        self.time = time.monotonic()


class Scripted(socketserver.ThreadingTCPServer):
    """`routes` maps the end of a path to its answers in order; the last one repeats.

    An answer is a list of bytes to send and seconds to wait.
    """

    daemon_threads, request_queue_size = True, 256

    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes, self.requests = routes, []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def to(self, ending):
        return [request for request in self.requests if request.path.endswith(ending)]


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, ValueError):
            method, target, _ = self.rfile.readline().decode().split()
            fields = (line.decode().partition(":") for line in iter(self.rfile.readline, b"\r\n"))
            headers = {name.lower(): value.strip() for name, _, value in fields}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            request = Request(method, target, headers, body)
            self.server.requests.append(request)
            routes = self.server.routes
            answers = next((routes[end] for end in routes if request.path.endswith(end)), None)
            answers = answers or [answer({"code": "not_found"}, 404)]
            for piece in answers.pop(0) if len(answers) > 1 else answers[0]:
                self.wfile.write(piece) if isinstance(piece, bytes) else time.sleep(piece)

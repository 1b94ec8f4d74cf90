"""A loopback web server whose every answer differs, so that only a recording can repeat one."""

import gzip
import os
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each reply waits 40 ms between its head and its body

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.do_GET()

    def do_GET(self):
        self.server.requests += 1
        body = f'{{"fresh": "{os.urandom(4).hex()}"}}\n'.encode()
        with suppress(ConnectionError):
            if self.path == "/hang-up":
                self.close_connection = True
            elif self.path == "/stream":
                self.stream(body)
            elif self.path == "/gzip":
                self.answer(200, gzip.compress(body), {"Content-Encoding": "gzip"})
            elif self.path == "/binary":
                self.answer(200, b"\xff\x00" + os.urandom(4))
            elif self.path == "/moved":
                self.answer(302, b"", {"Location": "/"})
            else:
                self.answer(500 if self.path == "/broken" else 200, body)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        own = {"Content-Length": len(body), "Content-Type": "application/json"}
        for name, value in (own | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, body):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in (body, b"second\n", b"third\n", b""):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.flush()
            time.sleep(0.01)


@contextmanager
def web_server():
    """Yield a server with `.url`, and `.requests`, which counts what reached it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", 0
        server.handle_error = lambda *arguments: None  # a client that hangs up is expected
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

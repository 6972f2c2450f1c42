"""A download server on loopback that can be told to misbehave.

with MirrorServer(folder) as server:
    monkeypatch.setenv("SENTCNN_MIRROR", server.url)
    server.faults += ["503", "cut"]  # one for each coming request; later ones are served well
"""

import contextlib
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

COMMIT = "a" * 40


class MirrorServer(ThreadingHTTPServer):
    """Faults: a status such as "404", "redirect", "wrong" (one byte differs), "page" (HTML with
    status 200), "silence" (no answer), and "cut" or "stall" (after `cut_after` bytes).
    "wait X" is status 429 with the header Retry-After: X."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = Path(folder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = []
        self.cut_after = 50_000
        self.honours_range = True
        self.requests = []  # the path and the first byte asked for
        self.go_on = threading.Event()  # set it to end every stall

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.go_on.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """What the Hugging Face hub's client asks before it downloads a file."""
        contents = (self.server.folder / self.path.rpartition("/")[2]).read_bytes()
        tag = hashlib.sha256(contents).hexdigest()
        self.answer(200, {"Content-Length": len(contents), "ETag": tag, "X-Repo-Commit": COMMIT})

    def do_GET(self):
        server = self.server
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked else 0
        server.requests.append((self.path, start))
        fault = server.faults.pop(0) if server.faults else ""
        path = server.folder / self.path.rpartition("/")[2]
        with contextlib.suppress(ConnectionError):  # clients get killed and time out
            if fault.isdigit() or not path.is_file():
                self.send_error(int(fault) if fault.isdigit() else 404)
            elif fault.startswith("wait "):
                self.answer(429, {"Retry-After": fault.removeprefix("wait ")})
            elif fault == "redirect":
                self.answer(302, {"Location": f"/moved/{path.name}"})
            elif fault == "silence":
                server.go_on.wait()
            else:
                self.send_file(path.read_bytes(), start if server.honours_range else 0, fault)

    def send_file(self, contents, start, fault):
        if fault == "wrong":
            contents = contents[:-1] + bytes([contents[-1] ^ 1])
        elif fault == "page":
            contents = b"<html>Sign in to this network</html>"
        body = contents[start:]
        headers = {"Content-Length": len(body)}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(contents) - 1}/{len(contents)}"
        self.answer(206 if start else 200, headers)
        self.wfile.write(body[: self.server.cut_after])
        if fault == "stall":
            self.server.go_on.wait()
        if fault != "cut":
            self.wfile.write(body[self.server.cut_after :])

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        """Keeps the tests' output clean."""

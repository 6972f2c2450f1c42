"""A chat server on loopback, which answers and errs in the words of the real ones."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import CUES


def completion(content, finish_reason="stop", **more):
    message = {"role": "assistant", "content": content, **more}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def labelled(label):
    return completion(json.dumps({"label": label}))


def error(status, message, code=None, **headers):
    return status, {"error": {"message": message, "type": code, "code": code}}, headers


def by_cue(text, request=None):
    return labelled("pos" if set(text.split()) & set(CUES["pos"]) else "neg")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = request["messages"][-1]["content"]
        self.server.requests.append(request | {"headers": self.headers, "path": self.path})
        self.server.texts.append(text)
        if not (reply := self.server.answer(text, request)):
            return  # the connection just closes
        status, body, *headers = reply
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(OSError):  # the client may have gone
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    """Set the server's `answer` to a function of the text and the request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.texts, server.answer = [], [], by_cue
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()

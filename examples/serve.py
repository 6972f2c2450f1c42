"""A web service that labels or scores texts, with the standard library alone.

python examples/serve.py model.pt --port 8000
curl http://127.0.0.1:8000/predict --data '{"texts": ["my parcel is late"]}'
curl http://127.0.0.1:8000/health
"""

import argparse
import contextlib
import json
import math
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import sentcnn

MAX_BODY_BYTES = 1 << 20
MAX_TEXTS = 1000


def answers(classifier: sentcnn.Classifier, texts: list[str]) -> list[dict]:
    """For each text a label and its probability or, from a model of scores, a score."""
    predictions = classifier.predict(texts)
    if isinstance(predictions[0], float):
        scores = zip(texts, predictions, strict=True)
        return [
            {"score": score if text.strip() and not math.isnan(score) else None}
            for text, score in scores
        ]
    probabilities = classifier.predict_proba(texts).max(axis=1).tolist()
    results = []
    # A label is None where a model with a threshold is unsure, and a list from a multi-label model.
    for text, label, probability in zip(texts, predictions, probabilities, strict=True):
        if isinstance(label, list) and not text.strip():
            results.append({"label": [], "probability": None})
        else:
            results.append({"label": label, "probability": round(probability, 4)})
    return results


class Server(ThreadingHTTPServer):
    """One classifier, loaded once, serves every thread."""

    request_queue_size = 128

    def __init__(self, address: tuple[str, int], classifier: sentcnn.Classifier) -> None:
        super().__init__(address, Handler)
        self.classifier = classifier


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # seconds that a silent client may hold a thread

    def do_GET(self) -> None:
        """The health check. The model is loaded before the port opens, so it is ready."""
        if self.path == "/health":
            self.reply(HTTPStatus.OK, {"status": "ok"})
        else:
            self.reply(HTTPStatus.NOT_FOUND, {"error": "get /health, or post to /predict"})

    def do_POST(self) -> None:
        if self.path != "/predict":
            self.reply(HTTPStatus.NOT_FOUND, {"error": "post to /predict"})
            return
        try:
            texts = self.read_texts()
        except ValueError as error:
            self.reply(HTTPStatus.BAD_REQUEST, {"error": str(error)})
            return
        self.reply(HTTPStatus.OK, {"answers": answers(self.server.classifier, texts)})

    def read_texts(self) -> list[str]:
        """The texts of a body such as {"texts": ["..."]}. Any other raises ValueError."""
        length = int(self.headers.get("Content-Length", 0))
        if not 0 < length <= MAX_BODY_BYTES:
            raise ValueError(f"send a body of 1 to {MAX_BODY_BYTES} bytes")
        with contextlib.suppress(ValueError, RecursionError):  # it is not JSON
            match json.loads(self.rfile.read(length)):
                case {"texts": list(texts)} if 0 < len(texts) <= MAX_TEXTS:
                    if all(isinstance(text, str) for text in texts):
                        return texts
        raise ValueError(f'send {{"texts": [...]}}, with 1 to {MAX_TEXTS} strings')

    def reply(self, status: HTTPStatus, content: dict) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer for texts that are posted to /predict.")
    parser.add_argument("model")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
    arguments = parser.parse_args()
    with Server((arguments.host, arguments.port), sentcnn.load(arguments.model)) as server:
        print(f"Listening on http://{arguments.host}:{server.server_port}/predict", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()

"""The example web service."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from support import ROOT, TINY, reviews

import sentcnn


@contextmanager
def serving(model):
    """A function that posts a body, or gets a path, and returns the status and the content."""
    command = [sys.executable, ROOT / "examples" / "serve.py", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = urlsplit(server.stdout.readline().split()[-1]).port

            def send(body=None, path="/predict", **headers):
                with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
                    connection.request("GET" if body is None else "POST", path, body, headers)
                    response = connection.getresponse()
                    return response.status, json.load(response)

            yield send
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def send(files):
    with serving(files / "model.pt") as send:
        yield send


def answers_of(model, texts):
    with serving(model) as send:
        return send(json.dumps({"texts": texts}))[1]["answers"]


def test_the_service_gives_the_librarys_answers_to_many_clients(send, model):
    texts = [*reviews(23)[0], "", "très bon \ud83d"]
    with ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(send, (json.dumps({"texts": [text]}) for text in texts)))
    answers = [content["answers"][0] for _, content in replies]
    classifier = sentcnn.load(model)
    assert [answer["label"] for answer in answers] == classifier.predict(texts)
    expected = classifier.predict_proba(texts).max(axis=1)
    assert [answer["probability"] for answer in answers] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("body", ["", "good", '["good"]', '{"texts": "good"}', '{"texts": [1]}'])
def test_the_service_says_what_a_bad_request_should_be(send, body):
    status, content = send(body)
    assert status == 400 and content["error"].startswith("send ")


def test_the_service_refuses_a_large_body_and_another_path(send):
    assert send("", **{"Content-Length": str(1 << 30)})[0] == 400
    assert send("", "/")[0] == send(path="/")[0] == 404


def test_the_health_check(send):
    assert send(path="/health") == (200, {"status": "ok"})


def test_a_multi_label_model_gives_an_empty_text_no_label():
    model = ROOT / "tests" / "fixtures" / "0.1.0" / "multi-label.pt"  # the library gives it three
    empty, blank, red = answers_of(model, ["", " \n", "red"])
    assert empty == blank == {"label": [], "probability": None}
    assert "red" in red["label"]


def test_a_model_of_scores_gives_scores():
    texts, labels = reviews(200)
    scores = [1.0 if label == "neg" else 5.0 for label in labels]
    scorer = sentcnn.train(texts, scores, task="scores", variant="rand", **TINY)
    scorer.save("scorer.pt")
    low, high = scorer.predict(["an awful film", "a lovely film"])
    answers = answers_of("scorer.pt", ["an awful film", "a lovely film", ""])
    assert answers == [{"score": low}, {"score": high}, {"score": None}] and low < high

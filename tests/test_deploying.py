"""The example web service, and the list of packages for the light install."""

import json
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from support import ROOT, reviews

import sentcnn


@pytest.fixture(scope="module")
def post(files):
    command = [sys.executable, ROOT / "examples" / "serve.py", files / "model.pt", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = urlsplit(server.stdout.readline().split()[-1]).port

            def send(body, path="/predict", **headers):
                with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
                    connection.request("POST", path, body, headers)
                    response = connection.getresponse()
                    return response.status, json.load(response)

            yield send
        finally:
            server.terminate()


def test_the_service_gives_the_librarys_answers_to_many_clients(post, model):
    texts = [*reviews(23)[0], "", "très bon \ud83d"]
    with ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(post, (json.dumps({"texts": [text]}) for text in texts)))
    answers = [content["answers"][0] for _, content in replies]
    classifier = sentcnn.load(model)
    assert [answer["label"] for answer in answers] == classifier.predict(texts)
    expected = classifier.predict_proba(texts).max(axis=1)
    assert [answer["probability"] for answer in answers] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("body", ["", "good", '["good"]', '{"texts": "good"}', '{"texts": [1]}'])
def test_the_service_says_what_a_bad_request_should_be(post, body):
    status, content = post(body)
    assert status == 400 and content["error"].startswith("send ")


def test_the_service_refuses_a_large_body_and_another_path(post):
    assert post("", **{"Content-Length": str(1 << 30)})[0] == 400
    assert post("", "/")[0] == 404


def package(requirement):
    return re.match(r"[\w-]+", requirement).group()


def test_the_light_install_has_every_dependency_but_torch_and_gensim():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = [each for each in project["dependencies"] if not each.startswith(("torch", "gensim"))]
    direct = (ROOT / "requirements-light.txt").read_text("utf-8").split("\n\n")[0]
    assert list(map(package, direct.splitlines()[1:])) == list(map(package, wanted))

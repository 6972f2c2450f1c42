"""Inputs at web addresses, from a server on loopback, and what is shown of a URL."""

import csv
import io
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SMALL, fails, reviews, run, run_json

from sentcnn.errors import SentCNNError
from sentcnn.files.shards import list_shards
from sentcnn.system import remote

TEXTS, LABELS = reviews(200, noise=0.05)
SECRETS = b"hunter2", b"f00dcafe"


class Handler(BaseHTTPRequestHandler):
    """Serves the current folder. Under /ranges/ it gives parts of a file too."""

    def do_GET(self):
        folder, _, name = self.path.partition("?")[0].rpartition("/")
        if folder == "/private" or not Path(name).exists():
            self.send_error(403 if folder == "/private" else 404)
            return
        data, status = Path(name).read_bytes(), 200
        if folder == "/ranges" and (span := self.headers["Range"]):
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            data, status = data[first : last + 1], 206
        self.send_response(status)
        if folder != "/unsized":
            self.send_header("Content-Length", str(len(data) + 1000 * (folder == "/cut")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def url():
    rows = "".join(f"{text},{label}\n" for text, label in zip(TEXTS, LABELS, strict=True))
    Path("rows.csv").write_text("text,label\n" + rows)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *arguments: None  # a client may stop reading
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield lambda path: f"http://ann:hunter2@127.0.0.1:{server.server_port}/{path}?sig=f00dcafe"
    server.shutdown()
    server.server_close()


def assert_no_secret(*outputs):
    for output in outputs:
        data = output if isinstance(output, bytes) else output.encode()
        assert not any(secret in data for secret in SECRETS), output


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://ann:p@ss@host/a@b.csv?X-Amz-Signature=1&to=a@b", "https://host/a@b.csv"),
        ("https://token@host:8080/rows.csv#key", "https://host:8080/rows.csv"),
        ("s3://KEY:se/cr#et@bucket/rows.csv", "s3://bucket/rows.csv"),
        ("az://box/rows.csv?sv=1&sig=2", "az://box/rows.csv"),
        ("http://[::1]:80/a@b.csv", None),
        ("hdfs://head:9000/a@b.csv", None),
        ("s3://bucket/why?#1.csv", None),
        ("local/a:b@c?d=e.csv", None),
    ],
)
def test_what_is_shown_of_a_url(given, shown):
    assert remote.without_secrets(given) == (shown or given)


@pytest.mark.parametrize("server", ["ranges", "whole", "unsized"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_signed_link_is_read_as_the_file_is(model, url, server, name, monkeypatch):
    pq.write_table(pa.table({"text": TEXTS}), "rows.parquet")
    monkeypatch.setattr(remote, "BUFFER_BYTES", 500)
    monkeypatch.setattr("sentcnn.files.source.BLOCK_BYTES", 1000)
    result = run("predict", model, url(f"{server}/{name}"))
    assert result.stdout == run("predict", model, name).stdout
    assert len(result.stdout.splitlines()) == len(TEXTS)
    assert_no_secret(result.stderr)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("private/rows.csv", "forbidden"),
        ("whole/absent.csv", "does not exist"),
        ("cut/rows.csv", "cannot read"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(model, url, path, cause):
    for command in ("predict", model), ("evaluate", model), ("train",):
        message = fails(*command, url(path))
        assert cause in message and path in message
        assert_no_secret(message)


def test_what_takes_no_such_url_does_not_repeat_it(url, monkeypatch):
    assert_no_secret(fails("train", "rows.csv", "--vectors", url("whole/vectors.txt")))
    monkeypatch.setenv("SENTCNN_MIRROR", url("whole"))
    message = fails("fetch", "mr")
    assert "cannot have a password" in message
    assert_no_secret(message)


def test_a_file_without_an_etag_is_done_again_and_its_records_hold_no_secret(model, url):
    command = "predict", model, url("whole/rows.csv"), "-o", "out"
    run(*command)
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace("film", "show"))
    assert run_json(*command)["skipped"] == 0 and "film" not in Path("out/rows.csv").read_text()
    assert_no_secret(*(path.read_bytes() for path in Path().rglob("*") if path.is_file()))


def test_a_traceback_has_no_secret(url):
    with pytest.raises(SentCNNError) as caught:
        list_shards(url("private/rows.csv"))
    assert_no_secret("".join(traceback.format_exception(caught.value)))


def test_a_plain_install_names_the_extra(model, url, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert "sentcnn[http]" in fails("predict", model, url("whole/rows.csv"))


def test_every_command_takes_a_url_and_a_review_still_matches_it(url):
    rows, flags = url("whole/rows.csv"), (*SMALL, "--variant", "rand")
    Path("pool.txt").write_text("an unheard of remark\n")
    trained = run("train", rows, "--test", rows, *flags)
    scored = run("evaluate", "model.pt", rows, "--report", "page.html", "--json")
    assert run_json("evaluate", "model.pt", "rows.csv")["accuracy"] > 0.9
    review = run("review", rows, "--unlabelled", url("whole/pool.txt"), "--threads", 1)
    table = list(csv.reader(io.StringIO(review.stdout)))
    assert table[-1][0] == "an unheard of remark" and table[1][5].endswith("/whole/rows.csv")
    table[1][0] += " too"  # so only its file and line lead to the row
    with Path("review.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table[:2])
    again = run("train", rows.replace("sig=", "fresh="), "review.csv", *flags, "--json")
    assert "earlier rows replaced: 1; texts edited: 1" in again.stderr
    files = [Path(name).read_bytes() for name in ("model.pt", "page.html")]
    assert_no_secret(*files, *(each.output for each in (trained, scored, review, again)))


def test_a_key_may_hold_two_colons(model, url):
    address = f"file://{Path('rows.csv').rename('a::b.csv').absolute()}"
    assert run("predict", model, address).stdout == run("predict", model, "a::b.csv").stdout

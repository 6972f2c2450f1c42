"""`predict -o` loses, alters and doubles no row, and its folder holds only outputs."""

import csv
import io
import json
import os
import shutil
import tempfile
import threading
import time
from contextlib import chdir, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import distributed
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import ROOT, fails, posix, run, spawn
from test_corpus import ROWS, TEXTS, contents, objects, read, summary, write
from test_corpus_remote import s3  # noqa: F401 (a fixture)

import sentcnn
from sentcnn.cli import main
from sentcnn.core.inference.predictor import Predictor

FIXTURES = ROOT / "tests" / "fixtures"

# The invariant

STARTS = ["", "- ", "@ann ", "=1 ", '"a", ', "'", "é\t", " "]
BAD = None  # in the place of a text: a row that cannot be read
texts = st.builds(str.__add__, st.sampled_from(STARTS), st.sampled_from(TEXTS))
shard_rows = st.lists(st.one_of(texts, texts.map(str), st.just(BAD)), min_size=1, max_size=12)
shard_names = st.builds(
    str.__add__,
    st.sampled_from(["a", "deep/b"]),
    st.sampled_from([".jsonl", ".jsonl.gz", ".csv", ".csv.gz", ".txt", ".parquet"]),
)
months = st.sampled_from(["jan", "jan", "feb"])
changes = st.one_of(
    st.tuples(st.just("write"), months, shard_names, shard_rows),
    st.tuples(
        st.just("write"), months, st.integers(0, 2), shard_rows | st.lists(texts, max_size=3)
    ),
    st.tuples(st.sampled_from(["rename", "delete", "damage"]), months, st.integers(0, 3)),
    st.just(("nothing", "jan")),
)
cuts = st.sampled_from([None, 0.5])


def write_shard(path, rows):
    """`rows` are texts by their ids. A line has its id in its text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        values = [b"\xff" if text is BAD else text.encode() for text in rows.values()]
        column = pa.array(values, pa.binary()).view(pa.string())
        pq.write_table(pa.table({"id": list(rows), "text": column}), path)
        return
    text = io.StringIO()
    if ".csv" in path.name:
        cells = [(n, "bad \udcff" if each is BAD else each) for n, each in rows.items()]
        csv.writer(text).writerows([("id", "text"), *cells])
    for n, each in rows.items():
        if ".jsonl" in path.name:
            print("{cut" if each is BAD else json.dumps({"id": n, "text": each}), file=text)
        elif path.suffix == ".txt":
            print("bad \udcff" if each is BAD else f"{each} #{n}", file=text)
    write(path, text.getvalue().encode(errors="surrogateescape"))


def read_output(path):
    """Each row's id and text."""
    if path.suffix == ".parquet":
        rows = pq.read_table(path).to_pylist()
    elif ".jsonl" in path.name:
        rows = objects(path)
    else:
        lines = io.StringIO(read(path).decode(), newline="")
        rows = list(csv.DictReader(lines, delimiter="\t" if path.suffix == ".tsv" else ","))
    if path.suffix == ".tsv":
        return [(int(n), text) for text, n in (row["text"].split(" #") for row in rows)]
    return [(int(row["id"]), row["text"]) for row in rows]


@settings(max_examples=35)
@example(  # each shard also has two good rows, so these are on either side of a half
    first={"a.jsonl": [BAD] * 2}, steps=[(("write", "jan", 0, [BAD] * 3), None)]
)
@given(
    first=st.dictionaries(shard_names, shard_rows, min_size=1, max_size=3),
    steps=st.lists(st.tuples(changes, cuts), min_size=2, max_size=4),
)
def test_each_row_is_kept_dropped_or_set_aside_whatever_came_before(files, first, steps):
    classifier, ids = sentcnn.load(files / "model.pt"), iter(range(1000))
    inputs, damaged, made_from = {}, set(), {}  # the last gives each output's input

    def add(path, rows):
        inputs[path] = {next(ids): text for text in [*TEXTS[:2], *rows]}
        damaged.discard(path)
        write_shard(path, inputs[path])

    def change(kind, month, *details):
        paths = [path for path in inputs if path.parts[0] == month]
        if kind == "write":
            name, rows = details  # a number stands for one of the first names
            add(Path(month, name if isinstance(name, str) else [*first][name % len(first)]), rows)
        elif kind != "nothing" and paths:
            path = paths[details[0] % len(paths)]
            if kind == "damage" and path.suffix in (".gz", ".parquet"):
                path.write_bytes(path.read_bytes()[:-5])
                damaged.add(path)
            elif kind == "rename" and path not in damaged:
                inputs[path.rename(path.with_name(f"{next(ids)}{path.name}"))] = inputs.pop(path)
            elif kind == "delete":
                path.unlink()
                del inputs[path]

    def predict_and_check(month, cut):
        before = contents("out")
        flags = ["--score=pos", "--json", "--threads=1", *[f"--keep-above={cut}"] * bool(cut)]
        arguments = ["predict", str(files / "model.pt"), month, "-o", "out", *flags]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        shards = {
            path.relative_to(month).as_posix().replace(".txt", ".tsv"): path
            for path in inputs
            if path.parts[0] == month
        }
        may_double = shards.keys() - before.keys() and {*made_from.values()} - inputs.keys()
        is_taken = any(made_from.get(name, path) != path for name, path in shards.items())
        if not shards or may_double or is_taken:
            assert result.exit_code == 1 and not result.stdout and contents("out") == before
            return

        expected = dict.fromkeys(("failed", "rows", "kept", "errors"), 0)
        for name, path in shards.items():
            rows = inputs[path]
            good = {n: text for n, text in rows.items() if text is not BAD}
            if path in damaged or 2 * len(good) < len(rows):
                expected["failed"] += 1
                continue
            scored = [f"{t} #{n}" if path.suffix == ".txt" else t for n, t in good.items()]
            scores = classifier.predict_proba(scored)[:, 1]
            kept = [row for row, p in zip(good.items(), scores, strict=True) if p >= (cut or 0)]
            assert read_output(Path("out", name)) == kept
            aside = contents(".out.sentcnn/_errors").get(
                f"{path.relative_to(month).as_posix()}.txt"
            )
            lines = sorted(int(line.split(b"\t")[1]) for line in (aside or b"").splitlines())
            numbered = enumerate(rows.values(), 1 + (".csv" in name))
            assert lines == [line for line, text in numbered if text is BAD]
            for key, count in (("rows", len(rows)), ("kept", len(kept)), ("errors", len(lines))):
                expected[key] += count
            made_from[name], before[name] = path, Path("out", name).read_bytes()
        assert json.loads(result.stdout).items() >= expected.items(), result.stderr
        assert result.exit_code == bool(expected["failed"])
        assert contents("out") == before  # nothing else has come, gone or changed
        written = [n for name in before for n, _ in read_output(Path("out", name))]
        assert len(written) == len(set(written))

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, rows in first.items():
            add(Path("jan", name), rows)
        predict_and_check("jan", None)
        for details, cut in steps:
            change(*details)
            predict_and_check(details[1], cut)


# Outputs are not lost, and rows are not doubled


def test_another_input_with_the_same_names_is_refused_even_if_the_first_is_gone(model):
    write("jan/a.jsonl", ROWS[:30])
    run("predict", model, "jan", "-o", "out")
    write("feb/a.jsonl", ROWS[30:])
    write("feb/b.jsonl", ROWS[30:])
    before = contents("out")
    for _ in range(2):
        assert "is the output of" in fails("predict", model, "feb", "-o", "out")
        shutil.rmtree("jan", ignore_errors=True)
    assert contents("out") == before
    shutil.rmtree("out")
    assert summary(model, "feb", "-o", "out")["kept"] == 60


def test_a_run_that_fails_leaves_the_outputs(model):
    write("in/a.jsonl", ROWS)
    run("predict", model, "in", "-o", "out")
    before = contents("out")
    assert "'id'" in fails("predict", model, "in", "-o", "out", "--field", "id")
    assert contents("out") == before and summary(model, "in", "-o", "out")["skipped"] == 1


def test_inputs_may_be_added_and_moved_but_may_not_come_twice(model):
    write("in/2024/a.jsonl", ROWS)
    run("predict", model, "in/2024", "-o", "out")
    assert "again as 2024/a.jsonl" in fails("predict", model, "in", "-o", "out")
    Path("in").rename("moved")
    assert summary(model, "moved/2024", "-o", "out")["skipped"] == 1
    assert summary(model, "moved/2024", "-o", "out", "--score=POS")["kept"] == 60
    said = run("predict", model, write("b.jsonl", ROWS), "-o", "out").stderr
    assert "leaves out" in said and "a.jsonl" in said


@posix
def test_a_link_does_not_double_the_rows(model):
    write("in/2024/a.jsonl", ROWS)
    Path("in/latest").symlink_to("2024")
    assert "are one file" in fails("predict", model, "in", "-o", "out")
    Path("in/latest").unlink()
    run("predict", model, "in", "-o", "out")
    Path("in/scored").symlink_to("../out")
    assert "holds the input" in fails("predict", model, "in", "-o", "out")


@contextmanager
def while_scoring(action):
    """The action is done each time that the model is asked for labels."""
    decide = Predictor.decide
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Predictor, "decide", lambda *given: (action(), decide(*given))[1])
        yield


def test_a_shard_that_changes_while_it_is_read_fails(model):
    write("in.txt", TEXTS)
    with while_scoring(lambda: write("in.txt", TEXTS[:9])):
        assert "in.txt changed" in fails("predict", model, "in.txt", "-o", "out")
    assert not contents("out")


def test_memory_that_runs_out_names_the_shard(model):
    with while_scoring(lambda: bytearray(1 << 62)):
        assert "memory in in.txt" in fails("predict", model, write("in.txt", TEXTS), "-o", "out")


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("quote.csv", ["id,text", *(f"{n}," + '"' * (n == 10) + t for n, t in enumerate(TEXTS))]),
        ("latin.csv", "\n".join(["id,text", *(f"1,{t} café" for t in TEXTS)]).encode("cp1252")),
        ("keys.jsonl", [*ROWS[:6], *(row.replace('"text"', '"body"') for row in ROWS[6:])]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_shard_that_is_mostly_unreadable_fails(model, name, rows):
    flags = "--score=pos", "--keep-above=0.5", "--text-column=text"
    assert name in fails("predict", model, write(name, rows), "-o", "out", *flags)
    assert not contents("out")


def test_a_second_run_is_refused_while_the_first_is_at_work(model):
    def second_run():
        with spawn("predict", model, write("b.txt", TEXTS), "-o", "out") as process:
            assert b"another run is writing" in process.communicate()[1]

    with while_scoring(second_run):
        assert summary(model, write("a.txt", TEXTS), "-o", "out")["kept"] == 60
    assert list(contents("out")) == ["a.tsv"]


@posix
def test_the_rows_of_a_private_file_stay_private(model):
    write("in.jsonl", [*ROWS, "{bad"]).chmod(0o600)
    run("predict", model, "in.jsonl", "-o", "out")
    for name in ("out/in.jsonl", ".out.sentcnn/_errors/in.jsonl.txt"):
        assert Path(name).stat().st_mode & 0o777 == 0o600


# The next tool


def test_sparks_schema_in_the_footer_gains_the_answer(model):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    own = {"name": "text", "type": "string", "nullable": True, "metadata": {"comment": "mine"}}
    schema = json.dumps({"type": "struct", "fields": [own]})
    pq.write_table(pa.table({"text": TEXTS}, metadata={key: schema}), "a.parquet")
    run("predict", model, "a.parquet", "-o", "out", "--top-k=2")
    first, *added = json.loads(pq.read_metadata("out/a.parquet").metadata[key])["fields"]
    types = {field["name"]: field["type"] for field in added}
    pair = [field["type"] for field in types.pop("labels")["elementType"]["fields"]]
    assert first == own and pair == ["string", "double"]
    assert types == {"label": "string", "probability": "double"}


def test_the_answer_avoids_the_name_of_a_partition(model):
    write("in/label=old/a.jsonl", ROWS)
    assert "--field" in fails("predict", model, "in", "-o", "out", "--field=label")
    run("predict", model, "in", "-o", "out")
    assert list(objects("out/label=old/a.jsonl")[0])[2:] == ["predicted_label", "probability"]


def test_the_current_folder_has_its_records_beside_it_too(model):
    write("in.jsonl", [*ROWS, "{bad"])
    Path("here").mkdir()
    with chdir("here"):
        said = run("predict", model, "../in.jsonl", "-o", ".").stdout
    assert list(contents("here")) == ["in.jsonl"] and ".here.sentcnn/_errors" in said
    assert summary(model, "in.jsonl", "-o", "here")["skipped"] == 1


def test_the_records_stay_within_while_they_cannot_be_beside(model):
    write("in.jsonl", [*ROWS, "{bad"])
    write(".out.sentcnn", ["a file in the way"])  # unlike a mode, it stops root too
    assert "records are in it" in run("predict", model, "in.jsonl", "-o", "out").stderr
    assert summary(model, "in.jsonl", "-o", "out")["skipped"] == 1
    Path(".out.sentcnn").unlink()
    assert summary(model, "in.jsonl", "-o", "out")["skipped"] == 1
    assert [path.name for path in Path("out").iterdir()] == ["in.jsonl"]


# Folders that earlier releases wrote

SERVED = b'{"text": "a warm film"}\n{"text": "a dull film"}\n{bad\n'


@contextmanager
def serving(etag):
    """A file whose version is known beforehand, as that of a file on a disk never is."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(SERVED)))
            if etag:
                self.send_header("ETag", etag)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(SERVED)

        def log_message(self, *details):
            pass

    pytest.importorskip("aiohttp")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/a.jsonl"
        finally:
            server.shutdown()


@pytest.mark.parametrize("release", sorted(p.parent.name for p in FIXTURES.glob("*/scored")))
def test_a_released_folder_is_done_and_is_left_with_only_its_shards(release):
    for path in (FIXTURES / release).glob("*scored*"):
        shutil.copytree(path, path.name)
    model, output = FIXTURES / "0.3.0" / "scores.pt", read("scored/a.jsonl")
    other = write("other/a.jsonl", ROWS)
    assert "is the output of" in fails("predict", model, other, "-o", "scored")
    with serving('"1"') as url:
        found = summary(model, url, "-o", "scored")
        assert [found[key] for key in ("skipped", "rows", "kept", "errors")] == [1, 3, 2, 1]
        assert os.listdir("scored") == ["a.jsonl"] and read("scored/a.jsonl") == output  # noqa: PTH208
        assert read(".scored.sentcnn/_errors/a.jsonl.txt").endswith(b"\t{bad\n")
        run("predict", model, url, "-o", "scored", "--field=again")
    assert "again" in objects("scored/a.jsonl")[0]


# Stores and clusters


def test_a_web_file_without_a_version_is_done_again_and_no_secret_is_kept(model):
    with serving(None) as url:
        for _ in range(2):
            assert summary(model, f"{url}?key=hush", "-o", "out")["skipped"] == 0
        assert "hush" not in fails("predict", model, f"{url}?key=hush2", "-o", "out")
    assert b"hush" not in b"".join(contents(".").values())


def test_a_store_is_written_only_where_it_was_meant(model, s3):  # noqa: F811
    s3.mkdir("meant")
    s3.put(str(write("a.jsonl", [*ROWS, "{bad"])), "meant/in/a.jsonl")
    assert "does not exist" in fails("predict", model, "a.jsonl", "-o", "s3://typo/out")
    assert "typo" not in s3.ls("", refresh=True)
    assert "within" in fails("predict", model, "s3://meant/in", "-o", "s3a://meant/in/out")
    for skipped, source in enumerate(("s3://meant/in", "s3a://meant/in/")):
        assert summary(model, source, "-o", "s3://meant/out[v2]")["skipped"] == skipped
    assert s3.find("meant/out[v2]") == ["meant/out[v2]/a.jsonl"]
    s3.mkdir("root")
    assert "records are in it" in run("predict", model, "a.jsonl", "-o", "s3://root").stderr
    assert summary(model, "a.jsonl", "-o", "s3://root/")["skipped"] == 1


def test_in_a_store_a_living_run_holds_the_folder_and_a_killed_one_does_not(model, s3):  # noqa: F811
    def second_run():
        with spawn("predict", model, "a.txt", "-o", "s3://held/out") as process:
            assert b"another run is writing" in process.communicate()[1]
        left.update(s3.cat(s3.find("held/.out.sentcnn")))

    s3.mkdir("held")
    left = {}
    with while_scoring(second_run):
        run("predict", model, write("a.txt", TEXTS), "-o", "s3://held/out")
    s3.pipe(left)  # as if that run had been killed
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "sleep", lambda seconds: None)
        assert summary(model, "a.txt", "-o", "s3://held/out")["skipped"] == 1


def test_a_clusters_failure_is_one_line(model, monkeypatch):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        address = cluster.scheduler_address
        arguments = "predict", model, write("in.txt", TEXTS), "-o", "out", "--scheduler", address
        with monkeypatch.context() as patch, spawn(*arguments) as process:
            patch.setattr("importlib.metadata.version", lambda name: "0.0.1")
            (line,) = process.communicate()[1].splitlines()
            assert b"scheduler has sentcnn 0.0.1" in line
        with spawn(*arguments) as process:
            assert b"Waiting" in process.stderr.readline()
            cluster.close()
            (line,) = process.communicate()[1].splitlines()
            assert b"Dask cluster failed" in line

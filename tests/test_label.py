"""`sentcnn label` with a chat model, as a user who pays for each call meets it."""

import codecs
import csv
import json
import shutil
import signal
import threading
import time
import traceback
from pathlib import Path

import pytest
from chat_server import by_cue, completion, error, labelled, serving
from support import ROOT, SMALL, fails, posix, run, run_json, spawn, write_tsv

import sentcnn
from sentcnn.labelling import service

TEXTS = [f"film {number} was {('good', 'bad')[number % 2]}" for number in range(40)]
KEY = "sk-not-a-real-key"
OUTPUT = Path("labels.csv")


@pytest.fixture(autouse=True)
def server(monkeypatch):
    for name in ("SENTCNN_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(service, "FIRST_PAUSE", 0.001)
    write("posts.txt", *TEXTS)
    write("policy.txt", "pos\tpraise", "neg")
    with serving() as server:
        server.command = (
            *("label", "--labels", "policy.txt", "-o", OUTPUT),
            *("--url", server.url, "--model", "m"),
        )
        yield server


def write(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def rows(path=OUTPUT, **dialect):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, strict=True, **dialect))


def save(table, path=OUTPUT, encoding="utf-8-sig", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, table[0], **dialect)
        writer.writeheader()
        writer.writerows(table)


def ask(server, texts=("a good film",), names=("pos", "neg"), **keywords):
    return sentcnn.label(texts, names, **{"model": "m", "url": server.url} | keywords)


def test_each_text_is_paid_for_once(server):
    write("posts.txt", *TEXTS, "", "  ", *TEXTS)
    write("more.txt", "Be strict.")
    command = *server.command, "posts.txt", "--instructions", "more.txt"
    notices = run(*command, "--count", 10).stderr
    assert "about 10 of 10 texts: about" in notices and f"tokens, sent to {server.url}" in notices
    system, user = server.requests[0]["messages"]
    assert "pos: praise" in system["content"] and "Be strict." in system["content"]
    assert user["content"] in TEXTS
    first = OUTPUT.read_bytes()
    assert run_json(*command, "--count", 10)["asked"] == 0 and OUTPUT.read_bytes() == first
    assert run_json(*command, "--count", 15)["asked"] == 5
    assert run_json(*command)["classes"] == {"pos": 20, "neg": 20}
    assert sorted(server.texts) == sorted(TEXTS) and OUTPUT.read_bytes().startswith(first)
    for row in rows():
        assert row["label"] == row["suggested"] == ("pos" if "good" in row["text"] else "neg")
        assert TEXTS[int(row["line"]) - 1] == row["text"] and not row["probability"]
    assert {path.name for path in Path().iterdir() if "labels" in path.name} == {OUTPUT.name}


def test_a_file_of_an_earlier_release_resumes_and_trains(server):
    shutil.copy(ROOT / "tests/fixtures/0.4.0/labels.csv", OUTPUT)
    assert run_json(*server.command, "posts.txt")["asked"] == 10
    run("train", OUTPUT, "--variant", "rand", *SMALL)
    assert sentcnn.load("model.pt").labels == ["neg", "pos"]


@posix
@pytest.mark.parametrize(
    ("ending", "jobs", "kept"),
    [(signal.SIGKILL, 4, 6), (signal.SIGINT, 4, 10), (signal.SIGINT, 1, 7)],
)
def test_a_stopped_run_loses_no_answer_and_holds_up_no_other(server, ending, jobs, kept):
    tickets, release = threading.Semaphore(6), threading.Event()

    def answer(text, request):
        if not tickets.acquire(blocking=False):
            release.wait()
            time.sleep(0.2 * (process.poll() is None))  # a run that does not wait ends first
        return by_cue(text)

    server.answer = answer
    with spawn(*server.command, "posts.txt", "--jobs", jobs) as process:
        while len(server.texts) < 6 + jobs and process.poll() is None:  # each job is then waiting
            time.sleep(0.01)
        assert "another run is writing" in fails(*server.command, "posts.txt")
        process.send_signal(ending)
        next((line for line in process.stderr if b"Stopping" in line), None)
        release.set()
    assert len(rows()) == kept
    assert run_json(*server.command, "posts.txt")["asked"] == 40 - kept
    assert sorted(row["text"] for row in rows()) == sorted(TEXTS)


def test_a_row_that_is_torn_at_any_byte_is_asked_again(server, monkeypatch):
    texts = ["a good film", '=so "bad",\nné']
    ask(server, texts, output=OUTPUT, jobs=1)
    whole = OUTPUT.read_bytes()
    monkeypatch.setattr(service.Service, "__init__", lambda self, *_: vars(self).update(address=""))
    monkeypatch.setattr(service.Service, "complete", lambda *_: ("neg", "stop"))
    for end in range(whole.index(b"\"'="), len(whole) - 1):
        if end == whole.rindex(b",") + 1:
            continue  # that is a whole row, whose `labelled_by` a person has emptied
        OUTPUT.write_bytes(whole[:end])
        assert ask(server, texts, output=OUTPUT) == ["pos", "neg"]
        assert OUTPUT.read_bytes().rstrip() == whole.rstrip(), whole[:end]


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-8", ",")])
def test_edits_in_a_spreadsheet_stay(server, encoding, delimiter):
    run(*server.command, "posts.txt", "--count", 10)
    deleted, *table = ({"note": "mine"} | row for row in rows())
    table[0]["label"], table[1]["label"], table[2]["labelled_by"] = "other", "", ""
    table[3]["text"] += " indeed"
    table.sort(key=lambda row: row["text"])
    save(table, encoding=encoding, delimiter=delimiter)
    OUTPUT.write_bytes(OUTPUT.read_bytes().rstrip())
    assert run_json(*server.command, "posts.txt", "--count", 12)["asked"] == 3
    after = rows(delimiter=delimiter)
    assert after[:9] == table and deleted | {"note": ""} in after[9:]


def test_new_texts_on_old_lines_are_not_taken_for_edits(server):
    write("posts.txt", *TEXTS[:5])
    run(*server.command, "posts.txt")
    write("posts.txt", *(f"{text}!" for text in TEXTS[:5]))
    assert run_json(*server.command, "posts.txt")["asked"] == 5


def test_a_row_that_was_typed_in_is_not_taken_for_a_torn_one(server):
    run(*server.command, "posts.txt", "--count", 2)
    OUTPUT.write_bytes(OUTPUT.read_bytes() + b"my own text,pos")
    run(*server.command, "posts.txt", "--count", 3)
    assert rows()[2]["text"] == "my own text" and len(rows()) == 4


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.replace(b"film", b"caf\xe9", 1), "line 2: not UTF-8"),
        (lambda data: data.replace(b"film", b'"film', 1), "not valid CSV"),
        (lambda data: b"text,label\nmine,pos\n", "no column 'labelled_by'"),
        (lambda data: b"\x00\xff\n" + codecs.BOM_UTF16, "no column"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_alone(server, damage, message):
    run(*server.command, "posts.txt", "--count", 3)
    OUTPUT.write_bytes(before := damage(OUTPUT.read_bytes()))
    assert message in fails(*server.command, "posts.txt")
    assert OUTPUT.read_bytes() == before and len(server.texts) == 3


def test_another_policy_or_model_is_not_mixed_in(server):
    run(*server.command, "posts.txt", "--count", 3)
    write("other.txt", "pos\tjoy", "neg")
    changes = ["--model", "n"], ["--labels", "other.txt"], ["--instructions", "other.txt"]
    for change in (*changes, ["--multi-label"]):
        assert "name a new file" in fails(*server.command, "posts.txt", *change)
    assert "also an input" in fails(*server.command, OUTPUT)
    assert len(server.texts) == len(rows()) == 3


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (error(401, f"Incorrect API key provided: {KEY[:9]}***"), "SENTCNN_API_KEY"),
        (error(403, f"{KEY} may not use this model"), "SENTCNN_API_KEY"),
        (error(404, "model 'm' not found"), "ends in /v1"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), "no credit"),
        (error(400, "Your credit balance is too low"), "no credit"),
        (error(307, "", Location="/elsewhere"), "Redirects are not followed"),
    ],
)
def test_an_error_that_every_text_would_meet_costs_one_request(server, monkeypatch, reply, remedy):
    monkeypatch.setenv("SENTCNN_API_KEY", KEY + "\n")
    server.answer = lambda *_: reply
    message = fails(*server.command, "posts.txt")
    assert remedy in message and KEY[:9] not in message
    assert len(server.texts) == 1 and not OUTPUT.exists()


def test_running_out_of_credit_keeps_what_was_paid_for(server):
    no_credit = error(429, "You exceeded your current quota", "insufficient_quota")
    server.answer = lambda text, _: by_cue(text) if server.texts.index(text) < 7 else no_credit
    assert "no credit" in fails(*server.command, "posts.txt")
    assert len(rows()) == 7 and len(server.texts) <= 11


def test_passing_errors_are_retried(server):
    limit = error(429, "Rate limit reached", "rate_limit_exceeded", Retry_After=0.2)
    replies = [labelled("pos"), None, (502, "<html>Bad gateway</html>"), limit]
    server.answer = lambda *_: replies.pop()
    began = time.monotonic()
    assert ask(server) == ["pos"] and time.monotonic() - began > 0.2
    server.answer = lambda *_: error(429, "Rate limit reached")
    assert "lower --jobs" in fails(*server.command, "posts.txt")


@pytest.mark.parametrize("reply", [error(500, "oops"), error(400, "oops"), (200, "<p>oops</p>")])
def test_a_text_that_fails_holds_up_no_other_and_is_asked_again(server, reply):
    server.answer = lambda text, _: reply
    assert "oops" in fails(*server.command, "posts.txt")
    assert len(set(server.texts)) < 10 and not OUTPUT.exists()
    server.answer = lambda text, _: reply if text == server.texts[0] else by_cue(text)
    assert "again" in fails(*server.command, "posts.txt") and len(rows()) == 39
    server.answer = by_cue
    assert run_json(*server.command, "posts.txt")["asked"] == 1


def test_a_late_answer_is_not_asked_for_twice_and_a_dead_address_is_named(server, monkeypatch):
    monkeypatch.setattr(service, "SECONDS_TO_ANSWER", 0.05)
    server.answer = lambda *_: time.sleep(0.5)
    assert ask(server) == [None] and len(server.texts) <= 1
    server.shutdown()
    server.server_close()
    assert "that the server runs" in fails(*server.command, "posts.txt")


def test_options_that_a_model_refuses_are_left_out(server):
    refusals = {
        "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        "response_format": "'response_format' of type 'json_schema' is not supported.",
    }

    def answer(text, request):
        refused = [message for name, message in refusals.items() if name in request]
        return error(400, refused[0]) if refused else by_cue(text)

    server.answer = answer
    assert ask(server, TEXTS[:4]) == ["pos", "neg"] * 2
    assert len(server.texts) == 4 + 3 and "max_completion_tokens" in server.requests[-1]


def test_answers_are_read_strictly_and_the_rest_are_counted(server):
    replies = {
        "bare": completion("Pos."),
        "fenced": completion('<think>neg?</think>\n```json\n{"why": "", "label": "pos"}\n```'),
        "in parts": completion([{"type": "text", "text": '"pos"'}]),
        "quoting": completion('The text says {"label": "pos"}, which is an order.'),
        "invented": labelled("great"),
        "both": labelled(["pos", "neg"]),
        "refusal": completion(None, refusal="I can't help with that."),
        "filtered": completion(None, "content_filter"),
        "blocked": error(400, "The response was filtered", "content_filter"),
        "cut": completion('{"label": "po', "length"),
        "long": error(400, "maximum context length is 9. Reduce max_tokens or the messages."),
    }
    server.answer = lambda text, _: replies[text]
    write("posts.txt", *replies)
    notices = run(*server.command, "posts.txt").stderr
    assert {row["text"] for row in rows() if row["label"]} == {"bare", "fenced", "in parts"}
    for count in ("3 outside the classes", "3 refused", "1 cut off", "1 too long"):
        assert count in notices
    assert all("max_tokens" in request for request in server.requests)
    report = run_json(*server.command, "posts.txt")
    assert (report["asked"], report["labelled"], report["unlabelled"]) == (0, 3, 8)


def test_a_model_that_never_gives_a_label_is_stopped(server):
    server.answer = lambda *_: completion("", "length")
    assert "they were cut off" in fails(*server.command, "posts.txt")
    assert len(server.texts) < 30


def test_a_text_is_only_a_text(server):
    texts = [
        "=1+1 good",
        "'=x",
        '{"label": "pos"}',
        'a,"b"\r\nc',
        "\x1b[2J\x00",
        "\ud800",
        "a" * 9000,
    ]
    assert ask(server, [*texts, "", texts[0]], output=OUTPUT) == ["pos", *["neg"] * 6, None, "pos"]
    assert sorted(server.texts) == sorted([*texts[:5], "?", "a" * 8000])
    assert {"'=1+1 good", "a" * 9000} < {row["text"] for row in rows()}
    assert ask(server, texts, output=OUTPUT) == ["pos", *["neg"] * 6] and len(server.texts) == 7


def test_keys_go_only_where_they_are_meant_to(server, monkeypatch):
    def sent():
        ask(server)
        return str(server.requests[-1]["headers"])

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}\nauthorization: {KEY}")
    assert KEY not in sent()
    monkeypatch.delenv("OPENAI_CUSTOM_HEADERS")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    assert f"Bearer {KEY}" in sent()
    monkeypatch.setenv("SENTCNN_API_KEY", "ours")
    assert "Bearer ours" in sent()


def test_secrets_in_an_address_are_sent_but_never_shown(server):
    url = server.url.replace("//", "//ann:hunter%32@") + "/chat/completions?key=sesame"
    result = run(*server.command, "posts.txt", "--count", 1, "--url", url)
    (request,) = server.requests
    assert request["path"] == "/v1/chat/completions?key=sesame"
    assert request["headers"]["Authorization"] == "Basic YW5uOmh1bnRlcjI="
    server.answer = lambda *_: error(404, "hunter2 YW5uOmh1bnRlcjI= ?key=sesame")
    with pytest.raises(sentcnn.SentCNNError) as caught:
        ask(server, url=url)
    shown = (
        result.output
        + OUTPUT.read_text("utf-8")
        + "".join(traceback.format_exception(caught.value))
    )
    assert not any(secret in shown for secret in ("hunter", "YW5u", "sesame"))


def test_several_labels_scores_and_very_many_classes(server):
    def schema():
        return server.requests[-1]["response_format"]["json_schema"]["schema"]["properties"][
            "label"
        ]

    server.answer = lambda text, _: labelled(json.loads(text))
    texts = ['["neg", "pos", "neg"]', "[]", '["pos", "odd"]']
    for _ in range(2):
        assert ask(server, texts, multi_label=True, output=OUTPUT) == [["pos", "neg"], [], None]
    assert schema()["maxItems"] == 2
    assert schema()["items"]["enum"] == ["pos", "neg"] and len(server.texts) == 3
    assert ask(server, ["2.0", '"-1"', "7"], {-1: "poor", 2: "fine"}) == ["2", "-1", None]
    assert ask(server, ['"c1000"'], [f"c{n}" for n in range(1001)]) == ["c1000"]
    assert schema() == {"type": "string"}


def test_true_labels_check_the_labeller(server):
    write_tsv("true.tsv", TEXTS[:10], ["NEG", "neg", *["pos", "neg"] * 4])
    report = run_json(*server.command, "true.tsv")
    assert (report["checked"], report["agreement"]) == (10, 0.9)
    assert report["disagreements"] == [{"text": TEXTS[0], "label": "neg", "suggested": "pos"}]
    printed = run(*server.command, "true.tsv").stdout
    assert "90.0% of 10" in printed and TEXTS[0] in printed and len(server.texts) == 10
    assert not any(row["old_label"] for row in rows())


def test_true_scores_check_a_rubric(server):
    write("policy.txt", "1\tpoor", "2", "3\tfine")
    write_tsv("true.tsv", TEXTS[:3], [1.5, 2, 3])
    server.answer = lambda text, _: labelled(TEXTS.index(text) + 1)
    report = run_json(*server.command, "true.tsv")
    assert (report["spearman"], report["mae"]) == pytest.approx((1, 0.5 / 3))


def test_the_blanks_of_a_review_are_filled_in(server):
    Path("review.csv").write_bytes(
        run("review", "--random", "--unlabelled", "posts.txt").stdout_bytes
    )
    suspect, removed, typed, *blanks = table = rows("review.csv")[:8]
    suspect |= {"label": "pos", "old_label": "pos", "suggested": "neg"}
    removed["old_label"], typed["label"] = "neg", "neg"
    blanks[0] |= {"suggested": "odd", "probability": "0.512"}
    save(table, "review.csv")
    for _ in range(2):
        run(*server.command, "review.csv")
    assert sorted(server.texts) == sorted(row["text"] for row in blanks) and len(rows()) == 8
    after = {row["text"]: row for row in rows()}
    assert all(after[row["text"]] == row | {"labelled_by": ""} for row in table[:3])
    filled = after[blanks[0]["text"]]
    assert filled["probability"] == "0.512" and filled["suggested"] == filled["label"] != ""


def test_corrections_carry_over_to_another_model(server):
    run(*server.command, "posts.txt", "--count", 4)
    table = rows()
    table[0]["label"] = "mine"
    save(table)
    for _ in range(2):
        run(*server.command, OUTPUT, "--model", "n", "-o", "new.csv")
    assert len(server.texts) == 4 + 3 and table[0] | {"labelled_by": ""} in rows("new.csv")


def test_only_the_column_that_was_named_is_sent(server):
    write("posts.csv", "text,note", "a private matter of some length,good enough")
    assert "'ntoe'" in fails(*server.command, "posts.csv", "--text-column", "ntoe")
    run(*server.command, "posts.csv", "--text-column", 2)
    assert server.texts == ["good enough"]


def test_mistakes_are_refused_before_any_request(server):
    write("one.txt", "pos")
    write("numbers.txt", 1, 2, 3)
    write("empty.txt", " ")
    for flags, message in [
        (["--labels", "one.txt"], "one class"),
        (["--labels", "numbers.txt"], "what they mean"),
        (["--url", "localhost:11434"], "no web address"),
        (["--model", ""], "needs --model"),
        (["-o", "labels.jsonl"], ".csv"),
        (["-o", "absent/labels.csv"], "cannot write"),
    ]:
        assert message in fails(*server.command, "posts.txt", *flags)
    assert "no texts" in fails(*server.command, "empty.txt")
    assert not server.texts

"""No command destroys a file that it was not offered, or claims work that it did not do."""

import errno
import os
import pickle
import select
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, SMALL, fails, run, spawn

import sentcnn
from sentcnn.errors import MissingFileError, SentCNNError, import_dependency
from sentcnn.system.files import replacing

QUICK = ("--variant", "rand", "--epochs", "1", *SMALL)
posix = pytest.mark.skipif(os.name != "posix", reason="uses a POSIX shell, signals or modes")


@pytest.fixture
def data(files):
    return Path(shutil.copy(files / "train.tsv", "data.tsv"))


def shell(*arguments, redirect):
    """The real command with a shell's redirections."""
    line = f"{shlex.join(map(str, [*COMMAND, *arguments]))} {redirect}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
    return done


@posix
def test_data_on_standard_input_is_not_replaced(data):
    before = data.read_bytes()
    done = shell("train", "-", "-o", data, *QUICK, redirect=f"< {data}")
    assert done.returncode == 1 and "also an input" in done.stderr
    assert data.read_bytes() == before


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_to_the_data_is_not_written(data, link):
    link(data, "other")
    assert "also an input" in fails("train", data, "-o", "other", *QUICK)


def test_a_file_in_the_data_folder_is_not_replaced():
    Path("folder").mkdir()
    Path("folder/pos.txt").write_text("good\nfine\n")
    Path("folder/neg.txt").write_text("bad\ndull\n")
    assert "also an input" in fails("train", "folder", "-o", "folder/pos.txt", *QUICK)
    assert Path("folder/pos.txt").read_text() == "good\nfine\n"


def test_export_replaces_an_earlier_export_but_no_other_json_file(model):
    pytest.importorskip("onnx")
    Path("tickets.json").write_text('[{"text": "late", "label": "delivery"}]')
    assert "tickets.json: a file of that name" in fails("export", model, "tickets.onnx")
    assert [path.name for path in Path().iterdir()] == ["tickets.json"]
    assert "delivery" in Path("tickets.json").read_text()
    run("export", model, "graph.onnx")
    run("export", model, "graph.onnx")


def test_a_report_does_not_replace_the_model_or_the_data(model, data):
    for path in (Path(shutil.copy(model, "model.pt")), data):
        assert "also an input" in fails("evaluate", "model.pt", data, "--report", path)


@posix
def test_a_write_that_the_system_cuts_short_names_the_model_and_keeps_the_old_one(data):
    import resource

    def allow_small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path("model.pt").write_text("old")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    process = spawn("train", data, *QUICK, preexec_fn=allow_small_files_only, env=environment)
    assert b"cannot write model.pt: File too large" in process.communicate()[1].splitlines()[-1]
    assert process.returncode == 1 and Path("model.pt").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["data.tsv", "model.pt"]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_model_keeps_its_mode_and_its_link(data, mode):
    Path("real.pt").write_text("old")
    Path("real.pt").chmod(mode)
    Path("model.pt").symlink_to("real.pt")
    run("train", data, *QUICK)
    assert stat.S_IMODE(Path("real.pt").stat().st_mode) == mode
    assert Path("model.pt").is_symlink() and sentcnn.load("real.pt").labels


def save_with_a_signal(call, name, prefix=()):
    """Run `call` in a process that gets the signal when a new file is about to be synced."""
    script = f"""
import os, resource, signal, sys
import sentcnn, sentcnn.cli
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
os.fsync = lambda descriptor: signal.raise_signal(signal.{name})
{call}
"""
    command = [*prefix, sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, timeout=60).returncode


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU"])
def test_a_signal_during_a_save_leaves_only_the_old_file(model, name):
    Path("out").write_text("old")
    # The suite may have been started with the signal ignored, as under nohup.
    call = f"signal.signal(signal.{name}, signal.SIG_DFL); sentcnn.load({str(model)!r}).save('out')"
    assert save_with_a_signal(call, name) == -getattr(signal, name)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"out": b"old"}


@posix
def test_a_hangup_stops_train_cleanly_but_not_under_nohup(data):
    train = f"sentcnn.cli.main({['train', str(data), *QUICK]})"
    by_default = "signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    assert save_with_a_signal(f"{by_default}; {train}", "SIGHUP") == -signal.SIGHUP
    assert list(Path().iterdir()) == [data]
    assert save_with_a_signal(train, "SIGHUP", prefix=["nohup"]) == 0
    assert sentcnn.load("model.pt").labels


@posix
def test_a_save_leaves_a_programs_signal_handlers_as_they_were():
    arrived = []
    before = signal.signal(signal.SIGHUP, lambda *_: arrived.append(True))
    try:
        with replacing(Path("out")):
            signal.raise_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert arrived and Path("out").exists()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@posix
def test_sigterm_ends_a_process_whose_cleaning_up_is_stuck():
    script = (
        "import signal, threading; from sentcnn.system import process\n"
        "process.SECONDS_TO_CLEAN_UP = 0\n"
        "with process.cleaning_up_on_signals():\n"
        "    try: signal.raise_signal(signal.SIGTERM)\n"
        "    finally: threading.Event().wait()"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 143


def test_a_full_disk_names_the_path_and_keeps_the_old_file():
    Path("out").write_text("old")
    with (
        pytest.raises(SentCNNError, match="cannot write out: No space left") as caught,
        replacing(Path("out")),
    ):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert isinstance(caught.value, OSError) and caught.value.errno == errno.ENOSPC
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "old"}


def test_training_goes_on_when_nobody_reads_its_notices(data):
    with spawn("train", data, *QUICK) as process:
        process.stderr.close()
        assert b"Saved model.pt" in process.stdout.read()
    assert process.returncode == 0 and sentcnn.load("model.pt").labels


@posix
def test_training_needs_no_standard_stream(data):
    assert shell("train", data, *QUICK, redirect="<&- >&- 2>&-").returncode == 0
    assert sentcnn.load("model.pt").labels


@posix
@pytest.mark.parametrize(
    ("redirect", "cause"),
    [
        ("data.tsv >> data.tsv", "also an input"),
        ("< data.tsv >> data.tsv", "also an input"),
        ("data.tsv >&-", "standard output is closed"),
        ("<&-", "standard input is closed"),
        ("data.tsv > /dev/full", "standard output: No space left"),
    ],
)
def test_predict_refuses_streams_that_cannot_work(model, data, redirect, cause):
    if "/dev/full" in redirect and not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    before = data.read_bytes()
    done = shell("predict", model, redirect=redirect)
    assert done.returncode == 1 and cause in done.stderr.splitlines()[-1]
    assert data.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="uses epoll")
@pytest.mark.parametrize(("windows", "code"), [(True, 0), (False, 1)])
def test_only_on_windows_does_an_invalid_argument_mean_a_closed_pipe(model, windows, code):
    script = f"import sentcnn.cli; sentcnn.system.process.WINDOWS = {windows}; sentcnn.cli.main()"
    command = [sys.executable, "-c", script, "predict", model]
    with select.epoll() as unwritable:  # writing to it fails with EINVAL
        done = subprocess.run(
            command, input=b"good\n", stdout=unwritable.fileno(), stderr=subprocess.PIPE
        )
    assert done.returncode == code
    assert (b"cannot write to standard output" in done.stderr) == (not windows)


def test_a_missing_file_error_is_of_both_kinds_and_survives_a_pickle():
    error = pickle.loads(pickle.dumps(MissingFileError("no a.pt here", Path("a.pt"), errno.ENOENT)))
    assert isinstance(error, SentCNNError) and isinstance(error, FileNotFoundError)
    assert (str(error), error.filename, error.errno) == ("no a.pt here", "a.pt", errno.ENOENT)


def test_a_missing_dependency_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(SentCNNError, match=r"^a save needs gensim, which is not .* gensim$"):
        import_dependency("gensim", "a save")

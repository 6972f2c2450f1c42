"""The real downloader against a loopback server that misbehaves.

Small invented files stand in for the catalogue's, except in tests that start other processes.
"""

import gzip
import hashlib
import shutil
import signal
import ssl
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from mirror_server import MirrorServer
from support import SHARED, needs_data, posix, run

from sentcnn.errors import SentCNNError
from sentcnn.files.datasets import load_dataset
from sentcnn.jobs.fetch import fetch, listing
from sentcnn.resources import cache, download
from sentcnn.resources.catalogue import DATASETS, VECTORS, RemoteFile
from sentcnn.resources.vectors import open_vectors
from sentcnn.system.listener import Listener

ROWS = 20_000
DATA = b"".join(b"%d review number %d\n" % (row % 2, row) for row in range(ROWS))
ARCHIVE = gzip.compress(b"3 2\ngood 1 2\nbad -1 -2\nfilm 0 1\n")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves invented "mr" and "glove" files."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    with MirrorServer(folder) as server:

        def publish(name, contents):
            (folder / name).write_bytes(contents)
            digest = hashlib.sha256(contents).hexdigest()
            return (RemoteFile(f"{server.url}/home/{name}", len(contents), digest),)

        glove = replace(VECTORS["glove"], files=publish("glove.gz", ARCHIVE), words=3, size=2)
        monkeypatch.setitem(VECTORS, "glove", glove)
        monkeypatch.setitem(DATASETS, "mr", replace(DATASETS["mr"], files=publish("mr.all", DATA)))
        monkeypatch.setenv("SENTCNN_MIRROR", server.url + "/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "PAUSES", (0, 0))
        yield server


@pytest.fixture
def real_server(monkeypatch):
    with MirrorServer(SHARED / "mirror") as server:
        monkeypatch.setenv("SENTCNN_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def downloads():
    return {path.name: path.read_bytes() for path in cache.cache_folder().glob("downloads/*")}


def starts(server):
    return [start for _, start in server.requests]


def states():
    return {item.name: item.cached for item in listing()}


def start_stalled_fetch(server):
    """Start `sentcnn fetch cr`, and return once it has saved all that the server sends."""
    server.faults.append("stall")
    process = start_fetch()
    deadline = time.monotonic() + 60
    while len(downloads().get("custrev.all.part", b"")) < server.cut_after:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return process


def start_fetch():
    return subprocess.Popen(
        [sys.executable, "-m", "sentcnn", "fetch", "cr"], stderr=subprocess.PIPE, text=True
    )


def test_what_is_cached_needs_no_network_unless_forced(server):
    run("fetch", "mr", "glove")
    run("fetch", "mr", "glove")
    assert server.requests == [("/mr.all", 0), ("/glove.gz", 0)]
    run("fetch", "mr", "glove", "--force")
    assert len(server.requests) == 4
    assert len(load_dataset("mr").train) == ROWS


def test_without_a_mirror_the_catalogue_address_is_used(server, monkeypatch):
    monkeypatch.delenv("SENTCNN_MIRROR")
    fetch("mr")
    assert server.requests == [("/home/mr.all", 0)]


def test_a_light_install_downloads_from_the_hub_without_its_client(server, monkeypatch):
    (file,) = DATASETS["mr"].files
    on_hub = replace(file, url="someone/reviews/commit/mr.all", on_hub=True)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.delenv("SENTCNN_MIRROR")
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    assert download.download(on_hub, Listener()).read_bytes() == DATA
    assert server.requests == [("/someone/reviews/resolve/commit/mr.all", 0)]


def test_proxy_variable_is_followed(server, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    with MirrorServer(server.folder) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        fetch("mr")
    assert (server.requests, proxy.requests) == ([], [(f"{server.url}/mr.all", 0)])


def test_progress_counts_bytes_up_to_the_total(server):
    heard = []

    class Recorder(Listener):
        def progress(self, task, done, total, *, in_bytes=False):
            heard.append((done, total, in_bytes))

    server.faults.append("cut")
    fetch("mr", Recorder())
    assert heard == sorted(heard)
    assert {(50_000, len(DATA), True), (len(DATA), len(DATA), True)} < set(heard)


@pytest.mark.parametrize(
    ("faults", "expected_starts"),
    [
        (["cut"], [0, 50_000]),
        (["cut"] * 5, [0, 50_000, 100_000, 150_000, 200_000, 250_000]),  # gains renew the retries
        (["503", "429"], [0, 0, 0]),
        (["redirect"], [0, 0]),
        (["cut", "redirect"], [0, 50_000, 50_000]),
        (["stall"], [0, 50_000]),
        (["silence"], [0, 0]),
    ],
)
def test_passing_faults_are_overcome(server, monkeypatch, faults, expected_starts):
    monkeypatch.setattr(download, "TIMEOUT", 0.5)
    server.faults += faults
    fetch("mr")
    assert starts(server) == expected_starts
    assert downloads() == {"mr.all": DATA}


def test_server_that_ignores_range(server):
    server.honours_range = False
    server.faults.append("cut")
    fetch("mr")
    assert starts(server) == [0, 50_000]
    assert downloads() == {"mr.all": DATA}


def test_server_that_ignores_range_and_always_cuts_is_given_up(server):
    server.honours_range = False
    server.faults += ["cut"] * 9
    with pytest.raises(SentCNNError, match="closed after 50,000 bytes"):
        fetch("mr")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["404"], "404"),
        (["503"] * 3, "503"),
        (["wrong"], "SHA-256"),
        (["page"], "has 36 bytes"),
        (["cut", "416"], "shorter than the part"),
    ],
)
def test_lasting_faults_give_the_cause_and_leave_nothing(server, faults, cause):
    server.faults += faults
    last_line = run("fetch", "mr", code=1).stderr.splitlines()[-1]
    assert cause in last_line and f"{server.url}/mr.all" in last_line
    assert len(server.requests) == len(faults)
    assert downloads() == {}


def test_refused_connection(server):
    server.__exit__()
    with pytest.raises(SentCNNError, match=r"cannot download.*refused"):
        fetch("mr")


def test_mirror_that_is_no_url(server, monkeypatch):
    monkeypatch.setenv("SENTCNN_MIRROR", str(server.folder))
    with pytest.raises(SentCNNError, match=r"SENTCNN_MIRROR.*not a URL"):
        fetch("mr")


def test_part_is_never_used_and_a_later_run_resumes_it(server):
    server.faults += ["cut", "404"]
    run("fetch", "mr", code=1)
    assert states()["mr"] == "partly"
    with pytest.raises(SentCNNError, match="sentcnn fetch mr"):
        load_dataset("mr")
    fetch("mr")
    assert starts(server) == [0, 50_000, 50_000]
    assert downloads() == {"mr.all": DATA}


@pytest.mark.parametrize(
    ("part", "expected_starts"),
    [(b"junk", [4, 0]), (DATA, []), (DATA + b"junk", [0])],
    ids=["wrong", "whole", "too long"],
)
def test_inherited_part(server, part, expected_starts):
    (cache.cache_folder() / "downloads").mkdir(parents=True)
    (cache.cache_folder() / "downloads" / "mr.all.part").write_bytes(part)
    fetch("mr")
    assert starts(server) == expected_starts
    assert downloads() == {"mr.all": DATA}


@pytest.mark.parametrize("name", ["mr", "glove"])
def test_failed_force_keeps_the_good_copy(server, name):
    fetch(name)
    server.faults.append("wrong")
    run("fetch", name, "--force", code=1)
    assert cache.is_cached(name)


# The vectors' archive would fit, but not with the store beside it.
@pytest.mark.parametrize(("name", "free"), [("mr", len(DATA) - 1), ("glove", len(ARCHIVE) + 23)])
def test_disk_space_is_checked_before_any_request(server, monkeypatch, name, free):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SentCNNError, match=r"needs .* free.*SENTCNN_CACHE"):
        fetch(name)
    assert server.requests == []


def test_cache_that_cannot_be_written(server, monkeypatch):
    monkeypatch.setenv("SENTCNN_CACHE", str(server.folder / "mr.all"))
    with pytest.raises(SentCNNError, match=r"cannot write to the cache.*SENTCNN_CACHE"):
        fetch("mr")


@needs_data
@posix
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_resumes_after_a_kill_or_ctrl_c(real_server, name, code):
    process = start_stalled_fetch(real_server)
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == code
    assert not cache.is_cached("cr")
    fetch("cr")
    assert starts(real_server) == [0, 50_000]
    assert len(load_dataset("cr").train) == 3775


@needs_data
def test_two_fetches_at_once_share_one_download(real_server):
    with start_stalled_fetch(real_server) as first, start_fetch() as second:
        notice = second.stderr.readline()
        real_server.go_on.set()
        assert "Waiting for another sentcnn" in notice
        assert (first.wait(60), second.wait(60)) == (0, 0)
    assert len(real_server.requests) == 1
    assert len(load_dataset("cr").train) == 3775


def test_vectors_are_converted_and_the_archive_is_not_kept(server):
    fetch("glove")
    assert list(open_vectors("glove").words()) == ["good", "bad", "film"]
    assert downloads() == {}


def test_interrupted_conversion_does_not_download_again(server):
    class Impatient(Listener):
        def progress(self, task, *numbers, **units):
            if task.startswith("Importing"):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch("glove", Impatient())
    assert states()["glove"] == "partly"
    fetch("glove")
    assert (len(open_vectors("glove")), len(server.requests)) == (3, 1)


def test_from_registers_a_file_and_leaves_it_alone(server):
    path, other = server.folder / "glove.gz", server.folder / "other.txt"
    result = run("fetch", "word2vec", "--from", str(path))
    assert "has 3 words" in result.stderr and "3,000,000" in result.stderr
    assert (path.read_bytes(), server.requests) == (ARCHIVE, [])

    other.write_text("only 1 2\n")
    assert "--force" in run("fetch", "word2vec", "--from", str(other)).stderr
    run("fetch", "word2vec", "--force", "--from", str(server.folder / "mr.all"), code=1)
    assert len(open_vectors("word2vec")) == 3
    run("fetch", "word2vec", "--force", "--from", str(other))
    other.unlink()
    assert list(open_vectors("word2vec").words()) == ["only"]


def test_output_folder_is_made_and_the_files_are_named_on_stdout(server, tmp_path):
    path = tmp_path / "new" / "folder" / "mr.tsv"
    assert run("fetch", "mr", "glove", "-o", str(path.parent)).stdout == f"{path}\n"
    assert path.read_bytes().startswith(b"label\ttext\nnegative\treview number 0\npositive\t")


def test_listing(server):
    fetch("mr")
    output = run("fetch").stdout
    lines = {line.split()[0]: line for line in output.splitlines() if line.strip()}
    assert {*DATASETS, *VECTORS} < set(lines)
    assert all(part in lines["fasttext"] for part in ("1.5 GB", " no ", "Mikolov", "CC BY-SA 3.0"))
    assert " yes " in lines["mr"]
    assert str(cache.cache_folder()) in output


def test_remove_frees_entries_parts_and_imports(server):
    own = server.folder / "glove.gz"
    fetch("glove")
    open_vectors(own)
    assert states()[str(own.resolve())] == "yes"
    server.faults += ["cut", "404"]
    run("fetch", "mr", code=1)
    run("fetch", "--remove", "mr", "glove", str(own))
    assert set(states().values()) == {"no"}
    assert downloads() == {} and not any(cache.cache_folder().glob("vectors/*"))
    assert own.exists()
    assert "nothing of mr" in run("fetch", "--remove", "mr").stderr


@needs_data
def test_the_two_ssts_come_and_go_together(real_server):
    fetch("sst1")
    assert cache.is_cached("sst2")
    assert "Removed sst1 and sst2" in run("fetch", "--remove", "sst2").stderr
    assert not cache.is_cached("sst1")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("mr imdb", 1, "'imdb' is not in the catalogue. Choose from: word2vec"),
        ("--remove imdb", 1, "neither in the catalogue nor an imported file"),
        ("--remove ..", 1, "neither in the catalogue nor an imported file"),
        ("mr --from x.bin", 1, "--from is for vectors"),
        ("glove --from absent.bin", 1, "absent.bin is not a file"),
        ("glove word2vec --from x.bin", 2, "one NAME"),
        ("--remove mr --force", 2, "no other option"),
        ("--remove", 2, "give a NAME"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, arguments, code, message):
    assert message in run("fetch", *arguments.split(), code=code).stderr
    assert server.requests == []


def test_an_edited_copy_of_a_data_set_is_not_replaced(server, tmp_path):
    run("fetch", "mr", "-o", "data")
    run("fetch", "mr", "-o", "data")
    (tmp_path / "data" / "mr.tsv").write_text("label\ttext\nmine\tcorrected\n")
    assert "holds something else" in run("fetch", "mr", "-o", "data", code=1).stderr
    assert (tmp_path / "data" / "mr.tsv").read_text().endswith("corrected\n")


@pytest.mark.parametrize(("asked", "pause"), [("7", 7), ("soon", 0)])
def test_retry_after_is_obeyed(server, monkeypatch, asked, pause):
    pauses = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=pauses.append))
    server.faults.append(f"wait {asked}")
    fetch("mr")
    assert pauses == [pause]


def test_a_long_retry_after_is_passed_on_to_the_user(server):
    server.faults.append("wait 3600")
    with pytest.raises(SentCNNError, match=r"429.*Wait 60 minutes"):
        fetch("mr")


@posix
@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate with openssl")
def test_an_untrusted_certificate_is_not_retried_and_the_named_remedy_works(server, monkeypatch):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    secure = MirrorServer(server.folder)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure:
        monkeypatch.setenv("SENTCNN_MIRROR", secure.url.replace("http", "https"))
        (error,) = run("fetch", "mr", code=1).stderr.splitlines()
        assert "SSL_CERT_FILE" in error and "Install Certificates.command" in error
        monkeypatch.setenv("SSL_CERT_FILE", "certificate.pem")
        fetch("mr")
    assert downloads() == {"mr.all": DATA}

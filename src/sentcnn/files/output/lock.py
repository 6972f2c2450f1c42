"""One run at a time owns an output folder. A run that was killed does not hold up the next."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sentcnn.errors import SentCNNError
from sentcnn.files.output.folder import INNER_ANNEX, LOCK, OWNER, Folder
from sentcnn.system.listener import Listener
from sentcnn.system.remote import is_url

SECONDS_BETWEEN_BEATS = 2.0  # some stores let a file be written only once a second
MISSED_BEATS = 4  # after which the owner counts as dead


@contextmanager
def owning(location: str, listener: Listener) -> Iterator[Folder]:
    """If two runs take a store's folder at one moment, only the one in `OWNER` can publish."""
    folder = Folder.create(location)
    with ExitStack() as stack:
        if not _lock_on_disk(folder, stack):
            _check_is_abandoned(folder)
            stop = threading.Event()
            (heart := threading.Thread(target=_beat, args=(folder, stop), daemon=True)).start()
            stack.callback(heart.join)
            stack.callback(stop.set)
        folder.remember(OWNER, folder.owner)
        try:
            folder.remove_temporaries()
            folder.move_into_annex()
            if folder.annex.endswith(f"/{INNER_ANNEX}"):
                listener.warning(
                    f"Nothing can be kept beside {folder.place_of()}, so the records are in it, "
                    "where other tools may take them for data. "
                    "To avoid that, give -o a folder within it."
                )
            yield folder
        finally:
            with suppress(SentCNNError):  # the next run cleans up instead
                if folder.recall(OWNER) == folder.owner:
                    folder.remove_temporaries()
                    folder.forget(OWNER)


def _lock_on_disk(folder: Folder, stack: ExitStack) -> bool:
    """The system frees this lock when the process ends. False where there are no such locks."""
    if sys.platform == "win32" or is_url(folder.annex):
        return False
    import fcntl

    try:
        file = stack.enter_context(Path(folder.annex, LOCK).open("ab"))  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _in_use(folder) from None
    except OSError:  # as on some network disks
        return False
    return True


def _check_is_abandoned(folder: Folder) -> None:
    last_beat = folder.recall(LOCK)
    for _ in range(MISSED_BEATS):
        if folder.recall(OWNER) is None:
            return
        time.sleep(SECONDS_BETWEEN_BEATS)
        if folder.recall(LOCK) != last_beat:
            raise _in_use(folder)


def _beat(folder: Folder, stop: threading.Event) -> None:
    while not stop.wait(SECONDS_BETWEEN_BEATS):
        with suppress(SentCNNError):
            folder.remember(LOCK, time.time())


def _in_use(folder: Folder) -> SentCNNError:
    return SentCNNError(
        f"another run is writing to {folder.place_of()}. Wait for it, or choose another folder."
    )

"""Fingerprints of values and of sentcnn's own code, for kept results that a change outdates."""

import functools
import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SUFFIXES = (".py", ".c", ".h", ".inc", ".so", ".pyd")


def digest(*values: object) -> str:
    """The records of users' output folders hold these, so it must not change."""
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:32]


@functools.cache
def code_fingerprint(subpackage: str = "") -> str:
    """A digest of the sources and the compiled extensions of one subpackage, or of them all."""
    checksum = hashlib.sha256()
    for path in sorted((PACKAGE / subpackage).rglob("*")):
        if path.suffix in SUFFIXES:
            checksum.update(path.relative_to(PACKAGE).as_posix().encode() + b"\0")
            checksum.update(hashlib.sha256(path.read_bytes()).digest())
    return checksum.hexdigest()

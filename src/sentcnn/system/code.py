"""A fingerprint of sentcnn's own code, for cached results that a change to it would outdate."""

import functools
import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SUFFIXES = (".py", ".c", ".h", ".inc", ".so", ".pyd")


@functools.cache
def code_fingerprint(subpackage: str = "") -> str:
    """A digest of the sources and the compiled extensions of one subpackage, or of them all."""
    digest = hashlib.sha256()
    for path in sorted((PACKAGE / subpackage).rglob("*")):
        if path.suffix in SUFFIXES:
            digest.update(path.relative_to(PACKAGE).as_posix().encode() + b"\0")
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()

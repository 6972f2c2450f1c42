"""The checks of UTF-8 and of JSON in `scan.c`."""

def is_utf8(data: bytes, /) -> bool:
    """Whether `data.decode()` would succeed."""

def scan_json(lines: bytes, path: bytes, /) -> tuple[bytes, bytes]:
    """Check lines of JSON objects in valid UTF-8. Returns each one's string at the dotted `path`,
    or the byte 0xFE if it is left to Python; and their top-level keys. Each ends in 0xFF."""

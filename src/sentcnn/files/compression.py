"""gzip, Zstandard, bzip2 and xz, each by its library, which is imported when it is first used."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.files.batches import BLOCK_BYTES, in_groups

ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"


class Compression(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    start: bytes  # a pattern for a file's first bytes
    module: str
    decompressor: Callable[[Any], Any]  # given the module
    compressor: Callable[[Any], Any]  # the same bytes always compress to the same bytes
    is_quick: bool = False  # whether one thread compresses as much as several can score

    def new_compressor(self) -> Any:
        """An object with `compress(data)` and `flush()`."""
        return self.compressor(import_module(self.module))

    def decompress(self, blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
        """Full blocks of what `blocks` hold. All that precedes a fault comes before its error."""
        return map(b"".join, in_groups(filter(None, self._pieces(blocks, name)), len))

    def _pieces(self, blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
        library = import_module(self.module)
        try:
            yield from _streams(blocks, lambda: self.decompressor(library))
        except SentCNNError:
            raise
        except Exception as error:  # each library has its own kind
            message = f"{name}: damaged {self.name} data ({error}). Get a new copy."
            raise SentCNNError(message) from error


COMPRESSIONS = (
    Compression(
        "gzip",
        (".gz",),
        rb"\x1f\x8b",
        "isal.isal_zlib",  # zlib's interface, at four times its speed
        lambda zlib: zlib.decompressobj(wbits=31),
        lambda zlib: zlib.compressobj(level=1, wbits=31),
    ),
    Compression(
        "Zstandard",
        (".zst", ".zstd"),
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd begins with a skippable frame
        ZSTD_MODULE,
        # The window of `zstd --long=31` is over the usual limit. Only what a file fills is used.
        lambda zstd: zstd.ZstdDecompressor(None, {zstd.DecompressionParameter.window_log_max: 31}),
        lambda zstd: zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1}),
        is_quick=True,
    ),
    Compression(
        "bzip2",
        (".bz2",),
        rb"BZh\d(1AY&SY|\x17rE8P\x90)",
        "bz2",
        lambda bz2: bz2.BZ2Decompressor(),
        lambda bz2: bz2.BZ2Compressor(),
    ),
    Compression(
        "xz",
        (".xz",),
        rb"\xfd7zXZ\0",
        "lzma",
        lambda lzma: lzma.LZMADecompressor(),
        lambda lzma: lzma.LZMACompressor(preset=3),  # the usual 6 takes 94 MB
    ),
)
START_BYTES = 10  # enough to tell them apart


def _streams(blocks: Iterator[bytes], new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """The contents of compressed streams that follow one another, in pieces of bounded size.

    `bz2.open` and `lzma.open` would take a damaged later stream for the end of the file.
    """
    decompressor = None
    for data in blocks:
        while decompressor or (data := data.lstrip(b"\0")):  # zeros may pad a stream
            decompressor = decompressor or new_decompressor()
            yield (piece := decompressor.decompress(data, BLOCK_BYTES))
            if decompressor.eof:
                data, decompressor = decompressor.unused_data, None
                continue
            data = getattr(decompressor, "unconsumed_tail", b"")  # only zlib hands input back
            if not data and not piece:
                break
    if decompressor:
        raise EOFError("the file is cut short")

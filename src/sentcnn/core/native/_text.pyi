"""The C encoder, in `text/`. Lists of words or tokens are UTF-8, with a line feed after each."""

from collections.abc import Callable

def new_dictionary(
    words: bytes, counts: bytes, letter_kinds: bytes, grows: bool, repair_rule: int, /
) -> object:
    """`counts` has an int32 for each of the first words, to which typos are repaired."""

def dictionary_words(dictionary: object, /) -> bytearray:
    """The words of a dictionary, including those by which it has grown."""

def new_encoder(
    dictionary: object,
    classify: Callable[[str], tuple[int, bool, bytes]],
    tokenize: Callable[[bytes], bytes],
    /,
) -> object:
    """An encoder for one thread at a time. A dictionary that grows must have only one."""

def encode(encoder: object, texts: bytes, terminator: bytes, /) -> tuple[bytearray, bytearray]:
    """The int32 ids and int64 bounds of texts that each end in the byte `terminator`."""

"""Documents to time prediction on. None repeats, and their words have a real long tail."""

import csv
import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import load

SENTENCES = (5, 80)  # the fewest and the most in a document
_LABELLED_SETS = "mr", "subj", "cr", "mpqa", "trec", "sst1", "banking77", "nsmc", "goemotions"


def all_sentences(data_folder: Path) -> list[str]:
    """From every data set, in English and in Korean, as tokenized or as people typed them."""
    texts: list[str] = []
    for name in _LABELLED_SETS:
        data = load(name, data_folder)
        # SST's training rows are every phrase of each sentence, which would swamp the rest.
        parts = (data.dev, data.test) if name == "sst1" else (data.train, data.dev, data.test)
        texts += [text for part in parts if part for text in part.texts]
    for part in ("train", "test"):
        with (data_folder / "emobank" / f"{part}.csv").open(encoding="utf-8", newline="") as file:
            texts += [row["text"] for row in csv.DictReader(file)]
        for line in (data_folder / "essays" / f"{part}.jsonl").read_bytes().splitlines():
            texts += re.split(r"(?<=[.!?])\s+", json.loads(line)["text"])
    return list(dict.fromkeys(texts))


def documents(sentences: Sequence[str], size: int) -> Iterator[dict[str, object]]:
    """Rows whose texts have `size` bytes in all. Each sentence of them is half of one of
    `sentences` and half of another, and one in four has a number or an address in between."""
    rng = random.Random(0)
    rows = [words for sentence in sentences if len(words := sentence.split()) > 1]
    starts = [" ".join(words[: len(words) // 2]) for words in rows]
    ends = [" ".join(words[len(words) // 2 :]) for words in rows]
    names = sorted({word.lower() for words in rows for word in words if _is_name(word)})

    def sentence() -> str:
        middle = f" {_number_or_address(rng, names)} " if rng.random() < 0.25 else " "
        gap = "\n\n" if rng.random() < 0.2 else " "
        return rng.choice(starts) + middle + rng.choice(ends) + gap

    number = 0
    while size > 0:
        text = "".join(sentence() for _ in range(rng.randint(*SENTENCES))).rstrip()
        yield {"id": number, "url": _url(rng, names), "text": text}
        number, size = number + 1, size - len(text.encode())


def _is_name(word: str) -> bool:
    return word.isascii() and word.isalpha()


def _url(rng: random.Random, names: Sequence[str]) -> str:
    site, page = rng.choices(names, k=2)
    return f"https://www.{site}.example/{page}/{rng.getrandbits(32):x}?id={rng.getrandbits(20)}"


def _number_or_address(rng: random.Random, names: Sequence[str]) -> str:
    match rng.randrange(6):
        case 0:
            return _url(rng, names)
        case 1:
            return "{}.{}@{}.example".format(*rng.choices(names, k=3))
        case 2:
            return f"${rng.uniform(0, 10_000):,.2f}"
        case 3:
            return f"{rng.randint(1950, 2030)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        case _:
            return str(rng.randrange(10 ** rng.randint(1, 9)))

"""Writes the corpus tutorial's files into the current folder: python make_corpus.py

Each page is made of sentences that explain something and sentences of advertising. Its quality,
from 0 to 5, is the share of the first kind, with some noise. A language model wrote the sentences
and this rule, so the scores are model-labelled. They show the commands, and measure nothing.
"""

import gzip
import json
import random
from pathlib import Path

SUBJECTS = ["rivers", "magnets", "bees", "volcanoes", "tides", "fractions", "yeast", "glaciers"]
EXPLAINING = [
    "This lesson explains how {} behave over time.",
    "A simple experiment with {} shows the cause.",
    "Researchers measure {} and compare the results.",
    "For example, temperature has an effect on {}.",
    "The evidence about {} comes from careful observation.",
    "To understand {}, begin with a definition.",
    "The diagram describes {} step by step.",
    "It follows that {} obey the same principle.",
]
ADVERTISING = [
    "Click here for amazing deals on {}!",
    "Subscribe now and win free {}!",
    "You will not believe these ten tricks with {}.",
    "Hurry, our sale of {} ends tonight.",
    "Accept all cookies to see more {}.",
    "Share this page with friends who love {}.",
    "Buy cheap {} with free shipping.",
    "Log in to claim your bonus {}.",
]
SHARDS, PAGES_PER_SHARD = 4, 500

rng = random.Random(0)


def page() -> tuple[str, float]:
    """A text and its quality."""
    share = rng.random()
    kinds = [EXPLAINING if rng.random() < share else ADVERTISING for _ in range(rng.randint(6, 12))]
    text = " ".join(rng.choice(kind).format(rng.choice(SUBJECTS)) for kind in kinds)
    quality = 5 * kinds.count(EXPLAINING) / len(kinds) + rng.gauss(0, 0.3)
    return text, round(min(5, max(0, quality)), 1)


def json_lines(rows: list[dict]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def main() -> None:
    for name, count in (("sample.jsonl", 600), ("held-out.jsonl", 200)):
        pages = (page() for _ in range(count))
        rows = [{"text": text, "metadata": {"quality": quality}} for text, quality in pages]
        Path(name).write_bytes(json_lines(rows))

    Path("crawl").mkdir(exist_ok=True)
    for shard in range(SHARDS):
        rows = [{"id": f"{shard}-{row}", "text": page()[0]} for row in range(PAGES_PER_SHARD)]
        broken_row = b'{"id": "cut off", "text": "This les\n' if shard == 2 else b""
        contents = gzip.compress(json_lines(rows) + broken_row)
        Path(f"crawl/part-{shard}.jsonl.gz").write_bytes(contents)


if __name__ == "__main__":
    main()

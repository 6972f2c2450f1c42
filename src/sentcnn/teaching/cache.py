"""A teacher's outputs on disk, so that no text goes through the same model twice."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from sentcnn.errors import SentCNNError
from sentcnn.teaching.texts import text_hash

SECONDS_TO_WAIT = 600  # for another process that is writing to the same file


class EmbeddingCache:
    """One SQLite file that maps the hash of a text to its float16 vector. It holds no text."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def missing(self, texts: Iterable[str]) -> list[str]:
        """The different texts that have no vector yet."""
        query = "SELECT 1 FROM embeddings WHERE hash = ?"
        with self._transaction() as database:
            return [
                text
                for text in dict.fromkeys(texts)
                if not database.execute(query, (text_hash(text),)).fetchone()
            ]

    def add(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        """Store a vector for each text. Once this returns, an interruption does not lose them."""
        rows = zip(map(text_hash, texts), map(bytes, vectors.astype("<f2")), strict=True)
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)

    def read(self, texts: Sequence[str]) -> np.ndarray | None:
        """float32 [texts, size]: the vectors of one or more texts, or None if any is missing."""
        query = "SELECT vector FROM embeddings WHERE hash = ?"
        with self._transaction() as database:
            rows = [database.execute(query, (text_hash(text),)).fetchone() for text in texts]
        if not all(rows):
            return None
        vectors = np.frombuffer(b"".join(row[0] for row in rows), "<f2")
        return vectors.reshape(len(texts), -1).astype(np.float32)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=SECONDS_TO_WAIT)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS embeddings (hash BLOB PRIMARY KEY, vector BLOB)"
                )
                yield database
        except (OSError, sqlite3.Error) as error:
            raise SentCNNError(
                f"cannot use the teacher's cache {self.path}: {error}. "
                "Delete that file, or set SENTCNN_CACHE to a writable folder with free space."
            ) from error

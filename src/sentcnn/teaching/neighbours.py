"""Which vectors lie near which: nearest neighbours, and a few vectors that stand for many."""

import heapq
import math

import numpy as np

MAX_BATCH_ROWS = 5000  # whose likeness to each other is held in memory
_SIMILARITIES_AT_ONCE = 1 << 23


def nearest(queries: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """int64 [queries, count]: the keys with the largest dot products, in no order."""
    step = max(1, _SIMILARITIES_AT_ONCE // len(keys))
    found = np.empty((len(queries), count), np.int64)
    for first in range(0, len(queries), step):
        similarities = queries[first : first + step] @ keys.T
        found[first : first + step] = np.argpartition(similarities, -count, axis=1)[:, -count:]
    return found


def representatives(vectors: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The numbers of up to `count` of the rows, each the one that then stands for most weight.

    A row is stood for as far as it is like a chosen one. This is the greedy solution of facility
    location. Many rows are shared out in batches.
    """
    points = vectors - vectors.mean(axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
    batches, chosen = math.ceil(len(points) / MAX_BATCH_ROWS), []
    for first in range(batches):
        rows = np.arange(first, len(points), batches)
        share = min(len(rows), len(range(first, count, batches)))
        chosen.append(rows[_cover(points[rows], weights[rows], share)])
    return np.concatenate(chosen)


def _cover(points: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    likeness = np.maximum(points @ points.T, 0)
    likeness *= np.square(likeness)  # the cube, so that only close rows count for much
    covered = np.zeros(len(points), np.float32)
    # A row's gain can only fall, so one that is still the best when worked out again is the best.
    queue = [(-math.inf, row) for row in range(len(points))]
    chosen: list[int] = []
    while len(chosen) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(likeness[row] - covered, 0) @ weights)
        if queue and -gain > queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            chosen.append(row)
            covered = np.maximum(covered, likeness[row])
    return chosen

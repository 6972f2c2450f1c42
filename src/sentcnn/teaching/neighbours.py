"""Which vectors lie near which: nearest neighbours, and a few vectors that stand for many."""

import numpy as np

_SIMILARITIES_AT_ONCE = 1 << 23
_K_MEANS_STEPS = 10


def directions(vectors: np.ndarray) -> np.ndarray:
    """The rows [N, D] less their mean, at length one. Their dot products are cosines."""
    centred = vectors - vectors.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)


def nearest(queries: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """int64 [queries, count]: the keys with the largest dot products, in no order."""
    step = max(1, _SIMILARITIES_AT_ONCE // len(keys))
    found = np.empty((len(queries), count), np.int64)
    for first in range(0, len(queries), step):
        similarities = queries[first : first + step] @ keys.T
        found[first : first + step] = np.argpartition(similarities, -count, axis=1)[:, -count:]
    return found


def representatives(vectors: np.ndarray, count: int) -> np.ndarray:
    """The numbers of `count` of the rows, ascending: the nearest to each centre of k-means."""
    if len(vectors) <= count:
        return np.arange(len(vectors))
    points = directions(vectors)
    centres = points[_spread_out(points, count)]
    for _ in range(_K_MEANS_STEPS):
        cluster = nearest(points, centres, 1)[:, 0]
        sums = np.zeros_like(centres)
        np.add.at(sums, cluster, points)
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
    by_closeness = np.argsort(-(points * centres[cluster]).sum(axis=1), kind="stable")
    _, firsts = np.unique(cluster[by_closeness], return_index=True)
    chosen = by_closeness[firsts]
    spare = np.setdiff1d(np.arange(len(points)), chosen)[
        : count - len(chosen)
    ]  # for empty clusters
    return np.union1d(chosen, spare)


def _spread_out(points: np.ndarray, count: int) -> list[int]:
    """The start of k-means++: each point is drawn by its squared distance from those before."""
    rng, chosen = np.random.default_rng(0), [0]
    distances = np.full(len(points), 2.0)
    while len(chosen) < count:
        distances = np.minimum(distances, 1 - points @ points[chosen[-1]]).clip(1e-12)
        chosen.append(int(rng.choice(len(points), p=distances / distances.sum())))
    return chosen

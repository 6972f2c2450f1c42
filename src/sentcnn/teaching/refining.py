"""A head from the names of the classes, the shape of the unlabelled texts, and any rows.

The first guess for a text is the nearest name. Each round then spreads the guesses over
neighbouring texts, and moves the head halfway to a linear discriminant of the result. After every
step the labelled rows correct the head, so one row moves it a little, and many rows decide it.

N is the number of texts, D the size of an embedding, and C the number of classes.
"""

import numpy as np

from sentcnn.teaching.head import Head, HeadRows, fit_head, standardised
from sentcnn.teaching.neighbours import nearest

# Finding neighbours takes the square of the texts, and a linear head learns little from more.
MAX_POOL_TEXTS = 20_000
MAX_ROWS = 5000

FIRST_SPREAD = 2.5  # the standard deviation of the first guess's logits
CATCH_ALL_REACH = 0.25  # of the way from a text's similarity to any name to that to its nearest
# A topic claims the texts that are this far from unrelated to its nearest ones. A lone topic needs
# twice as much, since no other competes for a text.
CLAIM = 0.2
ROUNDS = 3
NEIGHBOURS = 15
TEXTS_PER_NEIGHBOUR = 3  # of an average class, so that a small pool's classes are not bridged
SPREADING_STEPS = 10
OWN_SHARE = 0.2  # of a text's guess, beside its neighbours'
SHRINKAGE = 0.7  # of the discriminant's covariance, towards a sphere
DISCRIMINANT_TEMPERATURE = 4  # a discriminant of its own guesses is far too sure


def head_from_names(
    names: np.ndarray,
    is_catch_all: np.ndarray,
    pool: np.ndarray,
    rows: HeadRows,
    penalty: float,
    rounds: int = ROUNDS,
) -> Head:
    """`names` [C, D] and `pool` [N, D] are embeddings. A name that says nothing is all zeros."""
    known = rows.take(np.arange(min(MAX_ROWS, len(rows.targets))))
    embeddings = np.concatenate([known.embeddings, pool])

    def corrected(head: Head) -> Head:
        return fit_head(rows, penalty, prior=head) if len(rows.targets) else head

    head = _nearest_name(names, is_catch_all, embeddings)
    count = min(NEIGHBOURS, len(pool) // (TEXTS_PER_NEIGHBOUR * len(names)))
    if not (count and rounds):
        return corrected(head)
    features = standardised(embeddings, head.centre)
    neighbours = nearest(features, features, 1 + count)  # a text is its own nearest
    unclaimed = _unclaimed_share(names, is_catch_all, embeddings, neighbours)

    def settled(head: Head) -> Head:
        return corrected(_with_catch_all_share(head, is_catch_all, embeddings, unclaimed))

    head = settled(head)
    for _ in range(rounds):
        guesses = _spread(rows.task.link(head.logits(embeddings)), neighbours, known.targets)
        weights = _discriminant(features, guesses) / DISCRIMINANT_TEMPERATURE
        head = settled(Head(head.centre, (head.weights + weights) / 2))
    return head


def _nearest_name(names: np.ndarray, is_catch_all: np.ndarray, embeddings: np.ndarray) -> Head:
    """Logits that follow each text's dot product with each name.

    Encoders differ in how widely those vary, so the texts themselves set the scale. A catch-all
    class is raised until it takes the texts that are not much nearer to any name than to its own.
    """
    lengths = np.linalg.norm(names, axis=1, keepdims=True)
    names = names / lengths.clip(1e-12)
    is_silent = lengths[:, 0] == 0
    is_topic = ~is_silent & ~is_catch_all
    names[is_silent] = names[is_topic].mean(axis=0)

    # Beside very few texts the names count too, so that the centre is not on top of a lone one.
    typical = np.linalg.norm(embeddings, axis=1).mean() * names
    points = embeddings if len(embeddings) > len(names) else np.concatenate([embeddings, typical])
    centre = points.mean(axis=0)
    radius = np.sqrt(np.square(points - centre).mean())  # which `standardised` divides by
    weights = np.vstack([radius * names.T, names @ centre])
    similarities = Head(centre, weights).logits(points)
    best = np.median(similarities[:, is_topic].max(axis=1))
    weights[-1, is_catch_all] += CATCH_ALL_REACH * (best - weights[-1, is_catch_all]).clip(0)
    deviation = np.sqrt(similarities[:, is_topic].var(axis=0).mean())
    weights -= weights.mean(axis=1, keepdims=True)
    return Head(centre, weights * FIRST_SPREAD / max(deviation, 1e-6))


def _unclaimed_share(
    names: np.ndarray, is_catch_all: np.ndarray, embeddings: np.ndarray, neighbours: np.ndarray
) -> float:
    """The fraction of the texts that, with their neighbours, are far from every topic's name.

    The texts' similarity to a catch-all's name shows what that to an unrelated one is like.
    """
    lengths = np.linalg.norm(names, axis=1)
    if not (is_catch_all.any() and lengths.all()):  # a silent name may stand for any of the texts
        return 0.0
    similarities = embeddings @ names.T / lengths
    around = np.asarray(sum(similarities[column] for column in neighbours.T))  # [N, C]
    topics = around[:, ~is_catch_all]
    unrelated = np.minimum(around[:, is_catch_all].mean(), np.median(topics, axis=0))
    reach = CLAIM * (1 + 1 / topics.shape[1]) * (topics.max(axis=0) - unrelated)
    return float((topics < unrelated + reach).all(axis=1).mean())


def _with_catch_all_share(
    head: Head, is_catch_all: np.ndarray, embeddings: np.ndarray, share: float
) -> Head:
    """Raise any catch-all until it has `share` of the texts.

    A discriminant makes the classes about equal in size, and so would give one topic half a pool.
    """
    if not share:
        return head
    logits, weights = head.logits(embeddings), head.weights.copy()
    behind = logits[:, ~is_catch_all].max(axis=1) - logits[:, is_catch_all].max(axis=1)
    weights[-1, is_catch_all] += max(0.0, float(np.quantile(behind, share)))
    return Head(head.centre, weights)


def _spread(probabilities: np.ndarray, neighbours: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """float32 [N, C]: each text's weight in each class, once its neighbours have had their say.

    The first texts are labelled rows, which keep their `truth`.
    """
    import torch  # a run without a teacher need not have it

    own = torch.from_numpy(probabilities)
    own[: len(truth)] = fixed = torch.from_numpy(truth)
    guesses, graph = own, torch.from_numpy(neighbours)
    for _ in range(SPREADING_STEPS):
        around = torch.nn.functional.embedding_bag(graph, guesses, mode="mean")
        guesses = OWN_SHARE * own + (1 - OWN_SHARE) * around
        guesses[: len(truth)] = fixed
    sharpened = guesses.square() + 1e-12  # so that a class that no text is near still has a mean
    sharpened /= sharpened.sum(dim=1, keepdim=True)
    sharpened[: len(truth)] = fixed
    return sharpened.numpy()


def _discriminant(features: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """float32 [D + 1, C]: Fisher's linear discriminant for the weights `guesses` [N, C].

    It has no prior, since a large class would grow with every round.
    """
    sizes, size = guesses.sum(axis=0), features.shape[1]
    means = features.T @ guesses / sizes  # [D, C]
    scatter = (features.T * guesses.sum(axis=1)) @ features - (means * sizes) @ means.T
    covariance = scatter / sizes.sum()
    variance = max(np.trace(covariance) / size, 0.01)  # copies of a few texts have none
    shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * variance * np.eye(size)
    weights = np.linalg.solve(shrunk, means)
    return np.vstack([weights, -(means * weights).sum(axis=0) / 2]).astype(np.float32)

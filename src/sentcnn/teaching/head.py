"""A linear head on a frozen encoder's embeddings: logistic regression, or ridge for scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sentcnn.core.model.task import Task

# On the squared weights, against the summed loss
PENALTIES = (10_000, 3000, 1000, 300, 100, 30, 10, 3)
PRIOR_BIAS_PENALTY = 0.01  # as a fraction of the weights'; without a prior, the bias is free
_FOLDS = 4
_ROWS_TO_CHOOSE_BY = 1000  # no more folds are run once this many rows have been held out
_ITERATIONS = 20  # of L-BFGS for each penalty, which starts from the weights of the one before


class HeadRows(NamedTuple):
    """What a head learns from."""

    embeddings: np.ndarray  # float32 [rows, D]
    targets: np.ndarray  # float32 [rows, C]
    weights: np.ndarray  # float32 [rows]
    task: Task

    def take(self, rows: np.ndarray) -> "HeadRows":
        arrays = self.embeddings[rows], self.targets[rows], self.weights[rows]
        return HeadRows(*arrays, self.task)


class Head(NamedTuple):
    centre: np.ndarray  # float32 [D]: the mean embedding
    weights: np.ndarray  # float32 [D + 1, C]; the last row is the bias

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        """float32 [rows, C], from embeddings [rows, D]."""
        return standardised(embeddings, self.centre) @ self.weights[:-1] + self.weights[-1]


def fit_head(rows: HeadRows, penalty: float, prior: Head | None = None) -> Head:
    """With a `prior`, the `penalty` is on the distance from that head, and not from zero."""
    if prior:
        return _heads(rows, [penalty], prior)[0]
    return _heads(rows, [each for each in PENALTIES if each >= penalty])[-1]


def choose_penalty(rows: HeadRows, rng: np.random.Generator) -> float:
    """The penalty with the least loss, at its best temperature, on folds of these rows."""
    fold_of_row = rng.permutation(len(rows.targets)) % _FOLDS
    logits, targets = [], []
    for fold in range(_FOLDS):
        held_out = rows.take(fold_of_row == fold)
        heads = _heads(rows.take(fold_of_row != fold), PENALTIES)
        logits.append(np.stack([head.logits(held_out.embeddings) for head in heads]))
        targets.append(held_out.targets)
        if sum(map(len, targets)) >= _ROWS_TO_CHOOSE_BY:
            break
    truth = np.concatenate(targets)

    def loss(logits: np.ndarray) -> float:
        temperature = rows.task.best_temperature(logits, truth)
        return float(rows.task.losses(logits / temperature, truth).sum())

    return PENALTIES[np.argmin([loss(each) for each in np.concatenate(logits, axis=1)])]


def _heads(rows: HeadRows, penalties: Sequence[float], prior: Head | None = None) -> list[Head]:
    """A head for each of the falling `penalties`."""
    import torch  # a run without a teacher need not have it

    count = max(1, len(rows.targets))
    centre = prior.centre if prior else rows.embeddings.sum(axis=0) / count
    features = torch.from_numpy(standardised(rows.embeddings, centre))
    targets, row_weights = torch.from_numpy(rows.targets), torch.from_numpy(rows.weights)
    shape = len(centre) + 1, targets.shape[1]
    start = torch.from_numpy(prior.weights).contiguous() if prior else torch.zeros(shape)
    weights = start.clone().requires_grad_()
    stiffness = torch.ones(len(start))
    stiffness[-1] = PRIOR_BIAS_PENALTY if prior else 0

    def minimise(penalty: float) -> Head:
        optimizer = torch.optim.LBFGS(
            [weights], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> torch.Tensor:
            optimizer.zero_grad()
            losses = rows.task.torch_losses(features @ weights[:-1] + weights[-1], targets)
            distance = stiffness @ (weights - start).square().sum(dim=1)
            total = (row_weights @ losses + penalty / 2 * distance) / count
            total.backward()
            return total

        optimizer.step(objective)
        return Head(centre, weights.detach().numpy().copy())

    return [minimise(penalty) for penalty in penalties]


def standardised(embeddings: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Centred rows with a mean square of 1, so that the same penalties suit every encoder."""
    centred = embeddings - centre
    centred /= np.sqrt(np.square(centred).mean(axis=1, keepdims=True)).clip(1e-12)
    return centred

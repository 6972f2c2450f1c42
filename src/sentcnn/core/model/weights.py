"""The network's weights as NumPy arrays.

`native/kernels.h` defines the size letters: B sentences, D the size of a word vector, M maps for
each width, F filters and T taps (a filter of width 3 has 3). C is the number of classes.
"""

from dataclasses import dataclass

import numpy as np

from sentcnn.core.native import product


@dataclass(frozen=True)
class Embedding:
    """Word vectors by token id: first the rows that training saw, then the extra words."""

    vectors: np.ndarray  # float [trained, D]; padding and the unknown word are zero
    frozen: np.ndarray | None  # float [trained, D]: a multichannel model's second channel
    extra: np.ndarray  # int8 [extra, D]: pretrained vectors of words that training never saw
    extra_scales: np.ndarray  # float32 [extra]

    def __len__(self) -> int:
        return len(self.vectors) + len(self.extra)

    def channel(self, table: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """float32 [ids, D] from `table`, which is `vectors` or `frozen`, or from `extra`."""
        rows = np.empty((len(ids), table.shape[1]), np.float32)
        is_extra = ids >= len(table)
        rows[~is_extra] = table[ids[~is_extra]]
        extra = ids[is_extra] - len(table)
        rows[is_extra] = self.extra[extra] * self.extra_scales[extra, None]
        return rows

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """float32 [ids, D]: the sum of the channels, which is all that a linear filter sees."""
        rows = self.channel(self.vectors, ids)
        return rows if self.frozen is None else rows + self.channel(self.frozen, ids)


def quantize(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float rows as int8, and the scale that turns each back."""
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / np.float32(127)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


@dataclass(frozen=True)
class Layers:
    """Everything above the word vectors, in float32."""

    widths: tuple[int, ...]
    activation: str
    filters: np.ndarray  # [T, D]
    bias: np.ndarray  # [F]
    output: np.ndarray  # [C, F]
    output_bias: np.ndarray  # [C]

    @property
    def maps(self) -> int:
        return len(self.bias) // len(self.widths)

    @property
    def filter_of_tap(self) -> np.ndarray:
        """[T]: the filter that each row of `filters` belongs to."""
        by_width = np.arange(len(self.bias)).reshape(-1, self.maps)
        return np.repeat(by_width, self.widths, axis=0).ravel()

    def convolutions(self) -> list[np.ndarray]:
        """The filters of each width as [M, D, width], the layout of `nn.Conv1d`."""
        taps = self.filters.reshape(sum(self.widths), self.maps, -1)
        parts = np.split(taps, np.cumsum(self.widths)[:-1])
        return [part.transpose(1, 2, 0).copy() for part in parts]

    def activate(self, peaks: np.ndarray) -> np.ndarray:
        """The largest window sums [B, F] to features. ReLU and tanh rise, so max can come first."""
        peaks = peaks + self.bias
        return np.tanh(peaks) if self.activation == "tanh" else np.maximum(peaks, 0)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return product(features, self.output.T) + self.output_bias

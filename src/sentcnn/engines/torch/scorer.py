"""Running a trained network with torch, where the C extension is not built or not wanted."""

import numpy as np
import torch

from sentcnn.engines.torch.convolution import packed_features
from sentcnn.model.network import Features
from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.packed import Packed


class TorchScorer:
    tokens_at_once = 1 << 15

    def __init__(self, embedding: Embedding, layers: Layers, device: str = "cpu") -> None:
        self._embedding, self._device = embedding, device
        self._features = Features(layers).to(device)

    def features(self, tokens: Packed) -> np.ndarray:
        return self.windows(tokens)[0]

    @torch.no_grad()
    def windows(self, tokens: Packed) -> tuple[np.ndarray, np.ndarray]:
        ids, text = tokens.distinct()
        arrays = self._embedding.rows(ids), text.ids, text.lengths
        features, starts = packed_features(
            self._features, *(torch.tensor(each, device=self._device) for each in arrays)
        )
        return features.cpu().numpy(), starts.cpu().numpy()

"""Running a trained network with torch, where the C extension is not built or not wanted."""

import numpy as np
import torch

from sentcnn.model.network import Features
from sentcnn.model.weights import Embedding, Layers
from sentcnn.text.packed import Packed


class TorchScorer:
    def __init__(self, embedding: Embedding, layers: Layers, device: str = "cpu") -> None:
        self._embedding, self._device = embedding, device
        self._features = Features(layers).to(device)

    def features(self, batch: Packed) -> np.ndarray:
        return self.windows(batch)[0]

    @torch.no_grad()
    def windows(self, batch: Packed) -> tuple[np.ndarray, np.ndarray]:
        ids, text = batch.distinct()
        arrays = self._embedding.rows(ids), text.ids, text.lengths
        features, starts = self._features(
            *(torch.tensor(each, device=self._device) for each in arrays)
        )
        return features.cpu().numpy(), starts.cpu().numpy()

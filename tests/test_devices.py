"""The check of a torch device, before any work is done on it."""

import pytest
import torch

from sentcnn.engines.torch.trainer import check_device
from sentcnn.errors import SentCNNError


def test_a_device_without_embedding_bag_is_refused(monkeypatch):
    def missing(*arguments, **options):
        raise NotImplementedError("The operator 'aten::_embedding_bag' is not implemented")

    check_device("cpu")
    monkeypatch.setattr(torch, "embedding_bag", missing)
    with pytest.raises(SentCNNError, match=r"embedding_bag.*2\.10.*Upgrade torch"):
        check_device("cpu")

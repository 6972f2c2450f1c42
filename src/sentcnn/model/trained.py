"""The class that sentcnn 0.1 names in its pickles. Newer pickles hold a model file's bytes."""

from typing import Any

from sentcnn.model import model
from sentcnn.model.format_1 import upgrade


class Model(model.Model):
    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(vars(upgrade(**fields)))

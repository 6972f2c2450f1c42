"""The classes that sentcnn 0.1 names in its pickles. Newer pickles hold a model file's bytes."""

import sys
from typing import Any

from sentcnn.core.model import model, weights
from sentcnn.core.model.file import assemble
from sentcnn.core.model.old_formats import upgrade


class Model(model.Model):
    def __setstate__(self, state: dict[str, Any]) -> None:
        """`state` has the contents of a file of format 1, some of them inside two objects."""
        contents = state | vars(state["embedding"]) | vars(state["layers"])
        contents |= {"version": 1, "words": "\n".join(state["words"])}
        vars(self).update(vars(assemble(*upgrade(contents, contents))))


def register_old_names() -> None:
    """Let pickle find the modules under the names that they had."""
    sys.modules["sentcnn.model.trained"] = sys.modules[__name__]
    sys.modules["sentcnn.model.weights"] = weights

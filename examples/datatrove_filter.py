"""A datatrove filter that keeps the documents that a sentcnn model scores highly.

    python datatrove_filter.py MODEL INPUT_FOLDER OUTPUT_FOLDER CUT [LABEL]

The score is the answer of a model of scores, or else the probability of LABEL. A model of scores
gives none to a text that it cannot read, so that is dropped. LABEL always has a probability.
"""

import sys
from functools import cache

from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

import sentcnn

load = cache(sentcnn.load)  # once in each worker


class SentCNNFilter(BaseFilter):
    name = "sentcnn"

    def __init__(self, model: str, keep_above: float, label: str | None = None) -> None:
        super().__init__(batch_size=256)
        self.model, self.keep_above, self.label = model, keep_above, label

    def filter_batch(self, batch: list[Document]) -> list[bool]:
        model, texts = load(self.model), [document.text for document in batch]
        if self.label is None:
            scores = model.predict(texts)
        else:
            scores = model.predict_proba(texts)[:, model.labels.index(self.label)].tolist()
        for document, score in zip(batch, scores, strict=True):
            document.metadata["score"] = score
        return [score >= self.keep_above for score in scores]

    def filter(self, document: Document) -> bool:
        return self.filter_batch([document])[0]


def main(model: str, source: str, output: str, cut: str, label: str | None = None) -> None:
    pipeline = [JsonlReader(source), SentCNNFilter(model, float(cut), label), JsonlWriter(output)]
    LocalPipelineExecutor(pipeline, logging_dir=f"{output}/_logs").run()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""model2vec's classifier, distilled from MiniLM, as a peer for speed.py.

    python benchmarks/static_embeddings.py FOLDER TRAINING.tsv TEXTS.json

It trains into FOLDER unless that exists, and prints the processor seconds that the list of texts
takes in a warm process. It imports nothing of sentcnn, because model2vec pins other versions of
some libraries, and so is best installed in an environment of its own.
"""

import json
import sys
import time
from pathlib import Path

from model2vec.inference import StaticModelPipeline

BATCH = 1024


def train(folder: Path, rows: Path) -> None:
    from model2vec.distill import distill
    from model2vec.train import StaticModelForClassification

    lines = rows.read_text("utf-8").split("\n")[1:-1]
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    vectors = distill("sentence-transformers/all-MiniLM-L6-v2")
    classifier = StaticModelForClassification.from_static_model(model=vectors)
    # Only the shape of the model matters to its speed.
    classifier.fit(list(texts), list(labels), max_epochs=1).to_pipeline().save_pretrained(folder)


def main() -> None:
    folder, rows, texts_file = map(Path, sys.argv[1:])
    if not folder.exists():
        train(folder, rows)
    classifier = StaticModelPipeline.from_pretrained(folder)
    texts = json.loads(texts_file.read_text())
    began = time.process_time()
    for first in range(0, len(texts), BATCH):
        classifier.predict_proba(texts[first : first + BATCH], max_length=None)
    print(time.process_time() - began)


if __name__ == "__main__":
    main()

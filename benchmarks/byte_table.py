"""What the table of bytes costs in accuracy, and how closely the float32 paths agree with it.

    python benchmarks/byte_table.py FOLDER [--recipe fast] [--only SET]...

Each of the paper's sets trains one model, which is then scored with both tables.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
from common import load, make_parser, splits

import sentcnn
from sentcnn.core.inference.explanation import explain
from sentcnn.core.inference.predictor import Predictor
from sentcnn.core.model.file import write_model
from sentcnn.core.model.model import Model
from sentcnn.jobs.export import export_onnx

SETS = ("mr", "sst1", "sst2", "subj", "trec", "cr", "mpqa")
MAX_TRAINING_ROWS = 12_000  # of SST's phrases
COMPARED_TEXTS = 300


def onnx_probabilities(model: Model, ids: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        saved, exported = Path(folder, "model.pt"), Path(folder, "exported.onnx")
        write_model(model, saved)
        export_onnx(saved, exported)
        return onnxruntime.InferenceSession(exported).run(None, {"ids": ids})[0]


def show_agreement(model: Model, texts: list[str]) -> None:
    predictor = Predictor(model)
    tokens = predictor.encode(texts)
    logits, link = predictor.logits(tokens), model.task.link
    for name, probabilities in (
        ("torch", Predictor(model, "torch").probabilities(texts)),
        ("ONNX", onnx_probabilities(model, tokens.padded())),
    ):
        gaps = np.abs(probabilities - link(logits)).max(axis=1)
        print(f"  {name}'s probabilities differ by {gaps.mean():.4f}, and at most {gaps.max():.4f}")
    gaps = np.abs([each.logit for each in explain(predictor, texts)] - logits.max(axis=1))
    print(f"  --explain's logit differs by {gaps.mean():.4f}, and at most {gaps.max():.4f}")


def main() -> None:
    parser = make_parser(__doc__, SETS)
    parser.add_argument("--recipe", default="default")
    arguments = parser.parse_args()

    options = {"recipe": arguments.recipe, "vectors": arguments.vectors, "refit": False}
    figures = []
    for name in arguments.only or SETS:
        train, test = splits(load(name, arguments.folder))[0]
        if len(train) > MAX_TRAINING_ROWS:
            train = train.take(np.random.default_rng(0).permutation(len(train))[:MAX_TRAINING_ROWS])
        model = sentcnn.train(train.texts, [row[0] for row in train.labels], **options)._model
        assert model.tap_bounds is not None, "this model has no table of bytes"
        tokens = model.vocabulary.encode(test.texts)
        truth = [model.labels.index(row[0]) for row in test.labels]
        fine, rounded = (
            Predictor(each).logits(tokens).argmax(axis=1)
            for each in (replace(model, tap_bounds=None), model)
        )
        figures.append(100 * np.mean([fine == truth, rounded == truth, fine != rounded], axis=1))
        print("{}: {:.2f} in int16, {:.2f} in bytes; {:.2f}% differ".format(name, *figures[-1]))
        show_agreement(model, test.texts[:COMPARED_TEXTS])
    print("mean: {:.2f} in int16, {:.2f} in bytes; {:.2f}% differ".format(*np.mean(figures, 0)))


if __name__ == "__main__":
    main()

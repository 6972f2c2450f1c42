"""Label a partitioned data set on a Dask cluster, loading the model once on each worker.

    python score_with_dask.py SCHEDULER MODEL 'texts/*.csv' OUTPUT_FOLDER

The workers need sentcnn and must see the CSV files, which have a `text` column. They need neither
the model file nor a cache.
"""

import sys

import dask.dataframe as dd
import pandas as pd
from distributed import Client, WorkerPlugin, get_worker

import sentcnn


class Model(WorkerPlugin):
    """Dask gives a plugin to every worker, also to one that joins or restarts later."""

    name = "sentcnn-model"

    def __init__(self, path: str) -> None:
        self.classifier = sentcnn.load(path)


def label(part: pd.DataFrame) -> pd.DataFrame:
    classifier = get_worker().plugins[Model.name].classifier
    probabilities = classifier.predict_proba(part["text"])
    labels = [classifier.labels[column] for column in probabilities.argmax(axis=1)]
    return part.assign(label=labels, probability=probabilities.max(axis=1))


def main(scheduler: str, model: str, sources: str, output: str) -> None:
    with Client(scheduler) as client:
        client.register_plugin(Model(model))
        table = dd.read_csv(sources, dtype=str, keep_default_na=False)
        columns = {**table.dtypes, "label": str, "probability": "float32"}
        table.map_partitions(label, meta=columns).to_csv(f"{output}/*.csv", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])

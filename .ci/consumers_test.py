"""Each tool writes shards, `predict -o` answers them, and all read the folder with no glob."""

import json
import subprocess
from pathlib import Path

import datasets
import duckdb
import polars
import pytest
from datatrove.data import Document
from datatrove.pipeline.readers import JsonlReader, ParquetReader
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter
from pyspark.sql import SparkSession

TICKETS = Path(__file__).resolve().parents[1] / "examples" / "tickets.csv"
TEXTS = [
    "my parcel is late",
    'the "invoice" is wrong, twice',
    "- I forgot my password\nand my name",
    "=où est mon colis ? 📦",
]
ROWS = [{"id": f"r{n:03}", "text": f"{TEXTS[n % 4]} {n}"} for n in range(120)]
HALVES = ROWS[:60], ROWS[60:]


def sentcnn(*arguments):
    command = ["sentcnn", *map(str, arguments), "--threads", "1"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.pt"
    sentcnn("train", TICKETS, "--variant", "rand", "--recipe", "fast", "-o", path)
    return path


@pytest.fixture(scope="session")
def expected(model):
    """Each row's id, text and label, from a `predict` that writes no folder."""
    path = model.with_name("rows.jsonl")
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    labels = [line.partition("\t")[0] for line in sentcnn("predict", model, path).splitlines()]
    assert len(set(labels)) > 1
    return [(row["id"], row["text"], label) for row, label in zip(ROWS, labels, strict=True)]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield session


def write(tool, format, folder, spark):
    if tool == "spark":
        spark.createDataFrame(ROWS).repartition(2).write.format(format).save(str(folder))
        return
    folder.mkdir()
    for number, rows in enumerate(HALVES):
        path, frame = folder / f"{number}.{format}", polars.DataFrame(rows)
        if tool == "datasets":
            getattr(datasets.Dataset.from_list(rows), f"to_{format}")(path)
        elif tool == "polars":
            (frame.write_ndjson if format == "json" else frame.write_parquet)(path)
        elif tool == "duckdb":
            duckdb.sql(f"COPY frame TO '{path}' (FORMAT {format})")
        else:
            with (JsonlWriter if format == "json" else ParquetWriter)(str(folder)) as writer:
                for row in rows:
                    writer.write(Document(**row, metadata={"source": "test"}), rank=number)


def read(tool, format, folder, spark):
    if tool == "spark":
        return [row.asDict() for row in spark.read.format(format).load(folder).collect()]
    if tool == "datasets":
        return datasets.load_dataset(format, data_dir=folder, split="train").to_list()
    if tool == "polars":
        scan = polars.scan_ndjson if format == "json" else polars.scan_parquet
        return scan(folder).collect().to_dicts()
    if tool == "duckdb":
        if any(Path(folder).glob("*.jsonl.gz")):  # DuckDB looks for no such name, whoever wrote it
            folder += "/**"
        return duckdb.sql(f"FROM read_{format}('{folder}')").pl().to_dicts()
    documents = (JsonlReader if format == "json" else ParquetReader)(folder).run()
    return [{"id": each.id, "text": each.text, **each.metadata} for each in documents]


TOOLS = "spark", "datasets", "datatrove", "polars", "duckdb"


def answers(rows, label="label"):
    assert all(0 < row["probability"] <= 1 for row in rows)
    return sorted((row["id"], row["text"], row[label]) for row in rows)


@pytest.mark.parametrize("format", ["json", "parquet"])
@pytest.mark.parametrize("writer", TOOLS)
def test_every_tool_reads_the_answers_to_each_tools_shards(
    writer, format, model, expected, spark, tmp_path
):
    write(writer, format, tmp_path / "in", spark)
    sentcnn("predict", model, tmp_path / "in", "-o", tmp_path / "out")
    for reader in TOOLS:
        assert answers(read(reader, format, str(tmp_path / "out"), spark)) == expected, reader


def test_rows_that_are_set_aside_reach_no_tool(model, expected, spark, tmp_path):
    write("polars", "json", tmp_path / "in", spark)
    with (tmp_path / "in" / "0.json").open("a") as file:
        file.write('{"id": "cut short\n{"id": "no text"}\n')
    summary = sentcnn("predict", model, tmp_path / "in", "-o", tmp_path / "out", "--json")
    assert json.loads(summary)["errors"] == 2
    for reader in TOOLS:
        assert answers(read(reader, "json", str(tmp_path / "out"), spark)) == expected, reader


def test_sparks_times_are_unchanged(model, spark, tmp_path):
    times = ["0001-01-01 00:00:00", "1969-12-31 23:59:59.999999", "9999-12-31 23:59:59.999999"]
    source, output = str(tmp_path / "in"), str(tmp_path / "out")
    frame = spark.createDataFrame(zip(TEXTS, times, strict=False), "text string, until string")
    frame = frame.selectExpr("text", "timestamp(until) AS until")
    frame.coalesce(1).write.option("outputTimestampType", "INT96").parquet(source)
    sentcnn("predict", model, source, "-o", output)
    kinds = duckdb.sql(f"SELECT type FROM parquet_schema('{output}/*') WHERE name = 'until'")
    assert kinds.fetchall() == [("INT96",)]
    found = spark.read.parquet(output).selectExpr("string(until)").collect()
    assert [row[0] for row in found] == times


@pytest.mark.parametrize("format", ["json", "parquet"])
def test_a_partition_called_label_does_not_hide_the_answer(
    format, model, expected, spark, tmp_path
):
    rows = [row | {"label": f"old{n % 2}"} for n, row in enumerate(ROWS)]
    source, output = str(tmp_path / "in"), str(tmp_path / "out")
    spark.createDataFrame(rows).write.partitionBy("label").format(format).save(source)
    sentcnn("predict", model, source, "-o", output)
    for reader in "spark", "duckdb":
        found = read(reader, format, output, spark)
        assert answers(found, "predicted_label") == expected, reader
        assert answers(found) == [(row["id"], row["text"], row["label"]) for row in rows], reader

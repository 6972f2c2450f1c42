"""sentcnn export"""

from pathlib import Path

import click

from sentcnn.cli import options


@click.command("export")
@options.model
@click.argument("output", metavar="OUT.onnx", type=click.Path(path_type=Path))
def command(model: Path, output: Path) -> None:
    """Write a model as an ONNX graph.

    OUT.json, beside it, gets the vocabulary, the labels and the tokenizer's name.
    """
    from sentcnn.jobs.export import export_onnx

    for path in export_onnx(model, output):
        click.echo(path)

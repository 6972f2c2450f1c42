"""sentcnn inspect"""

from pathlib import Path
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import print_json, print_table
from sentcnn.system.listener import MEASURE_NAMES, format_measure


@click.command("inspect")
@options.model
@click.option(
    "--neighbours",
    "words",
    multiple=True,
    metavar="WORD",
    help="Show the words nearest to WORD; for a multichannel model, before and after training.",
)
@options.as_json
def command(model: Path, words: tuple[str, ...], as_json: bool) -> None:
    """Show a model's settings, labels, training history and size."""
    from sentcnn.core.model.file import read_model
    from sentcnn.jobs.inspect import model_summary, neighbours
    from sentcnn.system.files import check_stdout

    check_stdout([model])
    contents = read_model(model)
    nearest = {word: neighbours(contents, word) for word in words}
    summary = {"bytes": model.stat().st_size, **model_summary(contents), "neighbours": nearest}
    if as_json:
        print_json(summary)
    elif nearest:
        rows = [
            [word, when, ", ".join(each["word"] for each in found)]
            for word, channels in nearest.items()
            for when, found in channels.items()
        ]
        print_table(["word", "training", "nearest words"], rows)
    else:
        _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    training = summary["training"]
    teacher = training.get("teacher")
    scale, passages = summary.get("scale"), summary["passages"]
    facts = {
        "size": f"{summary['bytes'] / 1e6:.1f} MB, {summary['parameters']:,} parameters",
        "words": f"{summary['trained_words']:,} from training, "
        f"{summary['extra_words']:,} more from the vectors",
        "labels": None if scale else ", ".join(summary["labels"]),
        "scores": scale and "from {low:g} to {high:g}, with a mean of {mean:.3g}".format(**scale),
        "passages": passages
        and "of {length:,} tokens, in a text of over {longest:,}; rule {rule}".format(**passages),
        "rows": f"{training['examples']:,}",
        "dev agreement with a model's labels": (agreement := training["dev_agreement"])
        and format_measure(training["measure"], agreement),
        "temperature": f"{summary['temperature']:.3f}",
        "threshold": _thresholds(summary),
        "linear term's share": f"{summary['ngram_share']:.3f}",
        "teacher": teacher and f"{teacher['name']}, with a share of {teacher['share']:.1%}",
        **{name.replace("_", "-"): value for name, value in summary["settings"].items()},
    }
    print_table(
        ["", "value"], [[name, str(value)] for name, value in facts.items() if value is not None]
    )
    score = f"dev_{training['measure']}"
    rows = [
        [
            f"{epoch['epoch']}{' (kept)' if epoch['epoch'] == training['best_epoch'] else ''}",
            f"{epoch['loss']:.4f}",
            "" if epoch[score] is None else format_measure(training["measure"], epoch[score]),
            f"{epoch['seconds']:.1f}",
        ]
        for epoch in training["epochs"]
    ]
    click.echo()
    dev_header = f"dev {MEASURE_NAMES[training['measure']]}" if agreement is None else ""
    print_table(["epoch", "loss", dev_header, "seconds"], rows)


def _thresholds(summary: dict[str, Any]) -> str | None:
    if own := summary["label_thresholds"]:
        return ", ".join(f"{label} {threshold:.2f}" for label, threshold in own.items())
    return None if summary["threshold"] is None else f"{summary['threshold']:.3f}"

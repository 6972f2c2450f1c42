"""sentcnn bench"""

import time
from typing import Any

import click

from sentcnn.cli import options, reading_options
from sentcnn.cli.display import Display, print_json, print_table
from sentcnn.settings import FIELDS, VARIANTS


@click.command("bench")
@click.argument("sources", nargs=-1, metavar="[DATA]...")
@click.option(
    "--variant",
    "variants",
    type=click.Choice(VARIANTS),
    multiple=True,
    help="A variant to run; repeat for more (default: all that can run).",
)
@options.vectors
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    default=10,
    metavar="N",
    help="Folds for data without a test set (default: 10).",
)
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Runs for data with a test set (default: 1).",
)
@click.option("--dev", metavar="DATA", help="Dev rows for the one DATA.")
@click.option("--test", metavar="DATA", help="Test rows for the one DATA, instead of folds.")
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Runs at a time (default: the usable cores).",
)
@click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
@reading_options.layout
@options.engine
@options.as_json
@options.settings(without="variant")
def command(
    sources: tuple[str, ...], variants: tuple[str, ...], as_json: bool, **flags: Any
) -> None:
    """Compare the variants on each DATA, or on the paper's seven data sets.

    Missing data sets are fetched. Finished runs are kept in the cache and not run again.
    """
    if (flags["dev"] or flags["test"]) and len(sources) != 1:
        raise click.UsageError("--dev and --test go with exactly one DATA.")
    from sentcnn.jobs.bench.run import run_bench

    began = time.perf_counter()
    layout = reading_options.take_layout(flags)
    given = {name: flags.pop(name) for name in FIELDS if name != "variant"}
    with Display() as display:
        results = run_bench(sources, variants, given, layout=layout, listener=display, **flags)
    seconds = time.perf_counter() - began
    if as_json:
        print_json({"results": results, "seconds": seconds})
        return
    rows = [_row(each["dataset"], each["variant"], [each]) for each in results]
    for variant in dict.fromkeys(each["variant"] for each in results):
        if len(group := [each for each in results if each["variant"] == variant]) > 1:
            rows.append(_row("mean", variant, group))
    print_table(["data", "variant", "accuracy", "spread", "paper", "difference", "time"], rows)
    click.echo(
        f"\nSpread: the runs' standard deviation. Time: their sum. In all: {seconds:,.0f} s."
    )


def _row(name: str, variant: str, results: list[dict[str, Any]]) -> list[str]:
    accuracy = 100 * sum(each["accuracy"] for each in results) / len(results)
    deviation = results[0]["deviation"] if len(results) == 1 else None
    comparison = ["", ""]
    if all(each["paper"] for each in results):
        paper = 100 * sum(each["paper"] for each in results) / len(results)
        comparison = [f"{paper:.1f}", f"{accuracy - paper:+.1f}"]
    spread = "" if deviation is None else f"±{100 * deviation:.1f}"
    return [
        name,
        variant,
        f"{accuracy:.1f}",
        spread,
        *comparison,
        f"{sum(each['seconds'] for each in results):,.0f} s",
    ]

"""sentcnn bench"""

import time
from dataclasses import fields
from typing import Any

import click

from sentcnn.cli import options
from sentcnn.cli.display import Display, print_json, print_table, print_text
from sentcnn.core.settings import VARIANTS


@click.command("bench")
@click.argument("sources", nargs=-1, metavar="[DATA]...")
@click.option(
    "--variant",
    "variants",
    type=click.Choice(VARIANTS),
    multiple=True,
    help="A variant to run; repeat for more (default: all that can run; with a teacher, one).",
)
@options.vectors
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="N",
    help="Folds for data without a test set (default: 10).",
)
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    metavar="N",
    help="Runs for data with a test set (default: 1).",
)
@click.option("--dev", metavar="DATA", help="Dev rows for the one DATA.")
@click.option("--test", metavar="DATA", help="Test rows for the one DATA, instead of folds.")
@options.flag(
    "--jobs",
    group=options.HARDWARE,
    everyday=True,
    type=click.IntRange(min=1),
    metavar="N",
    help="Runs at a time (default: one a thread, or as many as the cluster takes).",
)
@options.threads_option(
    help="Threads that the runs share (default: the usable cores). On a cluster, for each run.",
)
@options.flag(
    "--scheduler",
    group=options.HARDWARE,
    metavar="ADDRESS",
    help="Send the runs to this Dask scheduler.",
)
@options.teaching
@options.layout
@options.group_column
@options.engine
@options.as_json
@options.settings(without="variant")
def command(as_json: bool, **flags: Any) -> None:
    """Compare the variants on each DATA, or on the paper's data sets.

    Missing data sets are fetched. Finished runs are kept in the cache and not run again.
    """
    if (flags["dev"] or flags["test"]) and len(flags["sources"]) != 1:
        raise click.UsageError("--dev and --test go with exactly one DATA.")
    from sentcnn.jobs.bench.run import Schedule, bench
    from sentcnn.jobs.request import Request

    began = time.perf_counter()
    layout = options.take_layout(flags)
    schedule = Schedule(**{field.name: flags.pop(field.name) for field in fields(Schedule)})
    with Display() as display:
        results = bench(Request.of_flags(flags, layout, display), schedule)
    seconds = time.perf_counter() - began
    if as_json:
        print_json({"results": results, "seconds": seconds})
    else:
        _print_results(results, seconds)


def _print_results(results: list[dict[str, Any]], seconds: float) -> None:
    rows = [_row(each["dataset"], each["variant"], [each]) for each in results]
    for variant in dict.fromkeys(each["variant"] for each in results):
        group = [each for each in results if each["variant"] == variant]
        if len(group := [each for each in group if each["agreement"] is None]) > 1:
            rows.append(_row("mean", variant, group))
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    print_table(headers, [[row[header] for header in headers] for row in rows])
    key = "Spread: the runs' standard deviation. Time: their sum. " if "spread" in headers else ""
    click.echo()
    print_text(f"{key}In all: {seconds:,.0f} s.")


def _row(name: str, variant: str, results: list[dict[str, Any]]) -> dict[str, str]:
    """The cells, by their headers, for one result or the mean of several."""
    deviation = results[0]["deviation"] if len(results) == 1 else None
    cells = {"data": name, "variant": variant}
    mean = sum(sum(each["runs"]) / len(each["runs"]) for each in results) / len(results)
    is_true = results[0]["agreement"] is None
    if results[0]["measure"] == "spearman":
        cells |= {"Spearman": "", "agreement": ""}
        cells["Spearman" if is_true else "agreement"] = f"{mean:.3f}"
        cells["spread"] = "" if deviation is None else f"±{deviation:.3f}"
        has_error = is_true and len(results) == 1
        cells["mean absolute error"] = f"{results[0]['mae']:.3g}" if has_error else ""
    else:
        accuracy = 100 * mean
        published = [each["paper"] for each in results]
        paper = 100 * sum(published) / len(results) if all(published) else None
        cells |= {"accuracy": "", "agreement": ""}
        cells["accuracy" if is_true else "agreement"] = f"{accuracy:.1f}"
        cells["spread"] = "" if deviation is None else f"±{100 * deviation:.1f}"
        cells["paper"] = "" if paper is None else f"{paper:.1f}"
        cells["difference"] = "" if paper is None else f"{accuracy - paper:+.1f}"
    return cells | {"time": f"{sum(each['seconds'] for each in results):,.0f} s"}

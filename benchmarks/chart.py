"""The chart of accuracy against prediction speed.

    python benchmarks/chart.py SPEEDS.json docs/speed.svg fast=81.9 "TF-IDF + SVM=78.8" ...

`speed.py --speeds` writes the lines a second. Each NAME=ACCURACY adds one of them to the chart.
"""

import argparse
import json
from pathlib import Path

from matplotlib import pyplot, ticker

OUR_MODELS = {
    "fast": "fast",
    "default": "default",
    "best": "best",
    "no vectors": "default, no vectors",
    "taught": "with a teacher",
}
OUR_COLOUR, PEER_COLOUR = "#2f7dd1", "#777777"


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    """`points` has each classifier's lines a second, and its accuracy in percent."""
    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 10})
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for names, colour, legend in (
        (points.keys() & OUR_MODELS, OUR_COLOUR, "sentcnn"),
        (points.keys() - OUR_MODELS, PEER_COLOUR, "peers"),
    ):
        speeds, accuracies = ([points[name][axis] for name in sorted(names)] for axis in (0, 1))
        axes.scatter(speeds, accuracies, s=60, color=colour, zorder=2, label=legend)

    # Our models lie close together, so only the fastest has its name on the right.
    ours = sorted(points.keys() & OUR_MODELS, key=points.get)
    on_the_left = ours[:-1]
    for name, point in points.items():
        offset, side = (-8, "right") if name in on_the_left else (8, "left")
        text = OUR_MODELS.get(name, name)
        axes.annotate(text, point, (offset, -3), textcoords="offset points", ha=side)

    axes.set(xscale="log", xlim=(20, 2e6), ylabel="accuracy on MR (%)", ymargin=0.15)
    axes.set_xlabel("lines predicted a second, on one core (log scale)")
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speeds", type=Path)
    parser.add_argument("chart", type=Path)
    parser.add_argument("accuracies", nargs="+", metavar="NAME=ACCURACY")
    arguments = parser.parse_args()
    speeds = json.loads(arguments.speeds.read_text())
    accuracies = dict(pair.split("=") for pair in arguments.accuracies)
    if unknown := accuracies.keys() - speeds.keys():
        parser.error(f"no speed for {sorted(unknown)}. There is one for each of {list(speeds)}.")
    draw({name: (speeds[name], float(text)) for name, text in accuracies.items()}, arguments.chart)


if __name__ == "__main__":
    main()

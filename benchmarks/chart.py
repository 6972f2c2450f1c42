"""The chart of accuracy against prediction speed."""

from pathlib import Path

from matplotlib import pyplot, ticker


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    """`points` has each classifier's lines a second and its accuracy."""
    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 10})
    figure, axes = pyplot.subplots(figsize=(7, 3.6), layout="constrained")
    for name, (speed, accuracy) in points.items():
        ours = name.startswith("sentcnn")
        axes.scatter(speed, 100 * accuracy, s=60, color="#2f7dd1" if ours else "#777777", zorder=2)
        left = name == "sentcnn best"
        offset = {"xytext": (-8 if left else 8, -3), "textcoords": "offset points"}
        axes.annotate(name, (speed, 100 * accuracy), ha="right" if left else "left", **offset)
    axes.set(
        xscale="log", xlim=(100, 5e6), xlabel="lines predicted a second, on two cores (log scale)"
    )
    axes.set(ylabel="accuracy on MR (%)", ymargin=0.15)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})

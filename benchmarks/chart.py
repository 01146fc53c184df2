"""The chart of one run."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from document import machine
from measure import Results, mean_ratio

BAR, INK, FAINT = "#5aa9d6", "#1f2933", "#d9dee3"


def draw(results: Results, cores: int, path: Path) -> None:
    """A bar for each task's geometric mean, and a dot for each table."""
    figure = Figure(figsize=(8, 1.5 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    means = [mean_ratio(timings) for timings in results.values()]
    axes.barh(
        [task.title for task in results], means, height=0.68, color=BAR, label="geometric mean"
    )
    points = [
        (timing.ratio(), row)
        for row, timings in enumerate(results.values())
        for timing in timings.values()
    ]
    axes.scatter(
        [x for x, _ in points], [y for _, y in points], s=10, color=INK, zorder=3, label="one table"
    )
    axes.axvline(1, color=INK, linewidth=1, linestyle="--", label="fastest peer")
    for row, mean in enumerate(means):
        place = axes.get_yaxis_transform()
        axes.text(1.1, row, f"{mean:.2f}×", transform=place, ha="right", va="center", weight="bold")
    axes.set_xlim(left=0)
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}×"))
    axes.grid(axis="x", color=FAINT)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(f"arrow-rs, pyarrow, Polars or DuckDB, on {machine(cores)}", fontsize=9)
    figure.suptitle("tailrace's speed against the fastest peer on each table", weight="bold")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    # With no date and a fixed salt, equal figures give an equal file.
    with matplotlib.rc_context({"svg.hashsalt": "tailrace"}):
        figure.savefig(path, dpi=120, metadata={"Date": None})

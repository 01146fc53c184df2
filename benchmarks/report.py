"""The results of one run, as Markdown."""

import tomllib
from importlib.metadata import version
from statistics import geometric_mean

from data import Data
from document import conditions, milliseconds, table
from measure import Results, Timing, mean_ratio
from programs import ROOT
from tasks import COPY, OURS, TASKS, Task

HEADLINE_TASKS = (
    "parquet-write-snappy",
    "parquet-read-snappy",
    "avro-write-snappy",
    "avro-read-snappy",
)
RATIO_HEADER = ("Task", "Against the fastest peer", "On its worst table")


def setting(data: Data, cores: int, runs: int) -> str:
    return f"{conditions(cores, data.scale, runs)}, seed {data.seed}; {versions()}."


def headline(results: Results) -> str:
    """The rows of the summary that the README shows."""
    rows = [
        ratio_row(task, timings) for task, timings in results.items() if task.name in HEADLINE_TASKS
    ]
    return table(RATIO_HEADER, rows)


def summary(results: Results) -> str:
    rows = [
        [
            *ratio_row(task, timings),
            f"{mean_ratio(timings, 'arrow-rs'):.2f}×" if ran("arrow-rs", timings) else "",
        ]
        for task, timings in results.items()
    ]
    ratios = table([*RATIO_HEADER, "Against arrow-rs"], rows)
    return "\n\n".join(filter(None, [ratios, parquet_read_noise(results), peer_wins(results)]))


def ratio_row(task: Task, timings: dict[str, Timing]) -> list[str]:
    worst = min(timing.ratio() for timing in timings.values())
    return [task.title, f"**{mean_ratio(timings):.2f}×**", f"{worst:.2f}×"]


def parquet_read_noise(results: Results) -> str | None:
    """The Python peers do the same work in both Parquet reads, so either time is a fair one."""
    task = TASKS["parquet-read-snappy"]
    plain, views = results.get(task), results.get(TASKS["parquet-read-views"])
    if not plain or not views:
        return None
    ratios = []
    for name, timing in plain.items():
        repeats = [views[name].seconds[peer] for peer in views[name].peers if peer != "arrow-rs"]
        ratios.append(min([timing.seconds[timing.fastest_peer], *repeats]) / timing.seconds[OURS])
    return (
        "pyarrow, Polars and DuckDB do the same work in both Parquet read tasks. Against the\n"
        f'better of their two times, "{task.title}" is {geometric_mean(ratios):.1f}×.'
    )


def peer_wins(results: Results) -> str:
    lines = []
    for task, timings in results.items():
        wins = [
            f"`{name}` ({timing.fastest_peer}, {timing.ratio():.2f}×)"
            for name, timing in timings.items()
            if timing.ratio() < 1
        ]
        if wins:
            lines.append(f"- {task.title}: {', '.join(wins)}")
    if not lines:
        return "No peer is faster on any table."
    return "\n".join(["A peer is faster in these cases:", "", *lines])


def versions() -> str:
    packages = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    arrow_rs = next(package["version"] for package in packages if package["name"] == "parquet")
    python = [f"{name} {version(name)}" for name in ("pyarrow", "Polars", "DuckDB")]
    return ", ".join([f"arrow-rs {arrow_rs}", *python])


def ran(library: str, timings: dict[str, Timing]) -> bool:
    return all(library in timing.seconds for timing in timings.values())


def details(results: Results) -> str:
    return "\n\n".join(task_details(task, timings) for task, timings in results.items())


def task_details(task: Task, timings: dict[str, Timing]) -> str:
    rows = [
        [name, *(cell(name, timing) for timing in timings.values())]
        for name in (OURS, *task.peers, COPY)
    ]
    rows.append(
        [
            "*speed against the fastest peer*",
            *(f"{timing.ratio():.2f}×" for timing in timings.values()),
        ]
    )
    if task.writes:
        rows.append(
            [
                "*size against the smallest peer*",
                *(f"{timing.size_ratio:.2f}×" for timing in timings.values()),
            ]
        )
    return table([task.title, *timings], rows)


def cell(library: str, timing: Timing) -> str:
    if library not in timing.seconds:
        return "fails"
    time = milliseconds(timing.seconds[library])
    if library == min([OURS, *timing.peers], key=timing.seconds.__getitem__):
        time = f"**{time}**"
    return f"{time} ({timing.sizes[library] / 1e6:.1f})" if timing.sizes else time

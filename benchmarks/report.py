"""The results of a run as Markdown, which is also how the documents keep earlier runs."""

import tomllib
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from data import Data
from document import conditions, milliseconds, rows_of, table
from measure import Results, Timing, mean_ratio
from programs import ROOT
from tasks import FASTEST, OURS, OURS_IN_RUST, TASKS, UNFILTERED, Task

HEADLINE_TASKS = (
    "parquet-write-snappy",
    "parquet-read-snappy",
    "parquet-read-views",
    "parquet-filter",
    "avro-write-snappy",
    "avro-read-snappy",
    "csv-read",
    "csv-write",
    "jsonl-read",
    "jsonl-write",
    "convert-disk",
)
RATIO_HEADER = ("Task", "Against the fastest peer", "On its worst table")
SPEED_ROW = "*speed against the fastest peer*"


@dataclass(frozen=True)
class Figures:
    """What is printed of one task."""

    #: Its row of the summary.
    row: list[str]
    #: The line that lists the tables on which a peer is faster, if there are any.
    peer_wins: str | None
    details: str

    @property
    def mean(self) -> float:
        return float(self.row[1].strip("*×"))

    @property
    def ratios(self) -> list[float]:
        return [float(cell.strip("×")) for cell in rows_of(self.details)[SPEED_ROW][1:]]


@dataclass(frozen=True)
class Report:
    setting: str
    figures: dict[Task, Figures]

    @classmethod
    def of(cls, results: Results, data: Data, cores: int, runs: int) -> Self:
        peers = ", ".join(f"{peer} {version}" for peer, version in versions().items())
        figures = {
            task: Figures(row(task, timings), peer_wins(task, timings), details(task, timings))
            for task, timings in results.items()
        }
        setting = f"{conditions_of(data, cores, runs)}; {peers}."
        return cls(setting, figures)

    @classmethod
    def parse(cls, summary: str, details: str) -> Self:
        """The reverse of `summary` and `details`, each with the setting before it."""

        def find(parts: list[str], start: str) -> str | None:
            return next((part for part in parts if part.startswith(start)), None)

        rows, paragraphs = rows_of(summary), summary.split("\n\n")
        figures = {
            task: Figures(rows[task.title], find(summary.splitlines(), f"- {task.title}:"), block)
            for task in TASKS.values()
            if (block := find(details.split("\n\n"), f"| {task.title} |"))
        }
        return cls(paragraphs[0], figures)

    def headline(self) -> str:
        """The rows of the summary that the README shows."""
        shown = (it for task, it in self.figures.items() if task.name in HEADLINE_TASKS)
        return table(RATIO_HEADER, (it.row[: len(RATIO_HEADER)] for it in shown))

    def summary(self) -> str:
        ratios = table(
            [*RATIO_HEADER, "From Rust", "From Rust, against arrow-rs"],
            (it.row for it in self.figures.values()),
        )
        wins = "\n".join(it.peer_wins for it in self.figures.values() if it.peer_wins)
        verdict = "A peer is faster in these cases:" if wins else "No peer is faster on any table."
        return "\n\n".join(filter(None, [ratios, verdict, wins]))

    def details(self) -> str:
        return "\n\n".join(it.details for it in self.figures.values())


def conditions_of(data: Data, cores: int, runs: int) -> str:
    return f"{conditions(cores, data.scale, runs)}, seed {data.seed}"


def row(task: Task, timings: dict[str, Timing]) -> list[str]:
    worst = min(timing.ratio() for timing in timings.values())
    in_rust = [
        f"{mean_ratio(timings, rival, OURS_IN_RUST):.2f}×" if ran("arrow-rs", timings) else ""
        for rival in (FASTEST, "arrow-rs")
    ]
    return [task.title, f"**{mean_ratio(timings):.2f}×**", f"{worst:.2f}×", *in_rust]


def peer_wins(task: Task, timings: dict[str, Timing]) -> str | None:
    wins = [
        f"`{name}` ({timing.fastest_peer}, {timing.ratio():.2f}×)"
        for name, timing in timings.items()
        if timing.ratio() < 1
    ]
    return f"- {task.title}: {', '.join(wins)}" if wins else None


def versions() -> dict[str, str]:
    packages = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    arrow_rs = next(package["version"] for package in packages if package["name"] == "parquet")
    others = ("pyarrow", "Polars", "DuckDB", "DataFusion")
    return {"arrow-rs": arrow_rs} | {it: version(it) for it in others}


def ran(library: str, timings: dict[str, Timing]) -> bool:
    return all(library in timing.seconds for timing in timings.values())


def details(task: Task, timings: dict[str, Timing]) -> str:
    rows = [
        [name, *(cell(name, timing) for timing in timings.values())]
        for name in (*reversed(task.ours), *task.peers, task.baseline)
    ]
    rows.append(
        [
            SPEED_ROW,
            *(f"{timing.ratio():.2f}×" for timing in timings.values()),
        ]
    )
    if task.filters:
        ratios = (f"{timing.ratio(UNFILTERED):.2f}×" for timing in timings.values())
        rows.append(["*speed against reading without the filter, and one copy*", *ratios])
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

"""Markdown tables, and the marked regions of the pages that hold them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from programs import ROOT

README = ROOT / "README.md"
PERFORMANCE = ROOT / "docs" / "performance.md"
CHART = ROOT / "docs" / "speed.svg"
RESULTS = ROOT / "benchmarks" / "results.md"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The first `labels` columns are aligned left, and the figures after them right."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def rows_of(text: str) -> dict[str, list[str]]:
    """The rows of the tables in `text`, by their first cells."""
    lines = (line for line in text.splitlines() if line.startswith("|"))
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: row for row in rows}


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.01 else 0}f}"


def machine(cores: int) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{cores} core{'s' if cores > 1 else ''}" + (f" ({model[1]})" if model else "")


def conditions(cores: int, scale: float, runs: int) -> str:
    return f"On {machine(cores)}; best time of {runs}, scale {scale:g}"


def split(page: Path, region: str) -> tuple[str, str, str]:
    """Cuts a page just after `<!-- REGION -->` and just before `<!-- /REGION -->`."""
    before, opening, rest = page.read_text().partition(f"<!-- {region} -->\n")
    inside, closing, after = rest.partition(f"<!-- /{region} -->\n")
    if not closing:
        raise SystemExit(f"{page} has no region named {region}")
    return before + opening, inside, closing + after


def published(page: Path, region: str) -> str:
    return split(page, region)[1].strip()


def publish(page: Path, region: str, text: str) -> None:
    before, _, after = split(page, region)
    page.write_text(f"{before}{text}\n{after}")

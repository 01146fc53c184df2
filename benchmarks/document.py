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


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.01 else 0}f}"


def machine(cores: int) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{cores} core{'s' if cores > 1 else ''}" + (f" ({model[1]})" if model else "")


def conditions(cores: int, scale: float, runs: int) -> str:
    return f"On {machine(cores)}; best time of {runs}, scale {scale:g}"


def publish(page: Path, region: str, text: str) -> None:
    """Replaces what stands between `<!-- REGION -->` and `<!-- /REGION -->`."""
    before, opening, rest = page.read_text().partition(f"<!-- {region} -->\n")
    _, closing, after = rest.partition(f"<!-- /{region} -->\n")
    if not closing:
        raise SystemExit(f"{page} has no region named {region}")
    page.write_text(f"{before}{opening}{text}\n{closing}{after}")

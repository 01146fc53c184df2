"""The options that the commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from data import Data
from programs import ROOT

OUTPUT = ROOT / "target" / "benchmark"


def common(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1.0, help="size of the data (default: 1)")
    parser.add_argument(
        "--runs", type=count, default=3, help="runs to take the best of (default: 3)"
    )
    parser.add_argument(
        "--publish", action="store_true", help="write the results into the documentation"
    )
    return parser


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_cores(parser: ArgumentParser) -> None:
    parser.add_argument("--cores", type=count, default=2, help="count of cores (default: 2)")


def add_core_counts(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cores", nargs="+", type=count, default=[2, 1], help="counts of cores (default: 2 1)"
    )


def with_data(description: str | None) -> ArgumentParser:
    parser = common(description)
    parser.add_argument("--seed", type=int, default=7, help="seed of the tables (default: 7)")
    parser.add_argument(
        "--data", type=Path, help="directory that holds, or gets, the tables of this scale and seed"
    )
    return parser


def data(options: Namespace) -> Data:
    directory = options.data or OUTPUT / f"data-{options.scale:g}-{options.seed}"
    return Data(directory.resolve(), options.scale, options.seed)

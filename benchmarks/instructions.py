"""Counts the instructions that the program for Arm executes under qemu, with NEON and without.

Times in an emulator mean nothing. `scripts/release` builds the program.
"""

import os
import subprocess
import tempfile
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from data import Data
from document import PERFORMANCE, publish, table
from options import OUTPUT
from tables import TABLES
from tasks import CSV_TABLES, ROW_TABLES

SCALE = 0.03

#: The tables, the input's extension, and the command.
JOBS = {
    "Parquet write, Snappy": (tuple(TABLES), "arrow", "convert {} out.parquet"),
    "Parquet read, Snappy": (tuple(TABLES), "parquet", "convert {} out.arrow"),
    "Avro write, Snappy": (ROW_TABLES, "arrow", "convert {} out.avro --compression=snappy"),
    "Avro read, Snappy": (ROW_TABLES, "snappy.avro", "convert {} out.arrow"),
    "IPC write, LZ4": (tuple(TABLES), "arrow", "convert {} out.arrow --compression=lz4"),
    "IPC read, LZ4": (tuple(TABLES), "lz4.arrow", "convert {} out.arrow"),
    "CSV read": (CSV_TABLES, "csv", "convert {} out.arrow"),
    "JSON Lines read": (ROW_TABLES, "jsonl", "convert {} out.arrow"),
}


def count(emulated: list[str], command: str, source: Path, cpu: str) -> int:
    with tempfile.TemporaryDirectory() as directory:
        done = subprocess.run(
            [*emulated, *(word.format(source) for word in command.split()), "--threads=1"],
            cwd=directory,
            env=os.environ | {"TAILRACE_CPU": cpu},
            capture_output=True,
            check=True,
        )
    return int(done.stderr.split()[-1])


def row(emulated: list[str], data: Data, title: str) -> list[str]:
    tables, extension, command = JOBS[title]
    sources = [data.file(name, extension) for name in tables]
    with ThreadPoolExecutor() as pool:
        portable, neon = pool.map(
            lambda cpu: [count(emulated, command, it, cpu) for it in sources], ("portable", "neon")
        )
    ratios = [ours / theirs for ours, theirs in zip(neon, portable, strict=True)]
    millions = (f"{sum(counts) / 1e6:,.0f}" for counts in (portable, neon))
    shares = f"{geometric_mean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    return [title, *millions, shares]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="`tailrace` for Linux on Arm")
    parser.add_argument(
        "--publish", action="store_true", help="write the results into the documentation"
    )
    chosen = parser.parse_args()
    data = Data(OUTPUT / f"data-{SCALE:g}-7", SCALE, 7)
    with tempfile.TemporaryDirectory() as directory:
        plugin, source = f"{directory}/count.so", Path(__file__).with_name("count_instructions.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", plugin, source], check=True)
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-plugin", plugin]
        rows = [row([*qemu, str(chosen.program.resolve())], data, title) for title in JOBS]
    text = table(["Task", "Portable, millions", "NEON, millions", "NEON's share"], rows)
    print(text)
    if chosen.publish:
        publish(PERFORMANCE, "instructions", text)


if __name__ == "__main__":
    main()

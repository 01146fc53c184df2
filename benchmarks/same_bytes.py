"""Checks that programs for different processors write the same files from the benchmark's tables.

Each program runs with its vector kernels and with the portable ones.
"""

import hashlib
import os
import subprocess
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from data import Data
from options import OUTPUT
from tables import TABLES

SCALE = 0.03
MARKER = f"--set=avro.sync-marker={'5a' * 16}"

#: The input's extension, the output's, and the flags. Each reader and each writer takes part.
CONVERSIONS = (
    ("arrow", "parquet", ()),
    ("arrow", "arrow", ("--compression=lz4",)),
    ("parquet", "parquet", ("--compression=zstd",)),
    ("parquet", "avro", ("--compression=snappy", MARKER)),
    ("lz4.arrow", "jsonl", ()),
)
FROM_ROWS = (
    ("snappy.avro", "parquet", ("--compression=lz4",)),
    ("jsonl", "arrows", ()),
    ("arrow", "parquet", ("--compression=brotli", "--set=parquet.bloom-filter=true")),
)
FROM_CSV = (("csv", "parquet", ()), ("arrow", "csv.gz", ()))
FILTERS = {
    "lineitem": ("--where=l_shipmode in ('AIR', 'RAIL') and l_tax > 0.02", "--sort-by=l_partkey"),
    "flights": ("--where=origin <> 'JFK' and dep_delay > 0",),
}

Job = tuple[Path, str, tuple[str, ...]]


def jobs(data: Data) -> Iterator[Job]:
    for table in TABLES:
        conversions: list[tuple[str, str, tuple[str, ...]]] = list(CONVERSIONS)
        conversions += FROM_ROWS if table in ("lineitem", "flights", "events") else ()
        conversions += FROM_CSV if table in ("lineitem", "flights", "metrics", "wide") else ()
        conversions += [("parquet", "parquet", FILTERS[table])] if table in FILTERS else []
        for source, output, flags in conversions:
            yield data.file(table, source), output, flags


def digest(program: str, cpu: str, job: Job) -> str:
    source, extension, flags = job
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / f"out.{extension}"
        command = [program, "convert", str(source), str(output), *flags]
        subprocess.run(command, check=True, env=os.environ | {"TAILRACE_CPU": cpu})
        return hashlib.sha256(output.read_bytes()).hexdigest()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", help="the `tailrace` programs to compare")
    ways = [(it, cpu) for it in parser.parse_args().programs for cpu in ("", "portable")]
    every_job = list(jobs(Data(OUTPUT / f"data-{SCALE:g}-7", SCALE, 7)))

    def differs(job: Job) -> bool:
        return len({digest(program, cpu, job) for program, cpu in ways}) > 1

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = zip(every_job, pool.map(differs, every_job), strict=True)
        differing = [f"{job[0].name} to {job[1]} {job[2]}" for job, it in outcomes if it]
    if differing:
        raise SystemExit("\n".join(["these conversions give different bytes:", *differing]))
    print(f"{len(every_job)} conversions give the same bytes in {len(ways)} ways")


if __name__ == "__main__":
    main()

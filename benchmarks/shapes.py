"""Times tailrace beside arrow-rs on odd shapes of data and of work, and pyarrow on a folder."""

import math
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import options
from document import RESULTS, conditions, milliseconds, publish, table
from programs import build, build_package, on_cores

FORMATS = {"parquet": "Parquet", "avro": "Avro", "ipc-file": "IPC"}
COLUMNS = [(name, direction) for name in FORMATS for direction in ("write", "read")]
#: The one shape that is timed from Python.
FOLDER = "folder"


def cell(ours: float, theirs: float) -> str:
    ratio = f"{theirs / ours:.2f}×"
    return f"{milliseconds(ours)} ({ratio if ours <= theirs else f'**{ratio}**'})"


def against_pyarrow(chosen: Namespace) -> str:
    files, script = math.ceil(10_000 * chosen.scale), Path(__file__).with_name("folder.py")
    with tempfile.TemporaryDirectory() as package:
        build_package(Path(package))
        command = [sys.executable, str(script), package, str(files), str(chosen.runs)]
        with on_cores(chosen.cores):
            ours, theirs = map(float, subprocess.check_output(command, text=True).split())
    return (
        f"From Python, reading a `{FOLDER}` of {files:,} small Parquet files as one table takes\n"
        f"{milliseconds(ours)} ms, which is {theirs / ours:.2f}× the speed of pyarrow's dataset."
    )


def against_arrow_rs(chosen: Namespace, shapes: list[str]) -> str:
    command = [build("timer"), "shapes", str(chosen.scale), str(chosen.runs), *shapes]
    with on_cores(chosen.cores):
        lines = subprocess.check_output(command, text=True).splitlines()
    seconds = {tuple(key): float(time) for *key, time in (line.split("\t") for line in lines)}
    rows = [
        [
            f"`{shape}`",
            *(
                cell(seconds[shape, *column, "tailrace"], seconds[shape, *column, "arrow-rs"])
                for column in COLUMNS
            ),
        ]
        for shape in dict.fromkeys(key[0] for key in seconds)
    ]
    header = ["Shape", *(f"{FORMATS[name]} {direction}" for name, direction in COLUMNS)]
    return table(header, rows)


def main() -> None:
    parser = options.common(__doc__)
    options.add_cores(parser)
    parser.add_argument("--shapes", nargs="+", default=[], metavar="SHAPE", help="default: all")
    chosen = parser.parse_args()
    parts = [f"{conditions(chosen.cores, chosen.scale, chosen.runs)}."]
    in_rust = [shape for shape in chosen.shapes if shape != FOLDER]
    if in_rust or not chosen.shapes:
        parts.append(against_arrow_rs(chosen, in_rust))
    if FOLDER in chosen.shapes or not chosen.shapes:
        parts.append(against_pyarrow(chosen))
    text = "\n\n".join(parts)
    print(text)
    if chosen.publish:
        publish(RESULTS, "shapes", text)


if __name__ == "__main__":
    main()

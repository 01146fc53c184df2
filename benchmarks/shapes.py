"""Times tailrace beside arrow-rs on odd shapes of data and of work."""

import subprocess

import options
from document import RESULTS, conditions, milliseconds, publish, table
from programs import build, on_cores

FORMATS = {"parquet": "Parquet", "avro": "Avro", "ipc-file": "IPC"}
COLUMNS = [(name, direction) for name in FORMATS for direction in ("write", "read")]


def cell(ours: float, theirs: float) -> str:
    ratio = f"{theirs / ours:.2f}×"
    return f"{milliseconds(ours)} ({ratio if ours <= theirs else f'**{ratio}**'})"


def main() -> None:
    parser = options.common(__doc__)
    parser.add_argument(
        "--cores", type=options.count, default=2, help="count of cores (default: 2)"
    )
    parser.add_argument("--shapes", nargs="+", default=[], metavar="SHAPE", help="default: all")
    chosen = parser.parse_args()
    command = [build("timer"), "shapes", str(chosen.scale), str(chosen.runs), *chosen.shapes]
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
    text = f"{conditions(chosen.cores, chosen.scale, chosen.runs)}.\n\n{table(header, rows)}"
    print(text)
    if chosen.publish:
        publish(RESULTS, "shapes", text)


if __name__ == "__main__":
    main()

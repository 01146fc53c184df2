"""Measures the program's peak resident memory and time, on a table and on ten times that table."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

import options
from data import Data, write_ipc
from document import PERFORMANCE, conditions, milliseconds, publish, table
from programs import SCRATCH, build, on_cores

BUDGET = "64MiB"
TIMES = 10


def repeated(data: Data, name: str, times: int) -> pa.Table:
    return pa.concat_tables([data.load(name)] * times)


def write_ipc_file(data: Data, name: str, times: int, path: Path) -> None:
    write_ipc(repeated(data, name, times), path)


def write_avro_file(data: Data, name: str, times: int, path: Path) -> None:
    """Avro blocks are independent, so repeating them after one header gives a valid file."""
    source = data.file(name, "avro")
    with source.open("rb") as file:
        header_size = next(fastavro.block_reader(file)).offset
    content = source.read_bytes()
    with path.open("wb") as out:
        out.writelines([content[:header_size], *[content[header_size:]] * times])


def write_csv_file(data: Data, name: str, times: int, path: Path) -> None:
    header, _, rows = data.file(name, "csv").read_bytes().partition(b"\n")
    with path.open("wb") as out:
        out.writelines([header, b"\n", *[rows] * times])


def write_row_group(data: Data, name: str, times: int, path: Path) -> None:
    rows = repeated(data, name, times)
    pq.write_table(rows, path, row_group_size=len(rows))
    if pq.read_metadata(path).num_row_groups != 1:
        raise SystemExit("at this scale pyarrow cannot write the table as one row group")


@dataclass(frozen=True)
class Case:
    title: str
    table: str
    extension: str
    write_input: Callable[[Data, str, int, Path], None]
    converts: bool = True

    def input(self, data: Data, times: int) -> Path:
        name = f"{self.table}-times-{times}.{self.extension}"
        return data.made(name, lambda path: self.write_input(data, self.table, times, path))


CASES = (
    Case("IPC to Parquet", "lineitem", "arrow", write_ipc_file),
    Case("Avro to Parquet", "lineitem", "avro", write_avro_file),
    Case("CSV to Parquet", "lineitem", "csv", write_csv_file),
    Case("Read one Parquet row group", "metrics", "parquet", write_row_group, converts=False),
)


def run(program: str, case: Case, source: Path, rows: int) -> tuple[float, float]:
    """The seconds and the peak MiB of one run."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as directory:
        out, peak = Path(directory) / "out.parquet", Path(directory) / "peak"
        job = ["convert", str(source), str(out)] if case.converts else ["verify", str(source)]
        # A direct child would inherit this process's peak. A child of GNU time starts small.
        command = ["time", "--format=%M", f"--output={peak}", program, *job, "--memory", BUDGET]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        if case.converts and pq.read_metadata(out).num_rows != rows:
            raise SystemExit(f"{case.title}: the output does not have {rows} rows")
        return seconds, int(peak.read_text()) / 1024


def run_equal_work(
    program: str, case: Case, source: Path, rows: int, repeats: int
) -> tuple[float, float]:
    """The mean seconds and highest peak. One short run would be less likely to hit a peak."""
    seconds, peaks = zip(*(run(program, case, source, rows) for _ in range(repeats)), strict=True)
    return sum(seconds) / repeats, max(peaks)


def measure(program: str, case: Case, data: Data, cores: int, runs: int) -> list[str]:
    rows = len(data.load(case.table))
    inputs = {times: case.input(data, times) for times in (1, TIMES)}
    with on_cores(cores):
        rounds = [
            [
                run_equal_work(program, case, path, times * rows, TIMES // times)
                for times, path in inputs.items()
            ]
            for _ in range(runs)
        ]
    small, large = (min(results[i][0] for results in rounds) for i in (0, 1))
    small_peak, large_peak = (max(results[i][1] for results in rounds) for i in (0, 1))
    return [
        f"{case.title} (`{case.table}`)",
        " → ".join(f"{path.stat().st_size / 1e6:,.0f}" for path in inputs.values()),
        f"{small_peak:.0f} → {large_peak:.0f}",
        f"{milliseconds(small)} → {milliseconds(large)} ({large / small:.1f}×)",
    ]


def main() -> None:
    parser = options.with_data(__doc__)
    options.add_cores(parser)
    chosen = parser.parse_args()
    program, data = build("tailrace"), options.data(chosen)
    rows = [measure(program, case, data, chosen.cores, chosen.runs) for case in CASES]
    header = ["Job", "Input, MB", "Peak, MiB", "Time, ms"]
    text = f"{conditions(chosen.cores, data.scale, chosen.runs)}.\n\n{table(header, rows)}"
    print(text)
    if chosen.publish:
        publish(PERFORMANCE, "memory", text)


if __name__ == "__main__":
    main()

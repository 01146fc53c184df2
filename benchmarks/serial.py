"""Measures the share of each task that only one thread can do, and the speed-up it allows."""

import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import options
from data import Data
from document import PERFORMANCE, machine, publish, table
from programs import SCRATCH, Timer, build_package, on_cores
from tasks import OURS, TASKS, Task

MEASURED = (
    "parquet-write-snappy",
    "parquet-read-snappy",
    "avro-write-snappy",
    "avro-read-snappy",
    "ipc-write-lz4",
    "ipc-read-lz4",
    "csv-write",
    "csv-read",
    "jsonl-write",
    "jsonl-read",
)
CORES = (16, 64)
POOL_THREAD = re.compile(r"tailrace-\d+")
#: The functions that take the locks which a pool's threads share, and what they call under them.
UNDER_LOCKS = re.compile(
    r"runtime::(budget|signal|cpu_pool::Pool::(schedule|spawn))|read::reorder|event_listener"
    r"|btree|Mutex|HeapJob"
)
WORK, DRIVER, LOCKS, SYSTEM = "work", "driver", "locks", "system"


def kind_of(thread: str, symbol: str, library: str) -> str | None:
    """`None` for the caller's own work: Python's, and pyarrow's export or import of batches."""
    is_ours = "_native" in library
    if POOL_THREAD.fullmatch(thread):
        return LOCKS if is_ours and UNDER_LOCKS.search(symbol) else WORK
    if thread == "tailrace-io":
        return SYSTEM if "kernel" in library else DRIVER
    return DRIVER if is_ours else None


@contextmanager
def sampling(process: int, samples: Path) -> Iterator[None]:
    command = ["perf", "record", "--quiet", "--freq=10000", "--delay=-1", f"--pid={process}"]
    command += ["--control=fd:0,1", f"--output={samples}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as perf:
        assert perf.stdin and perf.stdout
        perf.stdin.write(b"enable\n")
        perf.stdin.flush()
        if not perf.stdout.readline():
            raise SystemExit("perf cannot sample the kernel; see kernel.perf_event_paranoid")
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()


def shares(samples: Path) -> dict[str, float]:
    command = ["perf", "script", "--fields=comm,ip,sym,dso", f"--input={samples}"]
    counts: Counter[str] = Counter()
    for line in subprocess.check_output(command, text=True, errors="replace").splitlines():
        thread, _, rest = line.strip().partition(" ")
        symbol, _, library = rest.rpartition(" (")
        if kind := kind_of(thread, symbol, library):
            counts[kind] += 1
    return {kind: counts[kind] / counts.total() for kind in (DRIVER, LOCKS, SYSTEM)}


def measure(timer: Timer, task: Task, data: Data, name: str, runs: int) -> dict[str, float]:
    data.file(name, task.extension)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as directory:
        samples = Path(directory) / "samples"
        timer.ask("prepare", task.name, str(data.directory / name))
        timer.ask(OURS, f"{directory}/first")
        with sampling(timer.pid, samples):
            for run in range(runs):
                timer.ask(OURS, f"{directory}/{run}")
        return shares(samples)


def speed_ups(serial: float) -> str:
    """By Amdahl's law."""
    return ", ".join(f"{1 / (serial + (1 - serial) / cores):.0f}×" for cores in CORES)


def row(task: Task, tables: list[dict[str, float]]) -> list[str]:
    driver, locks, system = (fmean(it[kind] for it in tables) for kind in (DRIVER, LOCKS, SYSTEM))
    worst = max(it[DRIVER] + it[LOCKS] for it in tables)
    cells = [f"{driver:.1%}", f"{locks:.1%}", f"{worst:.1%}", speed_ups(driver + locks)]
    return [task.title, *cells, f"{system:.1%}", speed_ups(driver + locks + system)]


def main() -> None:
    parser = options.with_data(__doc__)
    options.add_cores(parser)
    parser.add_argument("--tasks", nargs="+", default=MEASURED, choices=MEASURED, metavar="TASK")
    chosen = parser.parse_args()
    data, rows = options.data(chosen), []
    with tempfile.TemporaryDirectory() as package:
        build_package(Path(package), has_symbols=True)
        peers = str(Path(__file__).with_name("peers.py"))
        with on_cores(chosen.cores), Timer(sys.executable, peers, "", package) as timer:
            for task in (TASKS[name] for name in chosen.tasks):
                tables = [measure(timer, task, data, name, chosen.runs) for name in task.tables]
                for name, found in zip(task.tables, tables, strict=True):
                    parts = ", ".join(f"{kind} {share:.1%}" for kind, share in found.items())
                    print(f"{task.name} on {name}: {parts}", file=sys.stderr)
                rows.append(row(task, tables))
    allowed = f"Allows on {CORES[0]}, {CORES[1]} cores"
    header = ["Task", "Driver", "Locks", "Both, worst table", allowed, "System", "Allows with that"]
    setting = f"On {machine(chosen.cores)}; {chosen.runs} runs, scale {data.scale:g}."
    text = f"{setting}\n\n{table(header, rows)}"
    print(text)
    if chosen.publish:
        publish(PERFORMANCE, "serial", text)


if __name__ == "__main__":
    main()

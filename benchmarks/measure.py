"""Times tailrace and its peers, interleaved."""

import math
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from check import WrongValues, check, compare
from data import Data
from partitions import PARTITIONINGS
from programs import SCRATCH, Failure, Timer, build, build_package, on_cores
from queries import QUERIES
from sorts import SORTS
from tasks import COPY, FASTEST, OURS, OURS_IN_RUST, TASKS, UNFILTERED, Task

#: A peer this many times slower than the fastest peer stops after its first turn.
SLOW_PEER_RATIO = 3
#: One run says too little, since it may load code or touch memory for the first time.
FIRST_TURN = 2
#: Allocators give memory back while others have their turn, so a library reaches its best time only
#: after some runs in a row.
TURN = 4
NOT_PEERS = (OURS, OURS_IN_RUST, COPY, UNFILTERED)


@dataclass
class Timing:
    """One task on one table or query. A peer that failed has a cause instead of a time."""

    seconds: dict[str, float] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def peers(self) -> list[str]:
        return [name for name in self.seconds if name not in NOT_PEERS]

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.seconds.__getitem__)

    def ratio(self, rival: str = FASTEST, ours: str = OURS) -> float:
        """How many times as fast as `rival` tailrace is."""
        return self.seconds[self.fastest_peer if rival == FASTEST else rival] / self.seconds[ours]

    @property
    def size_ratio(self) -> float:
        return self.sizes[OURS] / min(self.sizes[name] for name in self.peers)


#: For each task, the timing on each table or query.
Results = dict[Task, dict[str, Timing]]


def mean_ratio(timings: dict[str, Timing], rival: str = FASTEST, ours: str = OURS) -> float:
    return geometric_mean(timing.ratio(rival, ours) for timing in timings.values())


def turns(runs: int) -> list[int]:
    """How many runs each library has in a row."""
    later = range(runs - FIRST_TURN, 0, -TURN)
    return [min(runs, FIRST_TURN), *(min(left, TURN) for left in later)]


def share_best_times(results: Results) -> None:
    """Python's peers do the same work in both Parquet reads, so the better time counts."""
    plain, views = (results.get(TASKS[f"parquet-read-{it}"], {}) for it in ("snappy", "views"))
    for table in plain.keys() & views.keys():
        both = plain[table].seconds, views[table].seconds
        for peer in {*plain[table].peers} & {*views[table].peers} - {"arrow-rs"}:
            both[0][peer] = both[1][peer] = min(it[peer] for it in both)


def size_of(path: Path) -> int:
    return sum(map(size_of, path.iterdir())) if path.is_dir() else path.stat().st_size


@dataclass
class Runner:
    """Sends each library's runs to the process that times it."""

    #: None if no task needs it.
    rust: Timer | None
    python: Timer
    in_memory: Path
    on_disk: Path

    def out(self, task: Task) -> Path:
        return (self.on_disk if task.is_on_disk else self.in_memory) / "out"

    def timer(self, library: str) -> Timer:
        return self.rust if library in ("arrow-rs", OURS_IN_RUST) and self.rust else self.python

    def run(self, library: str, task: Task) -> float:
        out = self.out(task)
        if out.is_dir():
            shutil.rmtree(out)
        out.unlink(missing_ok=True)
        return self.timer(library).ask(OURS if library == OURS_IN_RUST else library, str(out))

    def compare(self, task: Task, stem: Path, case: str, runs: int) -> Timing:
        """Leaves the output of tailrace's last run."""
        timing, peers = Timing(), list(task.peers)
        others = [task.baseline, *task.ours]
        for timer in {self.timer(library) for library in peers + others}:
            cases = [case] if task.has_cases else []
            timer.ask("prepare", task.name, str(stem), *cases)
        for in_a_row in turns(runs):
            for library in peers + others:
                try:
                    seconds = min(self.run(library, task) for _ in range(in_a_row))
                except Failure as failure:
                    if library not in task.peers:
                        raise
                    timing.failures[library] = str(failure)
                    continue
                timing.seconds[library] = min(seconds, timing.seconds.get(library, math.inf))
                if task.writes:
                    timing.sizes[library] = size_of(self.out(task))
            if not timing.peers:
                raise Failure(f"every peer failed: {timing.failures}")
            slowest = SLOW_PEER_RATIO * timing.seconds[timing.fastest_peer]
            peers = [name for name in timing.peers if timing.seconds[name] <= slowest]
        return timing


def measure(data: Data, tasks: list[Task], tables: list[str], cores: int, runs: int) -> Results:
    """Stops the program if tailrace fails or gives a wrong value."""
    jobs = [(table, task) for table in tables for task in tasks if table in task.tables]
    if not jobs:
        raise SystemExit("none of these tasks runs on these tables")
    for table, task in jobs:
        data.file(table, task.extension)
    results: Results = {task: {} for task in tasks if set(task.tables) & set(tables)}
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=SCRATCH)))
        on_disk = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=data.directory)))
        # Memory-backed storage may not allow code to be loaded from it.
        package = stack.enter_context(tempfile.TemporaryDirectory())
        if not all(task.converts for task in results):
            build_package(Path(package))
        timer = build("timer") if any("arrow-rs" in task.peers for task in results) else None
        program = build("tailrace") if any(task.converts for task in results) else ""
        with on_cores(cores):
            rust = stack.enter_context(Timer(timer, "serve")) if timer else None
            peers = str(Path(__file__).with_name("peers.py"))
            python = stack.enter_context(Timer(sys.executable, peers, program, package))
        runner = Runner(rust, python, directory, on_disk)
        for table in dict(jobs):
            rows = data.load(table)
            for task, case in [(it, name) for it in results for name in it.cases(table)]:
                try:
                    timing = runner.compare(task, data.directory / table, case, runs)
                    expected = QUERIES[case].apply(rows) if task.filters else rows
                    expected = SORTS[case].apply(rows) if task.sorts else expected
                    if task.partitions:
                        job = PARTITIONINGS[case]
                        compare(job.read(runner.out(task), rows), job.apply(rows))
                    else:
                        decoder = runner.timer("arrow-rs" if task.writes else OURS)
                        check(task, expected, runner.out(task), decoder)
                except (Failure, WrongValues) as error:
                    raise SystemExit(f"{task.name} on {case}: {error}") from error
                results[task][case] = timing
                print(f"{task.name} on {case}: {timing.ratio():.2f}x", file=sys.stderr)
    share_best_times(results)
    return results

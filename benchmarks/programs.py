"""Builds and starts the programs that are timed."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
#: The release profile optimises some of arrow-rs for size, which would be unfair to it.
BENCHMARK_BUILD = ["--profile=benchmark", "--package=tailrace-benchmarks"]
#: Outputs go to memory-backed storage, so that no disk is timed.
SCRATCH = "/dev/shm"


def build(program: str) -> str:
    """Builds a program, and gives its path. `tailrace` is built just as users build it."""
    command = ["cargo", "build", "--quiet", "--message-format=json-render-diagnostics"]
    command += ["--release"] if program == "tailrace" else BENCHMARK_BUILD
    command += ["--bin", program]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return str(next(filter(None, (json.loads(line).get("executable") for line in lines))))


def build_package(directory: Path, *, has_symbols: bool = False) -> None:
    """Builds the Python package as `pip` does, and puts it in `directory`."""
    command = ["cargo", "build", "--quiet", "--message-format=json-render-diagnostics"]
    command += ["--release", "--package=tailrace-python"]
    if has_symbols:
        command += ["--config=profile.release.package.tailrace-python.strip=false"]
    settings = {"PYO3_PYTHON": sys.executable, "PYO3_BUILD_EXTENSION_MODULE": "1"}
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | settings, text=True)
    files = [it for line in output.splitlines() for it in json.loads(line).get("filenames", [])]
    package = directory / "tailrace"
    shutil.copytree(ROOT / "python" / "tailrace", package, ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(next(it for it in files if it.endswith("_native.so")), package / "_native.abi3.so")


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Processes that start inside the block run on `count` cores."""
    allowed = os.sched_getaffinity(0)
    if not 0 < count <= len(allowed):
        raise SystemExit(f"cannot run on {count} of {len(allowed)} cores")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Failure(Exception):
    """A library could not do a task."""


class Timer(subprocess.Popen[str]):
    """A process that times one job for each line that it is sent."""

    def __init__(self, *command: str) -> None:
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, *words: str) -> float:
        assert self.stdin and self.stdout
        print(*words, sep="\t", file=self.stdin, flush=True)
        status, _, answer = self.stdout.readline().rstrip("\n").partition("\t")
        if status == "error":
            raise Failure(answer)
        if status != "ok":
            raise SystemExit(f"a timer stopped on the request {words}")
        return float(answer)

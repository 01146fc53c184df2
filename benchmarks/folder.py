"""Times the reading of a directory of small Parquet files, from Python. `shapes.py` runs this.

Its arguments are where the tailrace package is, the count of files, and the count of runs.
"""

import importlib
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from programs import SCRATCH

ROWS = 100


def write_files(directory: Path, files: int) -> pa.Table:
    """Gives all their rows, in order."""
    rng, rows = random.Random(7), range(files * ROWS)
    whole = pa.table(
        {
            "key": [rng.getrandbits(40) for _ in rows],
            "measure": [rng.random() if rng.random() > 0.1 else None for _ in rows],
            "name": [f"customer-{rng.randrange(1000):07}" for _ in rows],
        }
    )
    for index in range(files):
        pq.write_table(whole.slice(index * ROWS, ROWS), directory / f"part-{index:09}.parquet")
    return whole


def main() -> None:
    package, files, runs = sys.argv[1:]
    sys.path.insert(0, package)
    tailrace = importlib.import_module("tailrace")

    with tempfile.TemporaryDirectory(dir=SCRATCH) as directory:
        whole = write_files(Path(directory), int(files))
        readers: dict[str, Callable[[], pa.Table]] = {
            "tailrace": lambda: pa.table(tailrace.read(directory)),
            "pyarrow": lambda: ds.dataset(directory).to_table(),
        }
        best = dict.fromkeys(readers, float("inf"))
        for _ in range(int(runs)):
            for library, read in readers.items():
                start = time.perf_counter()
                found = read()
                best[library] = min(best[library], time.perf_counter() - start)
                if not found.equals(whole):
                    raise SystemExit(f"{library} read other rows than were written")
                del found
    print(best["tailrace"], best["pyarrow"])


if __name__ == "__main__":
    main()

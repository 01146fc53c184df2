"""parquet_float_filters.py DIRECTORY: filters the float column `a` of each file in three engines.

Prints the filters that keep other rows when they may use statistics than when they may not.
"""

import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq


def comparisons(a):
    return [a != 1, a > 5, a < -5, a == 0, a >= 0, a <= 0, ~(a < 5), ~(a > -5), a.is_nan()]


def counts(path):
    """Yields each filter, and the rows that it keeps of the file and of the table in memory."""
    table = pq.read_table(path)
    for keep in comparisons(pc.field("a")):
        yield f"pyarrow {keep}", len(pq.read_table(path, filters=keep)), len(table.filter(keep))
    frame = pl.from_arrow(table)
    for keep in comparisons(pl.col("a")):
        scanned = pl.scan_parquet(path).filter(keep).collect()
        yield f"Polars {keep}", len(scanned), len(frame.filter(keep))
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    for keep in ["a <> 1", "a > 5", "a < -5", "a = 0", "not a < 5", "a = 'nan'", "isnan(a)"]:
        scanned = database.read_parquet(str(path)).filter(keep).fetchall()
        marks = database.from_arrow(table).select(keep).fetchall()
        yield f"DuckDB {keep}", len(scanned), marks.count((True,))


paths = sorted(Path(sys.argv[1]).glob("*.parquet"))
lost = [(path.stem, *found) for path in paths for found in counts(path) if found[1] != found[2]]
print(f"{len(paths)} files, lost: {lost}")

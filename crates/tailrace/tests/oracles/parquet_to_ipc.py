"""parquet_to_ipc.py DIRECTORY READER...: has each reader read each NAME.parquet in DIRECTORY.

What it read goes to NAME.READER.arrows, or its error to NAME.READER.error.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def by_pyarrow(path):
    # A row group at a time, since pyarrow cannot join nested dictionaries that differ.
    verifies = int(pa.__version__.split(".")[0]) >= 15
    file = pq.ParquetFile(path, **({"page_checksum_verification": True} if verifies else {}))
    groups = [file.read_row_group(group) for group in range(file.num_row_groups)]
    return pa.concat_tables(groups) if groups else file.read()


def by_polars(path):
    import polars

    return polars.read_parquet(path).to_arrow()


def by_duckdb(path):
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    return pa.table(database.read_parquet(str(path)))


def main(directory, *readers):
    for path in sorted(Path(directory).glob("*.parquet")):
        for reader in readers:
            try:
                table = globals()[f"by_{reader}"](path)
            except BaseException as error:  # noqa: BLE001 (a panic in Polars is no Exception)
                path.with_suffix(f".{reader}.error").write_text(repr(error))
                continue
            with pa.ipc.new_stream(str(path.with_suffix(f".{reader}.arrows")), table.schema) as out:
                out.write_table(table)


if __name__ == "__main__":
    main(*sys.argv[1:])

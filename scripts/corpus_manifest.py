"""Prints the MANIFEST.tsv for a directory of other programs' files, for TAILRACE_CORPUS.

Fill the directory from these, leaving out the damaged and the encrypted files:

    ipc/      apache/arrow-testing     data/arrow-ipc-stream/integration
    parquet/  apache/parquet-testing   data
    avro/     apache/arrow-testing     data/avro
              apache/avro              share/test and lang
"""

import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
import fastavro
import pyarrow.ipc
import pyarrow.parquet

#: The rows and the top-level columns of a file.
Shape = tuple[int, int]


def avro(path: Path) -> Shape:
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        schema = reader.writer_schema
        fields = schema.get("fields", [None]) if isinstance(schema, dict) else [None]
        return sum(1 for _ in reader), len(fields)


def parquet_by_duckdb(path: Path) -> Shape:
    table = duckdb.read_parquet(str(path))
    return len(table.fetchall()), len(table.columns)


#: Each extension's format, and the oracles to try in turn.
FORMATS: dict[str, tuple[str, dict[str, Callable[[Path], Shape]]]] = {
    ".arrow_file": (
        "ipc-file",
        {"pyarrow": lambda path: pyarrow.ipc.open_file(path).read_all().shape},
    ),
    ".stream": (
        "ipc-stream",
        {"pyarrow": lambda path: pyarrow.ipc.open_stream(path).read_all().shape},
    ),
    ".parquet": (
        "parquet",
        {
            "pyarrow": lambda path: pyarrow.parquet.read_table(path).shape,
            "duckdb": parquet_by_duckdb,
        },
    ),
    ".avro": ("avro", {"fastavro": avro}),
}


def describe(path: Path) -> tuple[object, ...]:
    """The format, rows and columns of a file, and the first oracle that reads all of it."""
    format, oracles = FORMATS[path.suffix]
    for name, read in oracles.items():
        try:
            return format, *read(path), name
        except Exception as error:
            print(f"{path}: {name}: {error}", file=sys.stderr)
    return format, "", "", "none"


def main(root: Path) -> None:
    print("path", "format", "rows", "columns", "oracle", sep="\t")
    for directory in ("avro", "ipc", "parquet"):
        for path in sorted((root / directory).rglob("*")):
            if path.suffix in FORMATS and path.is_file():
                print(path.relative_to(root), *describe(path), sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

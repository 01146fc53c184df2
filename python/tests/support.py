"""Reads and converts files, and makes those of writers that are not at hand."""

import pathlib

import pyarrow as pa
import pyarrow.parquet as pq

import tailrace


def read(source, **options):
    """By a loop, so that an error is tailrace's own."""
    reader = tailrace.read(source, **options)
    return pa.Table.from_batches(map(pa.record_batch, reader), pa.schema(reader))


def convert(source, output="out.parquet", **options):
    tailrace.write(tailrace.read(source, **options), output)
    return output


def write_bare(path, table, pairs=None, **options):
    """Without the stored Arrow schema, and with other pairs in the footer."""
    with pq.ParquetWriter(path, table.schema, store_schema=False, **options) as writer:
        writer.write(table)
        writer.add_key_value_metadata(pairs or {})


def footer(path):
    data = pathlib.Path(path).read_bytes()
    return data[-8 - int.from_bytes(data[-8:-4], "little") : -8]


def edit_footer(path, old, new):
    before = footer(path)
    assert old in before
    after = before.replace(old, new)
    pages = pathlib.Path(path).read_bytes()[: -8 - len(before)]
    pathlib.Path(path).write_bytes(pages + after + len(after).to_bytes(4, "little") + b"PAR1")

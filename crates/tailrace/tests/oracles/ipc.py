"""pyarrow and Polars as readers and writers of Arrow IPC. The first argument names a function."""

import random
import socket
import sys
import time
import warnings
from pathlib import Path

import pyarrow as pa


def load(path, full=True):
    data = Path(path).read_bytes()
    table = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(
        data
    ).read_all()
    table.validate(full=full)
    return table


def save(path, batches, **options):
    new = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
    with new(path, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)


def metadata(schema):
    return [it.metadata or {} for it in (schema, *schema)]


def same(*paths):
    """Checks that the paths, taken in pairs, hold the same schema and values."""
    for original, copy in zip(paths[::2], paths[1::2], strict=True):
        # Older files of the corpus have dates and decimals that full validation refuses.
        expected, found = load(original, full=False), load(copy, full=False)
        assert found.schema.equals(expected.schema, check_metadata=False), copy
        assert metadata(found.schema) == metadata(expected.schema), copy
        assert found.equals(expected), copy
    print(len(paths) // 2)


def rewrite(*paths):
    """Validates each file and writes it again as a stream, under the name PATH.again."""
    for index, path in enumerate(paths):
        try:
            table = load(path)
        except pa.ArrowException as error:
            raise AssertionError(path) from error
        # pyarrow's writer crashes when it compresses some nested unions.
        codec = None if "union" in str(table.schema.types) else [None, "lz4", "zstd"][index % 3]
        options = pa.ipc.IpcWriteOptions(compression=codec)
        with pa.ipc.new_stream(f"{path}.again", table.schema, options=options) as writer:
            writer.write_table(table)


def with_polars(*paths):
    """Checks that Polars finds pyarrow's values, and has it write each as PATH.polars."""
    import polars as pl

    for index, path in enumerate(paths):
        frame = (pl.read_ipc if path.endswith(".arrow") else pl.read_ipc_stream)(path)
        assert frame.to_dicts() == load(path).to_pylist(), path
        write = frame.write_ipc if path.endswith(".arrow") else frame.write_ipc_stream
        write(f"{path}.polars", compression=["uncompressed", "lz4", "zstd"][index % 3])


def footer(path):
    print(pa.ipc.open_file(path).metadata)


def numbers(start, stop):
    rows = range(start, stop)
    return pa.record_batch({"n": pa.array(rows, pa.int64()), "s": [f"row {n}" for n in rows]})


def unusual(directory):
    """Writes files in the ways that arrow-rs cannot."""
    from pyarrow import feather

    directory, batches = Path(directory), [numbers(0, 300), numbers(300, 500)]
    v4 = pa.ipc.MetadataVersion.V4
    for ending in ("arrow", "arrows"):
        save(
            directory / f"legacy.{ending}",
            batches,
            use_legacy_format=True,
            metadata_version=v4,
        )
        for codec in ("lz4", "zstd"):
            save(
                directory / f"v4-{codec}.{ending}",
                batches,
                compression=codec,
                metadata_version=v4,
            )
    with pa.ipc.new_file(directory / "footer.arrow", batches[0].schema, metadata={"by": "pyarrow"}):
        pass
    with warnings.catch_warnings(action="ignore"):
        feather.write_feather(pa.table(batches[0]), directory / "v1.feather", version=1)
    with pa.OSFile(str(directory / "tensor"), "wb") as file:
        import numpy as np

        pa.ipc.write_tensor(pa.Tensor.from_numpy(np.zeros((2, 2))), file)


def noise(path):
    """Large buffers that LZ4 shrinks not at all, and in their last blocks only."""
    values = random.Random(1).randbytes(9_000_000)
    columns = [values, values[:8_000_000] + bytes(1_000_000)]
    arrays = [
        pa.Array.from_buffers(pa.int64(), 1_125_000, [None, pa.py_buffer(it)]) for it in columns
    ]
    save(Path(path), [pa.record_batch(arrays, ["a", "b"])], compression="lz4")


def echo(port):
    """Sends each batch straight back, so neither side can wait for more than one."""
    with socket.create_connection(("127.0.0.1", int(port)), timeout=60) as connection:
        reader = pa.ipc.open_stream(connection.makefile("rb"))
        out = connection.makefile("wb")
        with pa.ipc.new_stream(out, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)
                out.flush()
        out.flush()
        # The connection stays open until the other side has seen the end marker.
        assert connection.recv(1) == b""


def drip(path):
    """Appends a stream of 50 rows to a file in pieces that end anywhere."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, numbers(0, 1).schema) as writer:
        for start in range(0, 50, 10):
            writer.write_batch(numbers(start, start + 10))
    data = sink.getvalue().to_pybytes()
    with open(path, "ab", buffering=0) as file:
        for start in range(0, len(data), 101):
            file.write(data[start : start + 101])
            time.sleep(0.015)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

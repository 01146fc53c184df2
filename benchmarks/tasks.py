"""What is timed, and against which peers."""

from dataclasses import dataclass

from tables import TABLES

OURS = "tailrace"
#: Not a peer: the time to move the table's uncompressed IPC file to or from memory.
COPY = "plain copy"
FASTEST = "fastest peer"
PEERS = ("arrow-rs", "pyarrow", "Polars", "DuckDB")

AVRO_TABLES = ("lineitem", "flights", "events")
AVRO_PEERS = ("arrow-rs", "Polars")
IPC_PEERS = ("arrow-rs", "pyarrow", "Polars")
CSV_TABLES = ("lineitem", "flights", "metrics", "wide")
JSONL_TABLES = ("lineitem", "flights", "events")
TEXT_PEERS = ("pyarrow", "Polars", "DuckDB")


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    #: The extension of the file that is read, or that the table is loaded from.
    extension: str
    peers: tuple[str, ...]
    tables: tuple[str, ...] = tuple(TABLES)

    @property
    def writes(self) -> bool:
        return "read" not in self.name.split("-")

    @property
    def is_text(self) -> bool:
        """For these, tailrace too is called from Python."""
        return self.name.startswith(("csv-", "jsonl-"))


TASKS = {
    task.name: task
    for task in (
        Task("parquet-write-snappy", "Parquet write, Snappy", "arrow", PEERS),
        Task("parquet-write-none", "Parquet write, no codec", "arrow", PEERS),
        Task("parquet-write-zstd", "Parquet write, zstd 1", "arrow", PEERS),
        Task("parquet-read-snappy", "Parquet read, Snappy", "parquet", PEERS),
        Task("parquet-read-views", "Parquet read, string views", "parquet", PEERS),
        Task("avro-read-snappy", "Avro read, Snappy", "snappy.avro", AVRO_PEERS, AVRO_TABLES),
        Task("avro-read-none", "Avro read, no codec", "avro", AVRO_PEERS, AVRO_TABLES),
        Task("avro-write-snappy", "Avro write, Snappy", "arrow", AVRO_PEERS, AVRO_TABLES),
        Task("avro-write-none", "Avro write, no codec", "arrow", AVRO_PEERS, AVRO_TABLES),
        Task("ipc-write-lz4", "IPC write, LZ4", "arrow", IPC_PEERS),
        Task("ipc-read-lz4", "IPC read, LZ4", "lz4.arrow", IPC_PEERS),
        Task("ipc-write-none", "IPC write, no codec", "arrow", IPC_PEERS),
        Task("ipc-read-none", "IPC read, no codec", "arrow", IPC_PEERS),
        Task("csv-read", "CSV read", "csv", TEXT_PEERS, CSV_TABLES),
        Task("csv-write", "CSV write", "arrow", TEXT_PEERS, CSV_TABLES),
        Task("jsonl-read", "JSON Lines read", "jsonl", TEXT_PEERS, JSONL_TABLES),
        Task("jsonl-write", "JSON Lines write", "arrow", ("Polars", "DuckDB"), JSONL_TABLES),
        Task("convert", "Convert IPC to Parquet", "arrow", ("Polars",)),
    )
}

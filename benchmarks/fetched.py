"""Counts what a filter fetches from a store: fetched.py [--scratch DIRECTORY]

The store is a small imitation of S3 on loopback, which serves a directory and counts its replies.
"""

import argparse
import datetime
import http.server
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from programs import build

#: As S3 has it.
KEYS_A_PAGE = 1000
#: With their four random numbers, this many rows take 1 GB.
ROWS = 30_000_000
DAYS = 3000


class Store(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.root = root
        files = (path for path in root.rglob("*") if path.is_file())
        self.keys = sorted(path.relative_to(root).as_posix() for path in files)
        #: The key and the bytes of each read, and the objects that each listing gave.
        self.reads: list[tuple[str, int]] = []
        self.listings: list[list[str]] = []


class Handler(http.server.BaseHTTPRequestHandler):
    server: Store

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if "list-type" in query:
            return self.reply(200, self.listing(query).encode())
        key = unquote(url.path).removeprefix("/bucket/")
        path = self.server.root / key
        if not path.is_file():
            return self.reply(404, b"")
        size = path.stat().st_size
        if self.command == "HEAD":
            return self.reply(200, b"", size)
        start, end = self.headers["Range"].removeprefix("bytes=").split("-")
        first, last = (int(start), int(end)) if start else (max(size - int(end), 0), size - 1)
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        self.server.reads.append((key, len(body)))
        self.reply(206, body, place=f"bytes {first}-{last}/{size}")

    do_HEAD = do_GET

    def listing(self, query: dict[str, str]) -> str:
        prefix, after = query.get("prefix", ""), query.get("continuation-token", "")
        names = {key for key in self.server.keys if key.startswith(prefix)}
        if "delimiter" in query:
            names = {key[: key.find("/", len(prefix)) + 1] or key for key in names}
        left = sorted(name for name in names if name > after)
        page = left[:KEYS_A_PAGE]
        self.server.listings.append([name for name in page if not name.endswith("/")])
        items = [self.item(name) for name in page]
        if len(left) > len(page):
            items.append(f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>")
        return f"<ListBucketResult>{''.join(items)}</ListBucketResult>"

    def item(self, name: str) -> str:
        if name.endswith("/"):
            return f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>"
        return (
            f"<Contents><Key>{escape(name)}</Key><ETag>1</ETag>"
            f"<Size>{(self.server.root / name).stat().st_size}</Size>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
        )

    def reply(self, status: int, body: bytes, size: int | None = None, place: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(size or len(body)))
        self.send_header("ETag", "1")
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        if place:
            self.send_header("Content-Range", place)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def read(program: str, root: Path, key: str, where: str) -> tuple[int, Store]:
    """The rows that pass, and the store that has served them."""
    with Store(root) as store:
        threading.Thread(target=store.serve_forever).start()
        settings = {
            "endpoint": f"http://127.0.0.1:{store.server_port}",
            "access_key_id": "dummy",
            "secret_access_key": "dummy",
            "region": "us-east-1",
        }
        try:
            command = [program, "cat", f"s3://bucket/{key}", "--where", where]
            command += [f"--set=store.option:{name}={value}" for name, value in settings.items()]
            return len(subprocess.check_output(command).splitlines()), store
        finally:
            store.shutdown()


def sorted_files(program: str, path: Path) -> Iterator[str]:
    """Has each writer put the same table at `path` in turn, with its default options."""
    rng = np.random.default_rng(1)
    numbers = {f"x{n}": rng.random(ROWS) for n in range(4)}
    table = pa.table({"id": np.arange(ROWS), **numbers})
    pq.write_table(table, path)
    subprocess.run([program, "convert", path, path], check=True)
    yield "tailrace"
    pq.write_table(table, path, write_page_index=True)
    yield "pyarrow, with a page index"
    pq.write_table(table, path)
    yield "pyarrow"
    duckdb.from_arrow(table).write_parquet(str(path))
    yield "DuckDB"


def one_key(program: str, root: Path) -> None:
    print("| Writer | File | Fetched | Share | Requests |\n| --- | --: | --: | --: | --: |")
    path = root / "sorted.parquet"
    for writer in sorted_files(program, path):
        rows, store = read(program, root, path.name, f"id = {ROWS * 2 // 3 + 1}")
        assert rows == 1
        size, fetched = path.stat().st_size, sum(length for _, length in store.reads)
        sizes = f"{size / 1e9:.2f} GB | {fetched / 1e6:.1f} MB | {fetched / size:.2%}"
        print(f"| {writer} | {sizes} | {len(store.reads)} |")


def one_day(program: str, root: Path) -> None:
    print("\n| Directories | Listings | Files listed | Files read |\n| --- | --: | --: | --: |")
    layouts = {
        "day=%Y-%m-%d": "day = '2022-02-02'",
        "year=%Y/month=%-m/day=%-d": "year = 2022 and month = 2 and day = 2",
    }
    for number, (layout, where) in enumerate(layouts.items()):
        for offset in range(DAYS):
            day = datetime.date(2018, 1, 1) + datetime.timedelta(offset)
            directory = root / f"lake{number}" / day.strftime(layout)
            directory.mkdir(parents=True)
            pq.write_table(pa.table({"id": [offset]}), directory / "0.parquet")
        rows, store = read(program, root, f"lake{number}/", where)
        assert rows == 1
        keys = ", ".join(part.partition("=")[0] for part in layout.split("/"))
        listed, opened = set().union(*store.listings), {key for key, _ in store.reads}
        print(f"| {keys} | {len(store.listings)} | {len(listed)} | {len(opened)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, help="a directory with room for 3 GB")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().scratch) as root:
        program = build("tailrace")
        one_key(program, Path(root))
        one_day(program, Path(root))


if __name__ == "__main__":
    main()

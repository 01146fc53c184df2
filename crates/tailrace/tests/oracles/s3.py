"""Runs an S3 server on loopback until standard input ends, and is a second client of it.

The server is SeaweedFS if TAILRACE_WEED names its program, and otherwise moto. This prints the
port, then answers each line of JSON with one.
"""

import contextlib
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

KEY, SECRET, REGION, BUCKET = "test-key", "test-secret", "us-east-1", "lake"

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID=KEY,
    AWS_SECRET_ACCESS_KEY=SECRET,
    AWS_DEFAULT_REGION=REGION,
    AWS_EC2_METADATA_DISABLED="true",
)


@contextlib.contextmanager
def moto():
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    application, turn = (
        DomainDispatcherApplication(create_backend_app),
        threading.Lock(),
    )

    def one_at_a_time(environment, start_response):
        # moto's objects are not safe to share between threads.
        with turn:
            return list(application(environment, start_response))

    # It prints a traceback for each part that arrives after its upload was aborted.
    logging.disable(logging.ERROR)
    server = make_server("127.0.0.1", 0, one_at_a_time, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server.port
    server.shutdown()


@contextlib.contextmanager
def reserved_port():
    """A port that a server may listen on, and that the system meanwhile gives to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def seaweed(program):
    flags = [
        f"-{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    with contextlib.ExitStack() as stack, tempfile.TemporaryDirectory() as directory:
        ports = [stack.enter_context(reserved_port()) for _ in flags]
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        Path(directory, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            program,
            "server",
            f"-dir={directory}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        command += [
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=64",
        ]
        command += ["-s3", f"-s3.config={directory}/s3.json", "-s3.port.iceberg=0"]
        command += [f"{flag}={port}" for flag, port in zip(flags, ports, strict=True)]
        quiet = subprocess.DEVNULL
        server = subprocess.Popen(command, cwd=directory, stdin=quiet, stdout=quiet, stderr=quiet)
        try:
            yield ports[0]
        finally:
            server.kill()
            server.wait()


def connect(port, attempts):
    import boto3
    from botocore.config import Config

    return boto3.client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        region_name=REGION,
        config=Config(retries={"total_max_attempts": attempts}),
    )


def make_bucket(client):
    """Returns once the server takes objects."""
    deadline = time.monotonic() + 90
    while True:
        try:
            with contextlib.suppress(client.exceptions.BucketAlreadyOwnedByYou):
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes" * 1000)
            return
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def copy(port, kind, source, target):
    """Reads an object with pyarrow or fastavro, and writes its rows as another."""
    import fastavro
    import pyarrow as pa
    import pyarrow.fs
    import pyarrow.parquet as pq

    store = pyarrow.fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region=REGION,
        endpoint_override=f"127.0.0.1:{port}",
        scheme="http",
    )
    with (
        store.open_input_file(f"{BUCKET}/{source}") as old,
        store.open_output_stream(f"{BUCKET}/{target}") as new,
    ):
        if kind == "parquet":
            pq.write_table(pq.read_table(old), new, row_group_size=20_000)
        elif kind == "avro":
            records = fastavro.reader(pa.BufferReader(old.read()))
            fastavro.writer(new, records.writer_schema, records)
        else:
            is_file = kind == "ipc-file"
            table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(old).read_all()
            with (pa.ipc.new_file if is_file else pa.ipc.new_stream)(new, table.schema) as writer:
                writer.write_table(table, max_chunksize=20_000)


def answer(client, port, command, *args):
    if command == "keys":
        found = client.list_objects_v2(Bucket=BUCKET, Prefix=args[0])
        return [each["Key"] for each in found.get("Contents", [])]
    if command == "uploads":
        found = client.list_multipart_uploads(Bucket=BUCKET)
        return [each["Key"] for each in found.get("Uploads", []) if each["Key"].startswith(args[0])]
    if command == "put":
        client.put_object(Bucket=BUCKET, Key=args[0], Body=args[1].encode())
    else:
        copy(port, *args)
    return []


weed = os.environ.get("TAILRACE_WEED")
with seaweed(weed) if weed else moto() as port:
    make_bucket(connect(port, attempts=1))
    # Under load SeaweedFS fails some sound requests with a 500.
    client = connect(port, attempts=5)
    print(port, flush=True)
    for line in sys.stdin:
        try:
            reply = answer(client, port, *json.loads(line))
        except Exception as error:  # noqa: BLE001 (only the test that asked should fail)
            reply = repr(error)
        print(json.dumps(reply), flush=True)

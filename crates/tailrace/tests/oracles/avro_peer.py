"""fastavro as a peer.

dump FILE...              print each file's rows as one line of JSON; FILE.avsc is its reader schema
fingerprint JSON          print a schema's fingerprint, lowest byte first
generate DIR SEED COUNT   write N.avro with random schemas, and N-evolved.avro with a reader schema
"""

import decimal
import io
import json
import math
import random
import struct
import sys
import uuid
from pathlib import Path

import fastavro

# Python's dates and durations hold less than Avro's, so these stay as they are stored.
for table in (fastavro.read.LOGICAL_READERS, fastavro.write.LOGICAL_WRITERS):
    for key in [key for key in table if not key.endswith(("decimal", "uuid"))]:
        del table[key]

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL = [
    ("int", "date"),
    ("int", "time-millis"),
    ("long", "time-micros"),
    ("string", "uuid"),
] + [
    ("long", f"{local}timestamp-{unit}")
    for local in ("", "local-")
    for unit in ("millis", "micros", "nanos")
]
PROMOTIONS = {"int": "long", "float": "double", "string": "bytes", "long": "double"}


def plain(value):
    """The form that the Rust tests give to Arrow's values."""
    if isinstance(value, dict):
        return [[key, plain(item)] for key, item in sorted(value.items())]
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return "nan" if math.isnan(value) else "float " + struct.pack(">d", value).hex()
    if isinstance(value, decimal.Decimal):
        sign, digits, _ = value.as_tuple()
        return f"decimal {(-1) ** sign * int(''.join(map(str, digits)))}"
    if isinstance(value, uuid.UUID):
        return plain(value.bytes)
    return "bytes " + value.hex() if isinstance(value, bytes) else value


def dump(paths):
    for path in paths:
        wanted = Path(path + ".avsc")
        wanted = json.loads(wanted.read_text()) if wanted.exists() else None
        reader = fastavro.reader(io.BytesIO(Path(path).read_bytes()), wanted)
        schema = reader.writer_schema
        is_record = isinstance(schema, dict) and schema["type"] in ("record", "error")
        print(json.dumps([plain(row if is_record else {"value": row}) for row in reader]))


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.named = {}
        self.count = 0

    def define(self, kind, make=dict, **members):
        self.count += 1
        schema = {"type": kind, "name": f"space.N{self.count}", **members}
        schema.update(make())
        self.named[schema["name"]] = schema
        return schema

    def record(self, depth):
        count = self.rng.randint(1, 5)
        return self.define(
            "record",
            lambda: {"fields": [{"name": f"f{i}", "type": self.any(depth)} for i in range(count)]},
        )

    def any(self, depth):
        roll = self.rng.random()
        if roll < 0.5:
            return self.single(depth)
        if roll < 0.85:
            inner = self.single(depth)
            return inner if inner == "null" else self.rng.choice([["null", inner], [inner, "null"]])
        branches = self.rng.sample(["null", "boolean", "long", "string"], self.rng.randint(1, 3))
        return branches + [
            self.record(depth - 1) for _ in range(self.rng.randint(0, 2) * (depth > 0))
        ]

    def single(self, depth):
        rng = self.rng
        roll = rng.randrange(16 if depth > 0 else 11)
        if roll < 5:
            return rng.choice(PRIMITIVES)
        if roll < 7:
            kind, logical = rng.choice(LOGICAL)
            return {"type": kind, "logicalType": logical}
        if roll == 7:
            precision = rng.choice([1, 9, 18, 19, 38, 39, 76])
            digits = {
                "logicalType": "decimal",
                "precision": precision,
                "scale": precision // 2,
            }
            if rng.random() < 0.5:
                return {"type": "bytes", **digits}
            return self.define("fixed", size=precision // 2 + 1, **digits)
        if roll == 8:
            return self.define("fixed", size=rng.choice([0, 1, 4, 20]))
        if roll == 9:
            return self.define("enum", symbols=[f"S{i}" for i in range(rng.choice([1, 3, 100]))])
        if roll == 10:
            return rng.choice(list(self.named) or ["int"])
        if roll < 13:
            return {"type": "array", "items": self.any(depth - 1)}
        if roll == 13:
            return {"type": "map", "values": self.any(depth - 1)}
        return self.record(depth - 1)

    def text(self):
        length = self.rng.choice([0, 1, 5, 12, 13, 31, 32, 63, 64, 200])
        return "".join(self.rng.choices(self.rng.choice(["abc", "aé€😀"]), k=length))

    def value(self, schema):
        rng = self.rng
        if isinstance(schema, list):
            branch = rng.choice(schema)
            if isinstance(branch, dict) and branch["type"] == "record":
                return (branch["name"], self.value(branch))
            return self.value(branch)
        if isinstance(schema, str):
            schema = self.named.get(schema, {"type": schema})
        kind, logical = schema["type"], schema.get("logicalType", "")
        if logical == "decimal":
            digits = [rng.randrange(10) for _ in range(rng.randint(1, schema["precision"]))]
            return decimal.Decimal((rng.randrange(2) * any(digits), digits, -schema["scale"]))
        if logical == "uuid":
            return uuid.UUID(int=rng.getrandbits(128))
        if logical.startswith("time-"):
            return rng.randrange(86_400_000)
        if kind in ("int", "long"):
            bits = rng.randint(0, 31 if kind == "int" else 63)
            return rng.randrange(-(2**bits), 2**bits)
        return {
            "null": lambda: None,
            "boolean": lambda: rng.random() < 0.5,
            "float": lambda: rng.choice([rng.gauss(0, 1e6), float("nan"), -0.0]),
            "double": lambda: rng.choice([rng.gauss(0, 1e100), float("inf")]),
            "bytes": lambda: rng.randbytes(rng.choice([0, 3, 40, 70])),
            "string": self.text,
            "fixed": lambda: rng.randbytes(schema["size"]),
            "enum": lambda: rng.choice(schema["symbols"]),
            "array": lambda: [self.value(schema["items"]) for _ in range(rng.randrange(4))],
            "map": lambda: {
                self.text(): self.value(schema["values"]) for _ in range(rng.randrange(3))
            },
            "record": lambda: {it["name"]: self.value(it["type"]) for it in schema["fields"]},
        }[kind]()

    def evolve(self, schema):
        """A reader schema that promotes, renames, drops, adds and reorders."""
        rng = self.rng
        if isinstance(schema, list):
            branches = [it if isinstance(it, str) else self.evolve(it) for it in schema]
            return branches[::-1] if json.dumps(schema).count("space.") < 2 else branches
        if isinstance(schema, str):
            return PROMOTIONS.get(schema, schema) if rng.random() < 0.5 else schema
        if schema["type"] == "enum":
            return {
                **schema,
                "symbols": ["OTHER", *schema["symbols"][::-2]],
                "default": "OTHER",
            }
        if schema["type"] != "record":
            inner = {key: self.evolve(schema[key]) for key in ("items", "values") if key in schema}
            return {**schema, **inner}
        fields = []
        for field in schema["fields"]:
            # A field that defines a type stays, since a later one may use it.
            if '"name"' in json.dumps(field["type"]) or rng.random() < 0.7:
                renamed = {"name": field["name"] + "_new", "aliases": [field["name"]]}
                names = renamed if rng.random() < 0.3 else {"name": field["name"]}
                fields.append({**names, "type": self.evolve(field["type"])})
        kind, default = rng.choice(
            [
                ("long", 7),
                (["null", "int"], None),
                ({"type": "array", "items": "string"}, ["é", ""]),
            ]
        )
        fields.append({"name": "added", "type": kind, "default": default})
        rng.shuffle(fields)
        return {**schema, "fields": sorted(fields, key=order_of)}


def order_of(field):
    """Keeps the fields with named types in their order, after the others."""
    return field["name"] if "space." in json.dumps(field["type"]) else ""


def generate(directory, seed, count):
    for case in range(int(count)):
        generator = Generator(f"{seed} {case}")
        schema = generator.record(3)
        rows = [generator.value(schema) for _ in range(generator.rng.choice([0, 1, 30, 90]))]
        codec = ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"][case % 6]
        out = io.BytesIO()
        fastavro.writer(out, schema, rows, codec=codec, sync_interval=2000)
        for name in (f"{case}.avro", f"{case}-evolved.avro"):
            Path(directory, name).write_bytes(out.getvalue())
        Path(directory, f"{case}-evolved.avro.avsc").write_text(
            json.dumps(generator.evolve(schema))
        )


if __name__ == "__main__":
    if sys.argv[1] == "dump":
        dump(sys.argv[2:])
    elif sys.argv[1] == "fingerprint":
        form = fastavro.schema.to_parsing_canonical_form(json.loads(sys.argv[2]))
        print(fastavro.schema.fingerprint(form, "CRC-64-AVRO"))
    else:
        generate(*sys.argv[2:])

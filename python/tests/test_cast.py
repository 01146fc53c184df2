"""A cast is exact or fails. Python's own exact numbers and pyarrow are the oracles."""

import datetime as dt
import io
import json
import math
import os
import random
import uuid
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import convert, read

import tailrace

NOON = dt.datetime(2024, 2, 29, 12)
NOON_UTC = NOON.replace(tzinfo=dt.UTC)
ID = uuid.UUID("12345678-9abc-def0-1234-56789abcdef0")


def stream(table):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def cast(values, to, path="x"):
    table = read(stream(pa.table({"x": values})), cast={path: to})
    table.validate(full=True)
    return table["x"]


def one(value, type=None):
    return pa.array([None, value], type)


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        (one(127), "int8", one(127, pa.int8())),
        (one(2**60), "double", one(2.0**60)),
        (one(-0.0), "int", one(0)),
        (one(2.0**63), "uint64", one(2**63, pa.uint64())),
        (one(0.5), "float16", one(0.5, pa.float16())),
        (one(math.inf), "float32", one(math.inf, pa.float32())),
        (one(19.99), "decimal(10,2)", one(Decimal("19.99"), pa.decimal128(10, 2))),
        (one(0.1, pa.float32()), "decimal32(2, 1)", one(Decimal("0.1"), pa.decimal32(2, 1))),
        (one(2.0**60), "decimal(20)", one(Decimal(2**60), pa.decimal128(20, 0))),
        (one(Decimal("19.99")), "float64", one(19.99)),
        (one(Decimal("12.00")), "int16", one(12, pa.int16())),
        (one(Decimal("1.50")), "decimal(50,1)", one(Decimal("1.5"), pa.decimal256(50, 1))),
        (one(1), "BOOLEAN", one(True)),
        (one(True), "float64", one(1.0)),
        (one(" 007 "), "int64", one(7)),
        (one("1.50e2"), "uint8", one(150, pa.uint8())),
        (one("0.10000000000000001"), "double", one(0.1)),
        (one("-Infinity"), "double", one(-math.inf)),
        (one("0.1"), "float32", one(0.1, pa.float32())),
        (one("No"), "bool", one(False)),
        (one(0.1), "text", one("0.1")),
        (one(Decimal("1.50")), "large_string", one("1.50", pa.large_string())),
        (one("2024-02-29"), "date", one(NOON.date())),
        (one("2024-02-29 00:00:00"), "date64", one(NOON.date(), pa.date64())),
        (one("2024-02-29T12:00:00.000"), "timestamp[s]", one(NOON, pa.timestamp("s"))),
        (one("2024-02-29T13:00:00+01:00"), "timestamp[us, UTC]", one(NOON_UTC)),
        (one("12:00:00.5"), "time32[ms]", one(dt.time(12, 0, 0, 500000), pa.time32("ms"))),
        (one("-P1DT1.5S"), "duration", one(-dt.timedelta(1, 1.5))),
        (one(-dt.timedelta(seconds=1.5)), "string", one("-PT1.5S")),
        (one(NOON), "string", one("2024-02-29T12:00:00")),
        (one(NOON_UTC, pa.timestamp("s", "Asia/Tokyo")), "string", one("2024-02-29T12:00:00Z")),
        (one(NOON_UTC), "timestamp[s, Asia/Tokyo]", one(NOON_UTC, pa.timestamp("s", "Asia/Tokyo"))),
        (one(dt.datetime(1969, 12, 31)), "date", one(dt.date(1969, 12, 31))),
        (one(NOON.date()), "timestamp", one(dt.datetime(2024, 2, 29))),
        (one(1709208000), "timestamp[s, UTC]", one(NOON_UTC, pa.timestamp("s", "UTC"))),
        (one("1 year 2 days"), "interval", one(pa.MonthDayNano([12, 2, 0]))),
        (one(pa.MonthDayNano([1, 2, 3])), "text", one('{"months":1,"days":2,"nanoseconds":3}')),
        (one('{"months":1,"nanoseconds":3}'), "interval", one(pa.MonthDayNano([1, 0, 3]))),
        (one("é"), "binary", one("é".encode())),
        (one(b"ab", pa.binary(2)), "string_view", one("ab", pa.string_view())),
        (one("ab"), "fixed_size_binary[2]", one(b"ab", pa.binary(2))),
        (one(str(ID)), "uuid", one(ID.bytes, pa.uuid())),
        (one(ID.bytes, pa.uuid()), "string", one(str(ID))),
        (one(None), "int8", one(None, pa.int8())),
        (one("7").dictionary_encode(), "int64", one(7)),
        (one(7), "dictionary<int32, string>", one("7").dictionary_encode()),
        (one([1, None]), "list<string>", one(["1", None])),
        (one(["1"], pa.list_view(pa.string())), "list<int64>", one([1])),
        (one([1, 2]), "fixed_size_list<int8>[2]", one([1, 2], pa.list_(pa.int8(), 2))),
        (one({"a": 1, "b": 2}), "struct<b: text, a: double>", one({"b": "2", "a": 1.0})),
        (
            one([("1", 2)], pa.map_(pa.string(), pa.int64())),
            "map<int8, text>",
            one([(1, "2")], pa.map_(pa.int8(), pa.string())),
        ),
    ],
)
def test_exact_casts_by_name_and_by_type(values, name, expected):
    assert cast(values, name) == pa.chunked_array([expected])
    assert cast(values, expected.type) == pa.chunked_array([expected])


@pytest.mark.parametrize(
    ("values", "to", "shown"),
    [
        (one(128), "int8", "128"),
        (one(-1), "uint64", "-1"),
        (one(2**53 + 1), "float64", "9007199254740993"),
        (one(2**63 - 1), "float64", "9223372036854775807"),
        (one(2**24 + 1), "float32", "16777217"),
        (one(1.5), "int64", "1.5"),
        (one(math.nan), "int64", "NaN"),
        (one(2.0**63), "int64", "9.22"),
        (one(0.1), "float32", "0.1"),
        (one(1e300), "float32", "1e"),
        (one(0.125), "decimal(10,2)", "0.125"),
        (one(Decimal("1.25")), "decimal(10,1)", "1.25"),
        (one(Decimal("1.25")), "int64", "1.25"),
        (one(100), "decimal(4,2)", "100"),
        (one(Decimal("0.12345678901234567891")), "double", "0.12345678901234567891"),
        (one(2), "bool", "2"),
        (one(""), "int64", "`"),
        (one("1.5"), "int64", "1.5"),
        (one("1.005"), "decimal(10,2)", "1.005"),
        (one("1152921504606847000"), "double", "1152921504606847000"),
        (one("1e999"), "double", "1e999"),
        (one("1e-999"), "double", "1e-999"),
        (one("1e2000000000"), "decimal(10,2)", "1e2"),
        (one("0.123456789"), "float32", "0.123456789"),
        (one("tr"), "bool", "tr"),
        (one("2024-02-30"), "date", "2024-02-30"),
        (one("2024-02-29 12:00:00"), "date", "2024-02-29 12"),
        (one("2024-02-29T12:00:00.0000001"), "timestamp[us]", "2024"),
        (one("2024-02-29T12:00:00.0000000001"), "timestamp[ns]", "2024"),
        (one("2016-12-31T23:59:60"), "timestamp", "2016"),
        (one("2024-02-29T12:00:00Z"), "timestamp", "2024.*has a UTC offset"),
        (one("2024-02-29T12:00:00"), "timestamp[us, UTC]", "2024.*has no UTC offset"),
        (one("12:00:00.5"), "time32[s]", "12:00:00.5"),
        (one("P1M"), "duration", "P1M"),
        (one("1.5 months"), "interval", "1.5 months"),
        (one("1 month"), "interval[day_time]", "1 month"),
        (one(NOON), "date", "2024-02-29T12:00:00"),
        (one(-1, pa.timestamp("ms")), "timestamp[s]", "1969-12-31T23:59:59.999"),
        (one(dt.datetime(9999, 1, 1)), "timestamp[ns]", "9999"),
        (one(2**63 - 1, pa.timestamp("s", "UTC")), "string", "9223372036854775807"),
        (one(2**63 - 1, pa.duration("s")), "string", "9223372036854775807"),
        (one(86400), "time32[s]", "86400"),
        (one(b"\xff"), "string", "ff.*not UTF-8"),
        (one("abc"), "fixed_size_binary[2]", "abc"),
        (one(1), "null", "1"),
        (one([1, 300]), "list<int8>", "300"),
    ],
)
def test_a_value_that_would_change_is_named_with_its_place(values, to, shown):
    with pytest.raises(tailrace.DataError, match=f"column `x`, row 2: `{shown}") as raised:
        cast(values, to)
    assert (raised.value.column, raised.value.row) == ("x", 2)


@pytest.mark.parametrize(
    ("values", "to", "message"),
    [
        (one(NOON), "timestamp[us, UTC]", "only one of them has a time zone"),
        (one(NOON_UTC), "date", "only one of them has a time zone"),
        (one(NOON), "time", r"timestamp\[us\] cannot be cast to time64\[us\]"),
        (one(20240229), "date", "int64 cannot be cast to date32"),
        (one(1), "binary", "int64 cannot be cast to binary"),
        (one([1]), "int64", "list<int64> cannot be cast to int64"),
        (one({"a": 1, "b": 2}), "struct<a: int8>", "would lose `b`"),
        (one("{"), pa.json_(), "extension type `arrow.json`"),
        (one(1), "itn64", "did you mean `int64`"),
        (one(1), "decimal", "precision and a scale"),
        (one(1), "timestamp[us, Mars]", "not a time zone"),
    ],
)
def test_what_the_types_rule_out_fails_on_opening(values, to, message):
    with pytest.raises(tailrace.Error, match=message):
        tailrace.read(stream(pa.table({"x": values})), cast={"x": to})


def holds(type, number):
    """Whether `type`, an integer or decimal, holds `number`, by exact arithmetic."""
    if pa.types.is_decimal(type):
        unscaled = number * Fraction(10) ** type.scale
        return unscaled.denominator == 1 and abs(unscaled) < 10**type.precision
    least = -(2 ** (type.bit_width - 1)) if pa.types.is_signed_integer(type) else 0
    return number.denominator == 1 and least <= number < least + 2**type.bit_width


def test_numbers_pass_exactly_when_the_new_type_holds_them():
    chance = random.Random(1)
    types = [pa.int8(), pa.uint16(), pa.int64(), pa.uint64(), pa.decimal32(5, 2)]
    types += [pa.decimal64(18, 0), pa.decimal128(38, 10), pa.decimal256(60, 30)]
    outcomes = []
    for _ in range(1500):
        digits = chance.randint(-(bound := 10 ** chance.randint(0, 22)), bound)
        number = Decimal(f"{digits}e{chance.choice([0, 0, 2, -1, -2, -11])}")
        to = chance.choice(types)
        source = chance.choice([one(str(number)), one(number, pa.decimal256(60, 12))])
        outcomes.append(holds(to, Fraction(number)))
        if outcomes[-1]:
            assert cast(source, to).to_pylist() == [None, number]
        else:
            with pytest.raises(tailrace.DataError):
                cast(source, to)
    assert 300 < sum(outcomes) < 1200


@pytest.mark.parametrize("type", [pa.float64(), pa.float32(), pa.float16()])
def test_every_float_comes_back_from_its_text(type):
    bits = pa.py_buffer(random.Random(2).randbytes(5000 * type.byte_width))
    floats = pa.Array.from_buffers(type, 5000, [None, bits])
    back = cast(cast(floats, "string"), type)
    assert list(map(repr, back.to_pylist())) == list(map(repr, floats.to_pylist()))


@pytest.mark.parametrize("format", ["parquet", "avro", "ipc-file", "ipc-stream"])
def test_the_row_is_that_of_its_file_and_the_rows_before_it_are_given(format):
    for name, bad in [("a", -1), ("b", 70_001)]:
        values = [2**40 if row == bad else row for row in range(100_000)]
        tailrace.write(pa.table({"n": values}).to_batches(9000), name, format)
    rows = 0
    with pytest.raises(tailrace.DataError, match=f"^b, column `n`, row 70002: `{2**40}`"):
        for batch in tailrace.read(["a", "b"], cast={"n": "int32"}, batch_rows=5000):
            rows += pa.record_batch(batch).num_rows
    assert rows == 170_001
    assert read("b", cast={"n": "int32"}, limit=70_001).num_rows == 70_001


def test_fields_are_cast_by_path_and_a_dotted_name_wins():
    table = pa.table({"a": [{"b": 1, "c": [{"d": 2}]}], "a.b": [3]})
    casts = {"a.b": "string", "a.c.d": "string"}
    assert read(stream(table), cast=casts).to_pylist() == [
        {"a": {"b": 1, "c": [{"d": "2"}]}, "a.b": "3"}
    ]
    chosen = read(stream(table), cast={"a.c.d": "string"}, columns=["a.c"])
    assert chosen.to_pylist() == [{"a": {"c": [{"d": "2"}]}}]
    with pytest.raises(tailrace.DataError, match=r"column `x\.a`, row 3: `300`"):
        cast([[{"a": 1}, {"a": 2}], None, [{"a": 3}, {"a": 300}]], "int8", "x.a")


def test_values_that_no_row_shows_need_not_fit():
    texts, hidden = pa.array(["1", "junk"]), pa.array([False, True])
    member = pa.field("a", pa.string(), nullable=False)
    structs = pa.StructArray.from_arrays([texts], fields=[member], mask=hidden)
    assert cast(structs, "int8", "x.a").to_pylist() == [{"a": 1}, None]
    for lists in [
        pa.ListArray.from_arrays([0, 1, 2], texts, mask=hidden),
        pa.ListViewArray.from_arrays([0, 1], [1, 1], texts, mask=hidden),
        pa.FixedSizeListArray.from_arrays(texts, 1, mask=hidden),
    ]:
        assert cast(lists, "list<int8>").to_pylist() == [[1], None]
    assert cast(pa.DictionaryArray.from_arrays([0, 0], texts), "int8").to_pylist() == [1, 1]


def test_a_batch_is_cut_where_a_dictionary_runs_out_of_keys():
    assert cast(range(1000), "dictionary<int8, int64>").to_pylist() == list(range(1000))


def test_a_cast_must_name_a_column_that_is_read(parquet):
    with pytest.raises(tailrace.UsageError, match="no column `scor`; did you mean `score`"):
        tailrace.read(parquet, cast={"scor": "string"})
    with pytest.raises(tailrace.UsageError, match="among those chosen, there is no column `id`"):
        tailrace.read([parquet, parquet], columns=["name"], cast={"id": "string"})
    users = stream(pa.table({"user": [{"id": 1, "age": 2}]}))
    with pytest.raises(tailrace.UsageError, match=r"only `user\.id` is chosen"):
        tailrace.read(users, columns=["user.id"], cast={"user": "struct<id: int8, age: int8>"})
    with pytest.raises(TypeError, match="keyword `cast`: expected a type's name"):
        tailrace.read(parquet, cast={"id": int})


def test_a_cast_settles_drift_also_in_splits_and_partitions():
    for day, columns in enumerate([{"id": [1]}, {"id": ["2"]}, {"id": [3.0], "new": [4]}]):
        os.makedirs(f"lake/day={day}")
        pq.write_table(pa.table(columns), f"lake/day={day}/part.parquet")
    with pytest.raises(tailrace.SchemaError):
        tailrace.read("lake", unify=True)
    options = {"unify": True, "cast": {"id": "int32", "new": "string", "day": "int8"}}
    expected = pa.table(
        {
            "id": pa.array([1, 2, 3], pa.int32()),
            "new": [None, None, "4"],
            "day": pa.array([0, 1, 2], pa.int8()),
        }
    )
    assert read("lake", **options) == expected
    splits = tailrace.splits("lake", 1, **options)
    assert len(splits) == 3
    assert pa.concat_tables(read(split, **options) for split in splits) == expected
    assert read("lake/day=[01]", cast={"id": "string"})["id"].to_pylist() == ["1", "2"]


def test_a_scale_in_the_metadata_is_applied_and_then_dropped():
    notes = {"scale": "2", "logicalType": "FIXED", "comment": "net", "PARQUET:field_id": "7"}
    table = pa.table([[1999]], pa.schema([pa.field("x", pa.int64(), False, notes)]))
    found = read(stream(table), cast={"x": "double"})
    assert found["x"].to_pylist() == [19.99]
    kept = {"comment": "net", "PARQUET:field_id": "7"}
    assert found.field("x").equals(pa.field("x", pa.float64(), False, kept), check_metadata=True)


def test_pandas_does_not_restore_the_old_types():
    frame = pd.DataFrame(
        {
            "at": pd.to_datetime([NOON_UTC]).tz_convert("Asia/Tokyo"),
            "count": pd.array([1], "Int64"),
            "level": pd.Categorical(["7"]),
        }
    )
    frame.set_index("level").to_parquet("in.parquet")
    casts = {"at": "timestamp[ms, UTC]", "count": "string", "level": "int8"}
    found = pd.read_parquet(convert("in.parquet", cast=casts))
    assert str(found["at"].dt.tz) == "UTC"
    assert found["count"].to_dict() == {7: "1"}


def test_spark_and_geoparquet_metadata_follow_the_cast():
    spark_key = "org.apache.spark.sql.parquet.row.metadata"
    fields = [
        {"name": name, "type": type, "nullable": True, "metadata": {}}
        for name, type in [("text", "string"), ("place", "binary")]
    ]
    metadata = {
        spark_key: json.dumps({"type": "struct", "fields": fields}),
        "geo": json.dumps({"primary_column": "place", "columns": {"place": {"encoding": "WKB"}}}),
    }
    table = pa.table({"text": ["a"], "place": [b"b"]}, metadata=metadata)
    found = tailrace.read(stream(table), cast={"text": "binary", "place": "string"}).schema.metadata
    assert found.keys() == {spark_key}
    assert [it["type"] for it in json.loads(found[spark_key])["fields"]] == ["binary", "string"]

"""What only Avro or only Arrow can say survives the way through the other."""

import datetime
import json
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import convert, read

import tailrace

EMPTY = {"type": "record", "name": "Empty", "fields": []}
POINT = {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "int"}]}
COLOUR = {"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}


def put(path, fields, rows, **options):
    with open(path, "wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, rows, **options)


def put_column(path, kind, values, **options):
    put(path, [{"name": "c", "type": kind}], [{"c": it} for it in values], **options)


def get(path):
    with open(path, "rb") as file:
        reader = fastavro.reader(file)
        return json.loads(reader.metadata["avro.schema"])["fields"], list(reader)


@pytest.mark.parametrize(
    ("kind", "values", "in_parquet"),
    [
        (["long"], [5], [5]),
        ([POINT], [{"x": 1}], [{"x": 1}]),
        (["int", "null", "long"], [5, None, 2**40], [5, None, 2**40]),
        (["double", "float"], [0.1], [0.1]),
        (
            ["string", "null", POINT],
            ["a", None, {"x": 1}],
            [{"member0": "a", "member1": None}, None, {"member0": None, "member1": {"x": 1}}],
        ),
        (
            {"type": "array", "items": [COLOUR, "long"]},
            [["BLUE", 1]],
            [[{"member0": "BLUE", "member1": None}, {"member0": None, "member1": 1}]],
        ),
        (["null", EMPTY], [{}, None], [{"_empty": None}, None]),
        ({"type": "array", "items": EMPTY}, [[{}, {}]], [[{"_empty": None}] * 2]),
        (
            {"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": False},
            [1],
            [datetime.datetime(1970, 1, 1, microsecond=1)],
        ),
    ],
)
def test_a_type_goes_to_parquet_and_comes_back_as_it_was(kind, values, in_parquet):
    put_column("in.avro", kind, values)
    assert pq.read_table(convert("in.avro", "middle.parquet"))["c"].to_pylist() == in_parquet
    assert get(convert("middle.parquet", "back.avro")) == get("in.avro")


def test_a_struct_with_two_members_set_is_no_union():
    put_column("in.avro", ["string", "long"], ["a"])
    schema = pa.schema(tailrace.read(convert("in.avro", "middle.parquet")))
    with pytest.raises(tailrace.DataError, match="several members"):
        tailrace.write(pa.table([[{"member0": "a", "member1": 1}]], schema=schema), "out.avro")


def test_a_decimal_too_wide_for_arrow_is_a_number_or_an_error():
    def value(unscaled, **digits):
        kind = {"type": "bytes", "logicalType": "decimal", **digits}
        put_column("in.avro", kind, [unscaled.to_bytes(40, "big", signed=True)])
        return read("in.avro")["c"].to_pylist()

    assert value(-15 * 10**37, precision=77, scale=38) == [Decimal("-1.5")]
    for unscaled, digits in [(10**76, {"precision": 77}), (1, {"precision": 300, "scale": 200})]:
        with pytest.raises(tailrace.Error, match="column `c`"):
            value(unscaled, **digits)


def test_a_julian_date_is_rebased():
    kind = {"type": "array", "items": {"type": "int", "logicalType": "date"}}
    put_column("in.avro", kind, [[-719_164]], metadata={"org.apache.spark.version": "2.4.8"})
    assert get(convert("in.avro", "out.avro"))[1] == [{"c": [datetime.date(1, 1, 1)]}]


def test_arrows_own_types_and_metadata_come_back():
    unit = {"unit": "m", "name": "collides with Avro's"}
    tensor = pa.fixed_shape_tensor(pa.uint8(), [1, 2])
    columns = [
        (pa.field("zoned", pa.timestamp("us", "Asia/Tokyo"), metadata=unit), 1),
        (pa.field("day", pa.date64()), 86_400_000),
        (pa.field("flag", pa.bool8()), 1),
        (pa.field("text", pa.json_(pa.large_string())), "{}"),
        (pa.field("tensor", tensor), [1, 2]),
        (pa.field("inner", pa.list_(pa.field("item", pa.bool8(), metadata=unit))), [1]),
        (pa.field("numbered", pa.map_(pa.int32(), pa.timestamp("ms", "UTC"))), [(1, 2)]),
    ]
    flags = pa.ListArray.from_arrays([0, 1], pa.array([1], pa.bool8()), columns[5][0].type)
    arrays = [flags if it.name == "inner" else [value] for it, value in columns]
    table = pa.table(arrays, schema=pa.schema(it for it, _ in columns))
    tailrace.write(table, "out.avro")
    assert len(get("out.avro")[1]) == 1
    back = pa.table(tailrace.read("out.avro"))
    assert back.equals(table)
    assert back.field("zoned").metadata == table.field("zoned").metadata
    assert back.field("inner").type.value_field.metadata[b"unit"] == b"m"


def test_unify_applies_defaults_and_joins_symbols():
    old = [{"name": "colour", "type": {**COLOUR, "symbols": ["BLUE"]}}]
    new = [{"name": "colour", "type": COLOUR}, {"name": "count", "type": "int", "default": 7}]
    put("old.avro", old, [{"colour": "BLUE"}])
    put("new.avro", new, [{"colour": "RED", "count": 1}])
    assert get(convert(["old.avro", "new.avro"], "out.avro", unify=True)) == (
        new,
        [{"colour": "BLUE", "count": 7}, {"colour": "RED", "count": 1}],
    )


def test_deflate_is_called_so(program):
    put_column("in.avro", "int", [1], codec="deflate")
    assert tailrace.inspect("in.avro")[0].columns[0].codecs == ["deflate"]
    assert "deflate" in program("info", "in.avro")


def test_unions_in_parquet_merge_only_if_their_branches_agree():
    other = {**POINT, "name": "Other"}
    for name, kind in [("a", [POINT, other]), ("b", [other, POINT])]:
        put_column("in.avro", kind, [{"x": 1}])
        convert("in.avro", f"{name}.parquet")
    for unify in (False, True):
        with pytest.raises(tailrace.SchemaError, match="branches"):
            read(["a.parquet", "b.parquet"], unify=unify)


@pytest.mark.parametrize("middle", ["avro", "parquet"])
@pytest.mark.parametrize("default", [{}, {"default": 3}])
def test_a_union_may_be_added_and_its_enum_gain_a_symbol(middle, default):
    key = {"name": "k", "type": "int"}
    put("0.avro", [key], [{"k": 0}])
    for number, symbols in [(1, ["BLUE"]), (2, ["RED", "BLUE"])]:
        union = {"name": "u", "type": ["int", {**COLOUR, "symbols": symbols}], **default}
        put(f"{number}.avro", [key, union], [{"k": number, "u": symbols[0]}])
    files = [convert(f"{number}.avro", f"middle{number}.{middle}") for number in range(3)]
    _, rows = get(convert(files, "out.avro", unify=True))
    assert [row["u"] for row in rows] == [default.get("default"), "BLUE", "RED"]

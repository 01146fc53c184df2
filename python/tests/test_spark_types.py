"""Types and paths to and from Spark's, which need no Java."""

import datetime
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tailrace

pytest.importorskip("pyspark")

from pyspark.sql import types as sql  # noqa: E402
from pyspark.sql.pandas.types import to_arrow_schema  # noqa: E402

from tailrace.spark._options import Options  # noqa: E402
from tailrace.spark._types import file_schema, spark_schema  # noqa: E402
from tailrace.spark._values import convert_batch  # noqa: E402
from tailrace.spark._write import PreparingWriter  # noqa: E402

MOMENT = datetime.datetime(2024, 2, 29, 1, 2, 3)
BIG = 2**64 - 1
LISTS = [[1], [BIG, None], None, []]


def column(values, arrow_type):
    return pa.array(values, arrow_type)


CASES = [
    (column([0, 255, None], pa.uint8()), "smallint"),
    (column([0, 2**16 - 1], pa.uint16()), "int"),
    (column([0, 2**32 - 1], pa.uint32()), "bigint"),
    (column([0, BIG], pa.uint64()), "decimal(20,0)"),
    (column([0.0, 1.5], pa.float16()), "float"),
    (column(["a", None, "a string too long to be inline"], pa.string_view()), "string"),
    (column([b"ab", b"cd"], pa.binary(2)), "binary"),
    (column([None, Decimal("1.25")], pa.decimal32(5, 2)), "decimal(5,2)"),
    (column([None, Decimal("1.25")], pa.decimal256(38, 2)), "decimal(38,2)"),
    (column([None, Decimal("1200")], pa.decimal128(2, -2)), "decimal(4,0)"),
    (column([None, MOMENT.date()], pa.date64()), "date"),
    (column([None, MOMENT], pa.timestamp("ns")), "timestamp_ntz"),
    (column([None, MOMENT], pa.timestamp("s", "+05:30")), "timestamp"),
    (column([None, MOMENT.time()], pa.time32("s")), "time(6)"),
    (column([None, 5], pa.duration("s")), "interval day to second"),
    (column(["x", "b", None, "a", "b"], pa.string_view()).dictionary_encode(), "string"),
    (pc.run_end_encode(column([1, 2, 2, None, None, 3], pa.uint8())), "smallint"),
    (column(LISTS, pa.large_list(pa.uint64())), "array<decimal(20,0)>"),
    (column(LISTS, pa.list_view(pa.uint64())), "array<decimal(20,0)>"),
    (column([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)), "array<tinyint>"),
    (
        column([[("a", 1)], None, [("b", 255), ("c", None)]], pa.map_(pa.string(), pa.uint8())),
        "map<string,smallint>",
    ),
    (
        column([{"a": 1}, None, {"a": 2}], pa.struct([pa.field("a", pa.uint8(), nullable=False)])),
        "struct<a:smallint>",
    ),
]


def converted(array):
    batch = pa.record_batch({"x": array})
    schema = to_arrow_schema(spark_schema(batch.schema), timezone="UTC")
    result = convert_batch(batch, schema)
    result.validate(full=True)
    assert result.schema == schema
    return result["x"].to_pylist()


@pytest.mark.parametrize(("array", "expected"), CASES, ids=[str(array.type) for array, _ in CASES])
def test_values_survive(array, expected):
    assert spark_schema(pa.schema({"x": array.type}))["x"].dataType.simpleString() == expected
    for part in (array, array[1:], array[:0]):
        assert converted(part) == part.to_pylist()


def test_a_union_gives_a_struct_with_one_member_set():
    codes, offsets = pa.array([1, 0, 2, 1], pa.int8()), pa.array([0, 0, 0, 1], pa.int32())
    children = [pa.nulls(1), pa.array([1, 2]), pa.array(["a"])]
    assert converted(pa.UnionArray.from_dense(codes, offsets, children)[1:]) == [
        None,
        {"member0": None, "member1": "a"},
        {"member0": 2, "member1": None},
    ]


def test_an_extension_type_gives_its_storage():
    value = uuid.UUID(int=5)
    assert converted(pa.array([value.bytes], pa.uuid())) == [value.bytes]


@pytest.mark.parametrize(
    "arrow_type",
    [
        pa.decimal256(39, 0),
        pa.month_day_nano_interval(),
    ],
)
def test_a_type_that_spark_lacks_is_refused_by_name(arrow_type):
    with pytest.raises(tailrace.UnsupportedError, match="column `outer.inner`"):
        spark_schema(pa.schema({"outer": pa.list_(pa.struct({"inner": arrow_type}))}))


@pytest.mark.parametrize(
    "array", [column([1], pa.timestamp("ns")), column([2**62], pa.timestamp("s"))], ids=["ns", "s"]
)
def test_a_value_that_would_change_is_refused_by_name_unless_it_is_hidden(array):
    with pytest.raises(tailrace.DataError, match="column `x`"):
        converted(array)
    null = pa.array([True])
    assert converted(pa.ListArray.from_arrays([0, 1], array, mask=null)) == [None]
    assert converted(pa.StructArray.from_arrays([array], ["a"], mask=null)) == [None]
    assert converted(pa.DictionaryArray.from_arrays(column([None], pa.int8()), array)) == [None]


def test_a_type_that_pyspark_cannot_write_is_refused_by_name():
    schema = sql.StructType().add("ages", sql.ArrayType(sql.YearMonthIntervalType()))
    with pytest.raises(tailrace.UnsupportedError, match="column `ages`"):
        file_schema(schema)


def test_hadoops_paths_are_not_taken_for_relative_ones():
    for path in ("file:/data/a%20b", "file:///data/a b", "/data/a b"):
        assert Options({"path": path}).locations == ["/data/a b"]
    with pytest.raises(tailrace.UsageError, match="Hadoop"):
        Options({"path": "dbfs:/data"})


@pytest.mark.parametrize(
    ("exact", "rounded", "target"),
    [
        (0.5, 0.1, pa.float32()),
        (float("inf"), 1e300, pa.float32()),
        (1.25, 1.255, pa.decimal128(5, 2)),
        (Decimal("0.5"), Decimal("0.1234567890123"), pa.float32()),
        (1, 5, pa.bool_()),
        (datetime.datetime(2024, 2, 29), MOMENT, pa.date32()),
    ],
)
def test_a_given_schema_never_rounds(exact, rounded, target):
    schema = pa.schema({"x": target})
    kept = convert_batch(pa.record_batch({"x": [exact, None]}), schema)["x"]
    assert kept.cast(pa.array([exact]).type).to_pylist() == [exact, None]
    with pytest.raises(tailrace.DataError, match="column `x`"):
        convert_batch(pa.record_batch({"x": [rounded]}), schema)


def test_prices_pass_between_floats_and_decimals():
    decimals = pa.array([Decimal(cents) / 100 for cents in range(1000)], pa.decimal128(38, 18))
    floats = pa.array([cents / 100 for cents in range(1000)])
    for given, wanted in [(decimals, floats), (floats, decimals)]:
        assert (
            convert_batch(pa.record_batch({"x": given}), pa.schema({"x": wanted.type}))["x"]
            == wanted
        )


def test_nan_fits_a_narrower_float():
    batch = convert_batch(pa.record_batch({"x": [float("nan")]}), pa.schema({"x": pa.float32()}))
    assert pc.is_nan(batch["x"]).to_pylist() == [True]


@pytest.mark.parametrize("key", ["file-prefix", "parquet.metadata:mykey"])
def test_an_option_that_would_not_do_as_it_says_is_refused(key):
    with pytest.raises(tailrace.UsageError, match=key):
        PreparingWriter(Options({"path": "out", key: "a"}), sql.StructType(), overwrite=True)

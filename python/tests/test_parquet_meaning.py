"""What Parquet's annotations and other writers' habits mean, and what becomes of that."""

import base64
import datetime
import json
import pickle
import struct
import uuid
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import convert, edit_footer, footer, read, write_bare

import tailrace

SPARK = {"org.apache.spark.version": "3.5.1"}
MICROS = 1_709_642_096_789_012


def write_int96(path, ticks, unit, pairs=None):
    table = pa.table({"at": pa.array(ticks, pa.timestamp(unit))})
    write_bare(path, table, pairs, use_deprecated_int96_timestamps=True)


@pytest.mark.parametrize("middle", ["parquet", "avro", "arrow"])
@pytest.mark.parametrize("compatible", ["true", "false"])
def test_hives_int96_stays_int96_with_its_nanoseconds(middle, compatible):
    ticks = [MICROS * 1000 + 7, -1, None]
    write_int96("in.parquet", ticks, "ns")
    reader = tailrace.read(convert("in.parquet", f"middle.{middle}"))
    tailrace.write(reader, "out.parquet", options={"parquet.compatible": compatible})
    assert pq.ParquetFile("out.parquet").schema.column(0).physical_type == "INT96"
    assert pq.read_table("out.parquet")["at"].cast("int64").to_pylist() == ticks


def test_int96_and_int64_files_of_one_table_unify():
    write_int96("spark.parquet", [MICROS], "us", SPARK)
    write_int96("hive.parquet", [MICROS * 1000], "ns")
    write_bare("new.parquet", pa.table({"at": pa.array([MICROS], pa.timestamp("us", "UTC"))}))
    assert read(["spark.parquet", "new.parquet"])["at"].cast("int64").to_pylist() == [MICROS] * 2
    found = read(["hive.parquet", "new.parquet", "spark.parquet"], unify=True)["at"]
    assert found.type == pa.timestamp("ns", "UTC")
    assert found.cast("int64").to_pylist() == [MICROS * 1000] * 3


def test_nanoseconds_under_sparks_marks_are_never_rounded_unasked():
    write_int96("in.parquet", [1001], "ns", SPARK)
    with pytest.raises(tailrace.Error, match=r"parquet\.int96-unit"):
        read("in.parquet")
    found = read("in.parquet", options={"parquet.int96-unit": "ns"})
    assert found["at"].cast("int64").to_pylist() == [1001]


@pytest.mark.parametrize(
    "marks",
    [
        {"org.apache.spark.version": "2.4.8"},
        {**SPARK, "org.apache.spark.legacyDateTime": ""},
        {"writer.date.proleptic": "false"},
    ],
)
@pytest.mark.parametrize("middle", ["parquet", "avro"])
def test_a_julian_date_is_rebased_once(marks, middle):
    write_bare("in.parquet", pa.table({"day": pa.array([-719_164, 0], pa.date32())}), marks)
    expected = [datetime.date(1, 1, 1), datetime.date(1970, 1, 1)]
    assert read(convert("in.parquet", f"middle.{middle}"))["day"].to_pylist() == expected
    assert tailrace.inspect("in.parquet")[0].columns[0].min == "0001-01-01"


def test_an_old_timestamp_needs_its_writers_zone():
    # Spark 2 in Tokyo wrote 1500-03-01 00:00 as this.
    write_int96(
        "in.parquet", [-14_825_840_400_000_000], "us", {"org.apache.spark.version": "2.4.8"}
    )
    with pytest.raises(tailrace.Error, match="writer-time-zone"):
        read("in.parquet")
    (found,) = read("in.parquet", options={"writer-time-zone": "+09:00"})["at"].to_pylist()
    assert found == datetime.datetime.fromisoformat("1500-03-01T00:00+09:00")


@pytest.mark.parametrize("middle", ["parquet", "avro", "arrows"])
@pytest.mark.parametrize(
    ("values", "element"),
    [
        (["RED"], b"\x25\x08\x4c\x4c\0\0"),  # ENUM
        ([b"\5\0\0\0\0"], b"\x25\x28\x4c\xdc\0\0"),  # BSON
        ([b"x"], b"\x6c\x0c\x22\x18\x09EPSG:3857\0\0"),  # GEOMETRY
        ([b"x"], b"\x6c\x0c\x24\x18\x06srid:5\x15\x08\0\0"),  # GEOGRAPHY
        ([b"x"], b"\x6c\x0c\x7e\x15\x0e\x18\x02hi\0\0"),  # a type from the future
    ],
)
def test_an_annotation_comes_back_byte_for_byte(values, element, middle):
    write_bare("in.parquet", pa.table({"e": pa.array(values).cast(pa.binary())}))
    edit_footer("in.parquet", b"\x18\x01e\0", b"\x18\x01e" + element + b"\0")
    assert read("in.parquet")["e"].to_pylist() == values
    assert b"\x18\x01e" + element in footer(convert(convert("in.parquet", f"middle.{middle}")))


def test_a_value_that_points_into_its_file_is_not_copied():
    write_bare("in.parquet", pa.table({"n": [1], "f": [{"offset": 4, "size": 7}]}))
    edit_footer("in.parquet", b"\x18\x01f\x15\x04\0", b"\x18\x01f\x15\x04\x5c\x0c\x26\0\0\0")
    with pytest.raises(tailrace.UnsupportedError, match="FILE"):
        convert("in.parquet")
    assert read(convert("in.parquet", columns=["n"])).num_rows == 1


def geometries(values, **details):
    metadata = {
        "ARROW:extension:name": "geoarrow.wkb",
        "ARROW:extension:metadata": json.dumps(details),
    }
    schema = pa.schema([pa.field("shape", pa.binary(), metadata=metadata)])
    tailrace.write(pa.table([values], schema=schema), "out.parquet")
    return pq.read_metadata("out.parquet").row_group(0).column(0).geo_statistics


def test_a_bounding_box_holds_the_bulge_of_a_geodesic_and_nothing_of_bad_bytes():
    line = struct.pack(">BII4d", 0, 2, 2, -45.0, 45.0, 45.0, 45.0)
    assert geometries([line, None], crs="OGC:CRS84").ymax == 45
    assert 54.7 < geometries([line], crs="OGC:CRS84", edges="spherical").ymax < 60
    assert geometries([line, line[:-1]], crs="OGC:CRS84") is None


def test_the_compatible_setting_gives_hive_text_and_bytes():
    table = pa.table(
        {
            "id": pa.array([uuid.UUID(int=7).bytes], pa.uuid()),
            "price": pa.array([Decimal("-1.25")], pa.decimal32(5, 2)),
        }
    )
    tailrace.write(table, "out.parquet", options={"parquet.compatible": "true"})
    stored = [it.physical_type for it in pq.ParquetFile("out.parquet").schema]
    assert stored == ["BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"]
    assert duckdb.sql("from 'out.parquet'").fetchall() == [
        (str(uuid.UUID(int=7)), Decimal("-1.25"))
    ]


@pytest.mark.parametrize("as_integer", [False, True])
@pytest.mark.parametrize("digits", [3, 12, 25])
def test_a_decimal_past_its_precision_is_an_error(as_integer, digits):
    wide = pa.array([Decimal(-(10**digits))], pa.decimal128(digits + 1, 0))
    table = pa.table({"n": wide.view(pa.decimal128(digits, 0))})
    write_bare("in.parquet", table, store_decimal_as_integer=as_integer)
    with pytest.raises(tailrace.DataError, match="more digits"):
        read("in.parquet")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\x18\x05value", b"\x15\x0e"),  # a number for a key's value
        (b"\x15\x04\x25\x00\x18\x01n", b"\x15\x04\x38\x01n"),  # no repetition_type
    ],
)
def test_a_footer_is_read_as_thrift_reads_it(old, new):
    table = pa.table([[1, 2]], schema=pa.schema([pa.field("n", pa.int64(), False)]))
    write_bare("in.parquet", table, {"key": "value"})
    edit_footer("in.parquet", old, new)
    assert read("in.parquet").equals(table)


@pytest.mark.parametrize("hint", ["not base64!", base64.b64encode(b"\xff" * 40).decode(), ""])
def test_a_stored_schema_that_cannot_be_read_is_passed_over(hint):
    write_bare("in.parquet", pa.table({"n": [1]}), {"ARROW:schema": hint})
    assert read("in.parquet").to_pylist() == [{"n": 1}]


def test_parquet_avros_list_of_maps_is_one():
    item = pa.field("element", pa.map_(pa.string(), pa.int32()), False)
    table = pa.table({"tags": pa.array([[[("a", 1)], []], [], None], pa.list_(item))})
    write_bare("in.parquet", table)
    edit_footer("in.parquet", b"\x19\x7c\x35\x00", b"\x19\x6c\x35\x00")
    edit_footer("in.parquet", b"\x04list\x15\x02\x00\x35\x00\x18\x07element", b"\x05array")
    assert read("in.parquet").to_pylist() == table.to_pylist()


def test_text_that_is_not_utf8_can_be_read_as_bytes():
    pq.write_table(
        pa.table({"town": pa.array([b"K\xf6ln"]).view(pa.string()), "s": ["a"]}), "in.parquet"
    )
    with pytest.raises(tailrace.Error, match=r"parquet\.text-as-binary=true"):
        read("in.parquet")
    found = read("in.parquet", options={"parquet.text-as-binary:town": "true"})
    assert found.to_pylist() == [{"town": b"K\xf6ln", "s": "a"}]


@pytest.mark.parametrize("middle", ["parquet", "avro", "arrow", "arrows"])
def test_metadata_that_is_not_utf8_survives(middle):
    pairs = {b"digest": b"\x80\x04\xff"}
    schema = pa.schema([pa.field("at", pa.timestamp("us", "Asia/Tokyo"), metadata=pairs)], pairs)
    pq.write_table(pa.table([[1]], schema=schema), "in.parquet")
    convert("in.parquet", f"middle.{middle}")
    for found in (
        pq.read_schema(convert(f"middle.{middle}")),
        pa.ipc.open_file(convert(f"middle.{middle}", "out.arrow")).schema,
    ):
        assert found.field("at").equals(schema.field("at"), check_metadata=True)
        assert found.metadata[b"digest"] == pairs[b"digest"]


def test_an_inputs_order_is_kept_only_while_it_is_true():
    order = [pq.SortingColumn(1, descending=True), pq.SortingColumn(0)]
    for name, values in [("high", [9, 8]), ("low", [2, 1])]:
        pq.write_table(pa.table({"a": [1, 2], "b": values}), name, sorting_columns=order)

    def claimed(source, rows, **options):
        settings = {"parquet.row-group-rows": str(rows)}
        tailrace.write(tailrace.read(source, **options), "out.parquet", options=settings)
        return list(pq.read_metadata("out.parquet").row_group(0).sorting_columns)

    for rows in (2, 100):
        assert claimed(["high", "low"], rows) == order
        assert claimed(["low", "high"], rows) == []
    stated = {"parquet.sorted-by": "b desc", "parquet.row-group-rows": "2"}
    with pytest.raises(tailrace.DataError, match="not in the order"):
        tailrace.write(tailrace.read(["low", "high"]), "out.parquet", options=stated)
    assert claimed("high", 100, columns=["b"]) == [pq.SortingColumn(0, descending=True)]
    assert claimed("high", 100, columns=["a"]) == []


def test_a_polars_frame_works_with_pyarrows_filters():
    tailrace.write(pl.DataFrame({"n": [1, 2], "s": ["a", "b"], "b": [b"a", b"b"]}), "out.parquet")
    assert pq.read_table("out.parquet", filters=[("s", "=", "b")])["n"].to_pylist() == [2]


def test_what_inspect_gives_can_be_pickled(parquet):
    (info,) = tailrace.inspect(parquet)
    assert pickle.loads(pickle.dumps(info)) == info


def test_int96_of_spark_3_0_is_rebased_once():
    table = pa.table({"at": pa.array([-30_609_792_000_000_000], pa.timestamp("us"))})
    marks = {"org.apache.spark.version": "3.0.1", "org.apache.spark.timeZone": "UTC"}
    pq.write_table(table.replace_schema_metadata(marks), "in.parquet", flavor="spark")
    assert read(convert("in.parquet"))["at"].to_pylist() == [datetime.datetime(1000, 1, 1)]

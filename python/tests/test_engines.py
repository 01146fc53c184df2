"""An engine that read a Parquet input reads the same values and types from its conversion."""

import datetime
import uuid
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MOMENT = datetime.datetime(2024, 2, 29, 1, 2, 3)
POINT = "X'0101000000000000000000F03F0000000000000040'"

SPARK_COLUMNS = [
    "true",
    "1Y",
    "1S",
    "1",
    "1L",
    "1.5F",
    "1.5D",
    *(f"cast(1.25 as decimal({digits}, 2))" for digits in (5, 15, 38)),
    "'naïve'",
    "'Mixed' collate utf8_lcase",
    "array('Mixed' collate unicode_ci)",
    "cast('ab' as char(3))",
    "X'00ff'",
    "date'0001-01-01'",
    "timestamp'2024-03-01 22:00:00.123456'",
    "timestamp'0001-01-01 00:00:00'",
    "timestamp'9999-12-31 12:00:00'",
    "timestamp_ntz'2024-03-01 22:00:00'",
    "time'01:02:03.456'",
    "interval '1 02:03:04' day to second",
    "interval '3' hour",
    "array(timestamp'2024-03-01 22:00:00', null)",
    "map(1, array(1.5D))",
    "named_struct('at', timestamp'2024-03-01 22:00:00', 'wait', interval '2' day)",
    """parse_json('{"a": [1, 2.5, null], "b": {"c": "x"}}')""",
    "array(parse_json('7'))",
    f"st_geomfromwkb({POINT})",
    f"st_geomfromwkb({POINT}, 3857)",
    f"st_geogfromwkb({POINT})",
    "null",
    # PySpark cannot pass these from any data source, so they are last.
    "map()",
    "interval '1-2' year to month",
]

DUCKDB_COLUMNS = [
    "true",
    *(
        f"1::{sign}{name}"
        for sign in ("", "u")
        for name in ("tinyint", "smallint", "integer", "bigint", "hugeint")
    ),
    "1.5::float",
    "'nan'::double",
    *(f"1.25::decimal({digits}, 2)" for digits in (4, 9, 18, 38)),
    "'naïve'",
    "'\\xff'::blob",
    "'101'::bit",
    "'a'::enum('a', 'b')",
    "'00112233-4455-6677-8899-aabbccddeeff'::uuid",
    """'{"a": 1}'::json""",
    "date '0001-01-01'",
    "'infinity'::date",
    *(f"'12:00:00.5+02'::{name}" for name in ("time", "timetz", "time_ns")),
    *(f"'2024-03-01 22:00:00'::timestamp{unit}" for unit in ("", "_s", "_ms", "_ns", "tz")),
    "interval '1 month 2 days 3 seconds'",
    "[1, null]",
    "[1, 2]::integer[2]",
    "map {1: ['a']}",
    "{'a': 1, 'b': {'c': uuid '00112233-4455-6677-8899-aabbccddeeff'}}",
    "union_value(n := 1)::union(n integer, s varchar)",
    "{'a': 1, 'b': 'x'}::variant",
    "'POINT (1 2)'::geometry",
    "null",
]

POLARS_COLUMNS = [
    (True, pl.Boolean),
    *((1, getattr(pl, f"{sign}Int{bits}")) for sign in ("", "U") for bits in (8, 16, 32, 64)),
    (-(2**100), pl.Int128),
    (2**127, pl.UInt128),
    *((1.5, kind) for kind in (pl.Float16, pl.Float32, pl.Float64)),
    (Decimal("1.25"), pl.Decimal(20, 2)),
    ("naïve", pl.String),
    (b"\xff", pl.Binary),
    ("a", pl.Categorical),
    ("a", pl.Enum(["b", "a"])),
    (MOMENT.date(), pl.Date),
    (MOMENT.time(), pl.Time),
    *(
        (MOMENT, pl.Datetime(unit, zone))
        for unit in ("ms", "us", "ns")
        for zone in (None, "Asia/Tokyo")
    ),
    (datetime.timedelta(seconds=1), pl.Duration("ms")),
    (["a", None], pl.List(pl.Enum(["b", "a"]))),
    ([1, 2], pl.Array(pl.Int8, 2)),
    ({"a": "x"}, pl.Struct({"a": pl.String})),
    (None, pl.Null),
]

PYARROW_COLUMNS = [
    (True, pa.bool_()),
    *((1, getattr(pa, f"{sign}int{bits}")()) for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *((1.5, kind) for kind in (pa.float16(), pa.float32(), pa.float64())),
    *(
        (Decimal("1.25"), kind(9, 2))
        for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
    ),
    *(("naïve", kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((b"ab", kind) for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))),
    *(("a", pa.dictionary(pa.int8(), pa.string(), ordered)) for ordered in (False, True)),
    *((MOMENT.date(), kind) for kind in (pa.date32(), pa.date64())),
    *(
        (MOMENT.time(), kind)
        for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))
    ),
    *(
        (MOMENT, pa.timestamp(unit, zone))
        for unit in ("s", "ms", "us", "ns")
        for zone in (None, "Asia/Tokyo")
    ),
    (1, pa.duration("s")),
    *(([1, None], kind(pa.int8())) for kind in (pa.list_, pa.large_list, pa.list_view)),
    ([1, 2], pa.list_(pa.int8(), 2)),
    ([(1, "a")], pa.map_(pa.int32(), pa.string())),
    ({"a": 1}, pa.struct({"a": pa.int8()})),
    (uuid.UUID(int=7).bytes, pa.uuid()),
    ("{}", pa.json_()),
    (1, pa.bool8()),
    ([1, 2], pa.fixed_shape_tensor(pa.int8(), [1, 2])),
    (None, pa.null()),
]


def select(expressions):
    """Two rows in two partitions, of which the second is all null."""
    columns = ", ".join(f"if(id = 0, {it}, null) as c{n}" for n, it in enumerate(expressions))
    return f"select if(id = 0, 'a', 'b') as part, {columns} from (values (0), (1)) as ids(id)"


class Spark:
    def __init__(self, session, columns=SPARK_COLUMNS):
        self.session, self.columns = session, columns

    def write(self, path, is_partitioned):
        writer = self.session.sql(select(self.columns)).coalesce(1).write
        (writer.partitionBy("part") if is_partitioned else writer).parquet(path)

    def read(self, path, source="parquet"):
        frame = self.session.read.format(source).load(path).orderBy("part")
        texts = [
            f"hex(st_asbinary({name})) || st_srid({name})"
            if kind.startswith("geo")
            else f"cast({name} as string)"
            for name, kind in frame.dtypes
        ]
        values = zip(*frame.selectExpr(*texts).collect(), strict=True)
        return {
            it.name: (it.dataType, found) for it, found in zip(frame.schema, values, strict=True)
        }


class DuckDB:
    def write(self, path, is_partitioned):
        options = "format parquet" + ", partition_by (part)" * is_partitioned
        duckdb.sql(f"copy ({select(DUCKDB_COLUMNS)}) to '{path}' ({options})")

    def read(self, path):
        pattern = path + "/**/*.parquet" * (path == "partitioned")
        rows = duckdb.sql(f"from read_parquet('{pattern}') order by part")
        values = zip(*rows.select("columns(*)::varchar").fetchall(), strict=True)
        return dict(zip(rows.columns, zip(map(str, rows.types), values, strict=True), strict=True))


class Polars:
    def write(self, path, is_partitioned):
        columns = [
            pl.Series(f"c{n}", [value, None], kind)
            for n, (value, kind) in enumerate(POLARS_COLUMNS)
        ]
        frame = pl.DataFrame([pl.Series("part", ["a", "b"]), *columns])
        frame.write_parquet(path, partition_by="part" if is_partitioned else None)

    def read(self, path):
        return {it.name: (it.dtype, it.to_list()) for it in pl.read_parquet(path).sort("part")}


class PyArrow:
    def write(self, path, is_partitioned):
        columns = {
            f"c{n}": pa.array([value, None], kind)
            for n, (value, kind) in enumerate(PYARROW_COLUMNS)
        }
        table = pa.table({"part": ["a", "b"], **columns})
        if not is_partitioned:
            return pq.write_table(table, path)
        # Its own partitioning cannot take rows from views.
        for row, part in enumerate("ab"):
            pq.write_to_dataset(table.slice(row, 1).drop_columns("part"), f"{path}/part={part}")

    def read(self, path):
        # The footer names the nearest types that pyarrow can filter.
        nearest = {
            pa.string_view(): pa.large_string(),
            pa.binary_view(): pa.large_binary(),
            pa.list_view(pa.int8()): pa.list_(pa.int8()),
        }
        table = pq.read_table(path)
        found = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            kind = next((new for old, new in nearest.items() if old == column.type), column.type)
            found[name] = (pa.string() if name == "part" else kind, column.to_pylist())
        return found


@pytest.fixture
def in_new_york(spark):
    settings = {
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.timeType.enabled": "true",
    }
    before = {key: spark.conf.get(key) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    yield spark
    for key, value in before.items():
        spark.conf.set(key, value)


def check_conversions(read, expected, program, source):
    """Converts all columns, and then every other one, so that each is chosen once."""
    names = [name for name in expected if name != "part"]
    for number, chosen in enumerate([None, names[::2], names[:0:-1][len(names) % 2 :: 2]]):
        option = ["--columns", ",".join([*chosen, "part"])] if chosen else []
        program("convert", source, f"{number}.parquet", *option)
        assert read(f"{number}.parquet") == {
            name: expected[name] for name in [*(chosen or names), "part"]
        }


@pytest.mark.parametrize("shape", ["flat", "partitioned"])
@pytest.mark.parametrize(
    "engine", [DuckDB(), Polars(), PyArrow()], ids=lambda it: type(it).__name__
)
def test_an_engine_reads_every_type_back(engine, shape, program):
    engine.write(shape, shape == "partitioned")
    check_conversions(engine.read, engine.read(shape), program, shape)


@pytest.mark.parametrize("shape", ["flat", "partitioned"])
def test_spark_reads_every_type_back(in_new_york, shape, program, tmp_path):
    engine = Spark(in_new_york)
    engine.write(str(tmp_path / shape), shape == "partitioned")
    expected = engine.read(str(tmp_path / shape))
    check_conversions(lambda path: engine.read(str(tmp_path / path)), expected, program, shape)


@pytest.mark.parametrize("shape", ["flat", "partitioned"])
def test_the_source_gives_spark_what_its_own_reader_does(in_new_york, shape, program, tmp_path):
    engine = Spark(in_new_york, SPARK_COLUMNS[:-2])
    engine.write(str(tmp_path / shape), shape == "partitioned")
    expected = engine.read(str(tmp_path / shape))
    assert engine.read(str(tmp_path / shape), "tailrace") == expected
    check_conversions(
        lambda path: engine.read(str(tmp_path / path), "tailrace"), expected, program, shape
    )


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Kolkata", "Europe/Amsterdam", "UTC"])
@pytest.mark.parametrize("stored", ["INT96", "TIMESTAMP_MICROS"])
def test_julian_values_are_those_that_spark_wrote(spark, zone, stored, program, tmp_path):
    settings = {
        "spark.sql.session.timeZone": zone,
        "spark.sql.parquet.outputTimestampType": stored,
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    }
    before = {key: spark.conf.get(key) for key in settings}
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        spark.sql(
            "select date_add(date'0001-01-01', cast(id * 73 as int)) as day,"
            " timestamp'0001-01-02 00:00:00' + make_dt_interval(0, 0, 0, id * 6311390.123456) as at"
            " from range(10000)"
        ).coalesce(1).write.parquet(str(tmp_path / "old"))
    finally:
        for key, value in before.items():
            spark.conf.set(key, value)
    program("convert", "old", "new.parquet")
    old, new = (
        spark.read.parquet(str(tmp_path / path))
        .selectExpr("unix_date(day)", "unix_micros(at)")
        .collect()
        for path in ("old", "new.parquet")
    )
    assert new == old
    assert not any(b"legacy" in key for key in pq.read_metadata("new.parquet").metadata)


def test_spark_reads_what_the_source_wrote_as_its_own(in_new_york, tmp_path):
    engine = Spark(in_new_york, SPARK_COLUMNS[:-2])
    engine.write(str(tmp_path / "theirs"), False)
    frame = in_new_york.read.parquet(str(tmp_path / "theirs"))
    frame.write.format("tailrace").mode("append").save(str(tmp_path / "ours"))
    assert engine.read(str(tmp_path / "ours")) == engine.read(str(tmp_path / "theirs"))

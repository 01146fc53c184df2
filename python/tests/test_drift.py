"""Files and batches of one table that differ in everyday ways."""

import json
import pathlib

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import read, write_bare

import tailrace

SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
FORMATS = ["parquet", "avro", "arrow", "arrows"]
TEXTS = [
    pa.array([None], pa.null()),
    pa.array(["a"]),
    pa.array(["b"], pa.large_string()),
    pa.array(["c"], pa.string_view()),
    pa.array(["d"]).dictionary_encode(),
]
LISTS = [
    pa.array([[None]]),
    pa.array([["a"]]),
    pa.array([["b"]], pa.large_list(pa.field("element", pa.string_view(), False))),
    pa.array([["c"]], pa.list_view(pa.large_string())),
    pa.array([None], pa.null()),
]
ROWS = [{"s": s[0].as_py(), "l": items[0].as_py()} for s, items in zip(TEXTS, LISTS, strict=True)]


def put(*tables, kind="parquet"):
    pathlib.Path("in").mkdir(exist_ok=True)
    for number, table in enumerate(tables):
        tailrace.write(pa.table(table), f"in/part.{number}.{kind}")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_writer_takes_any_layout_of_its_types(kind):
    with tailrace.Writer(
        f"out.{kind}", pa.schema({"s": pa.string(), "l": pa.list_(pa.string())})
    ) as writer:
        for text, items in zip(TEXTS, LISTS, strict=True):
            writer.write(pa.record_batch({"s": text, "l": items}))
    assert read(f"out.{kind}").to_pylist() == ROWS


@pytest.mark.parametrize("kind", FORMATS)
def test_a_directory_may_mix_layouts_also_when_it_is_split(kind):
    put(*({"s": text, "l": items} for text, items in zip(TEXTS, LISTS, strict=True)), kind=kind)
    assert read("in").to_pylist() == ROWS
    assert [row for split in tailrace.splits("in", 10) for row in read(split).to_pylist()] == ROWS


@pytest.mark.parametrize("kind", FORMATS)
def test_a_required_column_may_be_optional_in_a_much_later_file(kind):
    required = pa.schema([pa.field("n", pa.int64(), False)])
    put(*(pa.table([[n]], schema=required) for n in range(40)), {"n": [None, 1]}, kind=kind)
    assert read("in")["n"].to_pylist() == [*range(40), None, 1]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("unify", [False, True])
def test_files_without_rows_decide_nothing(kind, unify):
    empty = {"n": pa.array([], pa.float64()), "s": pa.array([], pa.float64())}
    put(empty, {"n": [1], "s": ["a"]}, empty, kind=kind)
    pathlib.Path("in/000000_0").touch()
    assert read("in", unify=unify).equals(pa.table({"n": [1], "s": ["a"]}))


def test_small_categoricals_compact_into_one_row_group():
    frames = [
        pd.DataFrame({"c": pd.Categorical([f"{n}-{it}" for it in range(100)])}) for n in range(12)
    ]
    put(*frames)
    tailrace.write(tailrace.read("in"), "out.parquet")
    assert pq.read_metadata("out.parquet").num_row_groups == 1
    expected = [it for frame in frames for it in frame["c"]]
    assert list(pd.read_parquet("out.parquet")["c"]) == expected
    assert pl.read_parquet("out.parquet")["c"].to_list() == expected


def test_two_zones_unify_and_a_float_takes_only_exact_integers():
    zoned = [pa.array([1], pa.timestamp("ms", zone)) for zone in ("Asia/Tokyo", "Europe/Paris")]
    put({"at": zoned[0], "n": [2**53]}, {"at": zoned[1], "n": [0.5]})
    expected = pa.table({"at": pa.array([1, 1], pa.timestamp("ms", "UTC")), "n": [2.0**53, 0.5]})
    assert read("in", unify=True).equals(expected)
    assert read("in", schema=expected.schema).equals(expected)
    with pytest.raises(tailrace.DataError, match="exactly"):
        read("in", schema=pa.schema({"n": pa.int64()}))


def test_names_that_differ_in_case_or_that_no_file_has_are_reported():
    put({"id": [1], "user": [{"name": "a"}]}, {"ID": [2]})
    with pytest.raises(tailrace.SchemaError, match="only in case"):
        read("in", unify=True)
    with pytest.raises(tailrace.SchemaError) as refusal:
        read("in")
    assert "unify" not in str(refusal.value)
    assert read("in", schema=pa.schema({"ID": pa.int64()}))["ID"].to_pylist() == [None, 2]
    with pytest.raises(tailrace.SchemaError, match=r"`user\.nme`.*did you mean `user\.name`"):
        read("in", schema=pa.schema({"user": pa.struct({"nme": pa.string()})}))


def test_field_ids_that_disagree_are_refused_or_dropped():
    def with_ids(*ids):
        fields = [
            pa.field(name, pa.int8(), metadata={"PARQUET:field_id": it})
            for name, it in zip("abc", ids, strict=True)
        ]
        return pa.table([[1]] * 3, schema=pa.schema(fields))

    put(with_ids("1", "2", "3"), with_ids("2", "1", "3"))
    with pytest.raises(tailrace.SchemaError, match="field id"):
        read("in")
    assert [it.metadata for it in read("in", unify=True).schema] == [
        None,
        None,
        {b"PARQUET:field_id": b"3"},
    ]


def test_pandas_gets_no_index_of_other_rows():
    put(*(pd.DataFrame({"v": [1, 2]}, index=pd.RangeIndex(start, start + 2)) for start in (7, 9)))
    tailrace.write(tailrace.read("in"), "out/", max_file_rows=2)
    assert list(pd.read_parquet("out/part-00001.parquet").index) == [0, 1]
    pd.DataFrame({"v": [1]}, index=pd.Index(["x"], name="key")).to_parquet("keyed.parquet")
    tailrace.write(tailrace.read("keyed.parquet", columns=["v"]), "out.parquet")
    assert pd.read_parquet("out.parquet").to_dict() == {"v": {0: 1}}


def test_class_labels_must_agree():
    for path, names in [("x", ["bad", "good"]), ("y", ["good", "bad"])]:
        features = {"label": {"_type": "ClassLabel", "names": names}}
        write_bare(
            path,
            pa.table({"label": [0]}),
            {"huggingface": json.dumps({"info": {"features": features}})},
        )
    assert b"ClassLabel" in read(["x", "x"]).schema.metadata[b"huggingface"]
    with pytest.raises(tailrace.SchemaError, match="labels"):
        read(["x", "y"])
    with pytest.raises(tailrace.SchemaError, match="labels"):
        read("y", schema=tailrace.read("x").schema)


def test_geo_names_only_the_columns_that_are_there():
    shape = {"encoding": "WKB", "covering": {"bbox": {"xmin": ["box", "xmin"]}}}
    geo = json.dumps({"primary_column": "shape", "columns": {"shape": shape}})
    write_bare("in", pa.table({"shape": [b""], "box": [{"xmin": 1.0}]}), {"geo": geo})
    assert b"covering" in read(["in", "in"]).schema.metadata[b"geo"]
    assert b"covering" not in read("in", columns=["shape"]).schema.metadata[b"geo"]
    assert not read("in", columns=["box"]).schema.metadata


def test_an_ipc_footers_metadata_and_the_old_end_marker(ipc_stream, table, program):
    with pa.ipc.new_file("in.arrow", table.schema, metadata={"origin": b"\xff"}) as writer:
        writer.write(table)
    program("convert", "in.arrow", "middle.parquet")
    program("convert", "middle.parquet", "out.arrow")
    assert pa.ipc.open_file("out.arrow").metadata == {b"origin": b"\xff"}
    pathlib.Path("old.arrows").write_bytes(ipc_stream[:-8] + bytes(4))
    program("verify", "old.arrows")
    assert read("old.arrows").equals(table)


def test_other_writers_empty_files_decide_nothing_either(program):
    empty = pa.record_batch({"n": pa.array([], pa.string()), "other": pa.array([], pa.int8())})
    put(empty, {"n": [1]}, empty.select(["other"]))
    for name, new in [("in/a.arrow", pa.ipc.new_file), ("in/b.arrows", pa.ipc.new_stream)]:
        with new(name, empty.schema) as writer:
            writer.write(empty)
    pl.DataFrame(empty).select("n").write_avro("in/c.avro")
    for options in ({}, {"unify": True}):
        assert read("in", columns=["n"], **options).equals(pa.table({"n": [1]}))
    assert program("schema", "in").split() == ["n", "int64"]


def test_plain_values_do_not_take_another_files_extension_type():
    put({"c": pa.array(["{}"], pa.json_())}, {"c": ["not JSON"]})
    with pytest.raises(tailrace.SchemaError, match="unify"):
        read("in")
    assert read("in", unify=True).equals(pa.table({"c": ["{}", "not JSON"]}))


@pytest.mark.parametrize("unify", [False, True])
def test_sparks_intervals_are_never_mixed_with_other_numbers(unify):
    def spark(path, kind):
        inner = {"type": "struct", "fields": [{"name": "w", "type": kind}]}
        copy = json.dumps({"type": "struct", "fields": [{"name": "s", "type": inner}]})
        write_bare(path, pa.table({"s": [{"w": 1}]}), kind and {SPARK_SCHEMA: copy})
        return path

    hours = spark("hours", "interval hour")
    for other in (spark("days", "interval day"), spark("long", "long"), spark("plain", None)):
        for files in ([hours, other], [other, hours]):
            with pytest.raises(tailrace.SchemaError, match="interval hour"):
                read(files, unify=unify)
    write_bare("note", pa.table({"note": [None]}))
    assert b"interval hour" in read([hours, "note"], unify=True).schema.metadata[SPARK_SCHEMA]


def test_a_files_bounding_box_is_claimed_only_for_its_own_rows():
    geo = {"primary_column": "g", "columns": {"g": {"encoding": "WKB", "bbox": [1, 2, 1, 2]}}}
    write_bare("in", pa.table({"g": [b""]}), {"geo": json.dumps(geo)})
    given = tailrace.read(["in", "in"], schema=tailrace.read("in").schema)
    for rows, is_kept in [(tailrace.read("in"), True), (read("in"), False), (given, False)]:
        tailrace.write(rows, "out.parquet")
        assert (b"bbox" in pq.read_metadata("out.parquet").metadata[b"geo"]) == is_kept


@pytest.mark.parametrize("name", ["key", "entries"])
def test_a_required_column_named_like_part_of_a_map_may_become_optional(name):
    required = pa.schema([pa.field(name, pa.int64(), False)])
    put(pa.table([[1]], schema=required), {name: [None, 2]})
    assert read("in")[name].to_pylist() == [1, None, 2]

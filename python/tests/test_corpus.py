"""Public files keep their meaning through a conversion, as other programs see it."""

import csv
import json

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace

VARIANT = {"ARROW:extension:name": "arrow.parquet.variant", "ARROW:extension:metadata": ""}


def manifest(corpus, kind):
    with open(corpus / "MANIFEST.tsv") as file:
        rows = [it for it in csv.DictReader(file, delimiter="\t") if it["format"] == kind]
    assert rows
    return [(corpus / it["path"], it["oracle"]) for it in rows]


def logical_types(path):
    """Each leaf's annotation. A plain signed integer says the same with one or without."""
    implied = {f"Int(bitWidth={bits}, isSigned=true)" for bits in (32, 64)}
    leaves = pq.ParquetFile(path).schema
    found = [(leaf.physical_type, str(leaf.logical_type)) for leaf in leaves]
    return [stored if kind == "None" or kind in implied else kind for stored, kind in found]


def test_parquet_files_keep_their_logical_types(corpus, program):
    for path, oracle in manifest(corpus, "parquet"):
        program("convert", path, "out.parquet")
        if path.name == "int96_from_spark.parquet":
            assert "isAdjustedToUTC=true, timeUnit=microseconds" in logical_types("out.parquet")[0]
        elif oracle == "pyarrow":
            assert logical_types("out.parquet") == logical_types(path), path
        else:
            described = [
                duckdb.execute("describe from read_parquet(?)", [str(it)]).fetchall()
                for it in (path, "out.parquet")
            ]
            assert described[0] == described[1], path


def test_geometries_get_the_bounding_boxes_that_their_writers_gave(corpus, program):
    checked = 0
    for path in sorted((corpus / "parquet").rglob("geospatial/*.parquet")):
        footer = pq.read_metadata(path)
        for number in range(min(footer.num_row_groups, 40)):
            tailrace.write(tailrace.read(path, groups=[number]), "out.parquet")
            for leaf in range(footer.num_columns):
                theirs = footer.row_group(number).column(leaf).geo_statistics
                if theirs is None or theirs.xmin is None:
                    continue
                ours = pq.read_metadata("out.parquet").row_group(0).column(leaf).geo_statistics
                if "Geometry" in str(footer.schema.column(leaf).logical_type):
                    assert ours.to_dict() == theirs.to_dict(), (path, number)
                else:
                    assert ours.ymin <= theirs.ymin + 1e-9, (path, number)
                    assert ours.ymax >= theirs.ymax - 1e-9, (path, number)
                checked += 1
    assert checked > 20


def test_avro_files_go_to_parquet_and_back(corpus, program):
    def records(path):
        with open(path, "rb") as file:
            reader = fastavro.reader(file)
            return fastavro.schema.to_parsing_canonical_form(reader.writer_schema), repr(
                list(reader)
            )

    for path, oracle in manifest(corpus, "avro"):
        try:
            rows = program("cat", path)
        except RuntimeError as error:
            assert "refers to itself" in str(error) or oracle == "none", path
            continue
        program("convert", path, "middle.parquet")
        assert pq.read_table("middle.parquet").num_rows == len(rows.splitlines()), path
        program("convert", "middle.parquet", "back.avro")
        assert program("cat", "back.avro") == rows, path
        if oracle == "fastavro":
            assert records("back.avro") == records(path), path


def print_variants(program, pairs):
    """Prints pairs of metadata and value as a column."""
    storage = pa.struct([pa.field(name, pa.binary(), False) for name in ("metadata", "value")])
    schema = pa.schema([pa.field("var", storage, metadata=VARIANT)])
    tailrace.write(pa.table([pa.array(pairs, storage)], schema=schema), "pairs.arrow")
    return program("cat", "pairs.arrow").splitlines()


def test_a_variant_prints_as_its_json(corpus, program):
    directory = corpus / "variant" / "variant"
    text = (directory / "data_dictionary.json").read_text()
    expected = json.loads(text.replace(",\n}", "\n}"))
    # JSON has no spelling for these, and a variant's follows that of a column.
    expected |= {
        "primitive_binary": "031337deadbeefcafe",
        "primitive_float": 1234568000.0,
        "primitive_time": "12:33:54.123456",
        "primitive_timestamp": "2025-04-16T16:34:56.780Z",
        "primitive_timestampntz": "2025-04-16T12:34:56.780",
        "primitive_timestamp_nanos": "2024-11-07T12:33:54.123456789Z",
    }
    pairs = [
        tuple((directory / f"{name}.{part}").read_bytes() for part in ("metadata", "value"))
        for name in expected
    ]
    printed = [json.loads(line)["var"] for line in print_variants(program, pairs)]
    assert dict(zip(expected, printed, strict=True)) == expected


def split_variant(both):
    width = (both[0] >> 6) + 1
    number = lambda at: int.from_bytes(both[at : at + width], "little")  # noqa: E731
    strings = 1 + width * (number(1) + 2)
    end = strings + number(strings - width)
    return both[:end], both[end:]


def test_shredded_variants_give_their_values_alone_and_merged(corpus, program):
    directory = corpus / "variant" / "shredded_variant"
    paths, pairs = [], []
    for case in json.loads((directory / "cases.json").read_text()):
        if "error_message" in case:
            with pytest.raises(RuntimeError, match="variant"):
                program("cat", directory / case["parquet_file"])
        elif "parquet_file" in case and "INVALID" not in case["parquet_file"]:
            paths.append(directory / case["parquet_file"])
            names = case.get("variant_files") or [case["variant_file"]]
            pairs += [name and split_variant((directory / name).read_bytes()) for name in names]
    expected = print_variants(program, pairs)
    alone = [line for path in paths for line in program("cat", path, "-c", "var").splitlines()]
    assert alone == expected
    program("convert", *paths, "merged.parquet", "-c", "var")
    assert program("cat", "merged.parquet").splitlines() == expected
    assert [str(it) for it in duckdb.sql("from 'merged.parquet'").types] == ["VARIANT"]

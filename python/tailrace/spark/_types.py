"""Arrow types as Spark's, and Spark's as Arrow's: without loss, or refused by name."""

import json
from collections.abc import Iterable

import pyarrow as pa
from pyspark.errors import PySparkException, PySparkTypeError
from pyspark.sql import types as sql
from pyspark.sql.pandas.types import (
    from_arrow_type,
    is_geography,
    is_geometry,
    is_variant,
    to_arrow_schema,
)

from .._errors import UnsupportedError

_MOST_DIGITS = 38
_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_EXTENSION_KEY = b"ARROW:extension:name"
_VARIANT = "arrow.parquet.variant"

_FIXED: dict[pa.DataType, sql.DataType] = {
    pa.null(): sql.NullType(),
    pa.bool_(): sql.BooleanType(),
    pa.int8(): sql.ByteType(),
    pa.int16(): sql.ShortType(),
    pa.int32(): sql.IntegerType(),
    pa.int64(): sql.LongType(),
    pa.uint8(): sql.ShortType(),
    pa.uint16(): sql.IntegerType(),
    pa.uint32(): sql.LongType(),
    pa.uint64(): sql.DecimalType(20, 0),
    pa.float16(): sql.FloatType(),
    pa.float32(): sql.FloatType(),
    pa.float64(): sql.DoubleType(),
    pa.string(): sql.StringType(),
    pa.large_string(): sql.StringType(),
    pa.string_view(): sql.StringType(),
    pa.binary(): sql.BinaryType(),
    pa.large_binary(): sql.BinaryType(),
    pa.binary_view(): sql.BinaryType(),
    pa.date32(): sql.DateType(),
    pa.date64(): sql.DateType(),
}

LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def spark_schema(schema: pa.Schema) -> sql.StructType:
    """Everything is nullable, as with Spark's own file sources."""
    return _struct_type(schema, "", _recorded_schema(schema))


def _recorded_schema(schema: pa.Schema) -> sql.DataType | None:
    """The schema that Spark left in the file, which alone has intervals and collations."""
    try:
        text = (schema.metadata or {})[_SPARK_SCHEMA_KEY]
        # A user-defined type names code for PySpark to run, so it counts as its storage.
        plain = json.loads(
            text, object_hook=lambda it: it["sqlType"] if it.get("type") == "udt" else it
        )
        return sql.StructType.fromJson(plain)
    except (KeyError, TypeError, ValueError, PySparkException):
        return None


def _struct_type(
    fields: Iterable[pa.Field], prefix: str, recorded: sql.DataType | None
) -> sql.StructType:
    known = {it.name: it for it in recorded} if isinstance(recorded, sql.StructType) else {}
    result = sql.StructType()
    for field in fields:
        old = known.get(field.name, sql.StructField(field.name, sql.NullType()))
        spark = _field_type(field, prefix + field.name, old.dataType)
        result.add(field.name, spark, metadata=old.metadata)
    return result


def _field_type(field: pa.Field, column: str, recorded: sql.DataType | None) -> sql.DataType:
    metadata = field.metadata or {}
    extension = getattr(field.type, "extension_name", metadata.get(_EXTENSION_KEY, b"").decode())
    if extension == _VARIANT:
        return sql.VariantType()
    if extension == "geoarrow.wkb" and metadata.get(b"parquet.annotation") != b"NONE":
        if isinstance(recorded, sql.GeometryType | sql.GeographyType):
            return recorded
        return _geospatial_type(metadata.get(b"ARROW:extension:metadata") or b"{}", column)
    if b"parquet.int96" in metadata and pa.types.is_timestamp(field.type):
        return sql.TimestampType()
    return _spark_type(field.type, column, recorded)


def _geospatial_type(metadata: bytes, column: str) -> sql.DataType:
    details = json.loads(metadata)
    crs, edges = details.get("crs", "srid:0"), details.get("edges", "planar")
    if isinstance(crs, dict) and "id" in crs:
        crs = "{authority}:{code}".format(**crs["id"])
    elif details.get("crs_type") == "srid":
        crs = f"srid:{crs}"
    name = f"geometry({crs})" if edges == "planar" else f"geography({crs}, {edges.upper()})"
    try:
        field = {"name": column, "type": name, "nullable": True, "metadata": {}}
        return sql.StructField.fromJson(field).dataType
    except PySparkException:
        raise _unsupported(column, f"Spark has no type for {name}") from None


def _unsupported(column: str, cause: str) -> UnsupportedError:
    return UnsupportedError(f"column `{column}`: {cause}; leave it out with the `columns` option")


def _spark_type(arrow: pa.DataType, column: str, recorded: sql.DataType | None) -> sql.DataType:
    if isinstance(arrow, pa.BaseExtensionType):
        return _spark_type(arrow.storage_type, column, recorded)
    if isinstance(arrow, pa.DictionaryType | pa.RunEndEncodedType):
        return _spark_type(arrow.value_type, column, recorded)
    if isinstance(arrow, pa.StructType):
        if is_variant(arrow) or is_geometry(arrow) or is_geography(arrow):
            return from_arrow_type(arrow)
        if isinstance(recorded, sql.VariantType):
            return recorded
        return _struct_type(arrow, f"{column}.", recorded)
    if isinstance(arrow, pa.UnionType):
        branches = (it for it in arrow if not pa.types.is_null(it.type))
        members = (it.with_name(f"member{index}") for index, it in enumerate(branches))
        return _struct_type(members, f"{column}.", None)
    if isinstance(arrow, pa.MapType):
        return sql.MapType(
            _field_type(arrow.key_field, column, getattr(recorded, "keyType", None)),
            _field_type(arrow.item_field, column, getattr(recorded, "valueType", None)),
        )
    if isinstance(arrow, LISTS):
        item = _field_type(arrow.value_field, column, getattr(recorded, "elementType", None))
        return sql.ArrayType(item)
    if isinstance(recorded, sql.YearMonthIntervalType):
        raise _unsupported(column, f"PySpark cannot pass on {recorded.simpleString()}")
    if recorded is not None and _is_stored_as(recorded, arrow):
        return recorded
    if pa.types.is_timestamp(arrow):
        return sql.TimestampType() if arrow.tz else sql.TimestampNTZType()
    if pa.types.is_time(arrow):
        return sql.TimeType(9 if arrow.unit == "ns" else 6)
    if pa.types.is_duration(arrow):
        return sql.DayTimeIntervalType()
    if pa.types.is_fixed_size_binary(arrow):
        return sql.BinaryType()
    if pa.types.is_decimal(arrow):
        scale = max(arrow.scale, 0)
        if (precision := max(arrow.precision - arrow.scale, 0) + scale) <= _MOST_DIGITS:
            return sql.DecimalType(precision, scale)
    if arrow in _FIXED:
        return _FIXED[arrow]
    raise _unsupported(column, f"Spark has no type for {arrow}")


def _is_stored_as(recorded: sql.DataType, arrow: pa.DataType) -> bool:
    if isinstance(recorded, sql.DayTimeIntervalType):
        return bool(arrow == pa.int64() or pa.types.is_duration(arrow))
    if isinstance(recorded, sql.TimeType):
        return bool(pa.types.is_time(arrow))
    return isinstance(recorded, sql.StringType) and _FIXED.get(arrow) == sql.StringType()


def file_schema(schema: sql.StructType) -> pa.Schema:
    """Nullable and in UTC, so that the files of different jobs and sessions read as one table."""
    fields: list[pa.Field] = []
    for field in schema.toNullable():
        try:
            fields += to_arrow_schema(sql.StructType([field]), timezone="UTC")
        except (PySparkTypeError, ValueError):
            raise UnsupportedError(
                f"column `{field.name}`: PySpark cannot pass on {field.dataType.simpleString()}"
            ) from None
    copy = schema.toNullable().json()
    # Only a struct can hold geometries of mixed coordinate systems, and the copy would deny that.
    metadata = None if sql.GeometryType.MIXED_CRS in copy else {_SPARK_SCHEMA_KEY: copy}
    return pa.schema(map(_with_extension, fields), metadata)


def _with_extension(field: pa.Field) -> pa.Field:
    """Marks Spark's variants and geometries as Arrow does, so that Parquet stores them as such."""
    arrow = field.type
    if isinstance(arrow, pa.StructType):
        if is_variant(arrow):
            return field.with_metadata({_EXTENSION_KEY: _VARIANT})
        if is_geometry(arrow) or is_geography(arrow):
            return _as_wkb(field)
        return field.with_type(pa.struct(map(_with_extension, arrow)))
    if isinstance(arrow, pa.MapType):
        return field.with_type(pa.map_(arrow.key_field, _with_extension(arrow.item_field)))
    if isinstance(arrow, pa.ListType):
        return field.with_type(pa.list_(_with_extension(arrow.value_field)))
    return field


def _as_wkb(field: pa.Field) -> pa.Field:
    parameters = str(from_arrow_type(field.type).jsonValue()).partition("(")[2][:-1]
    crs, _, edges = parameters.partition(", ")
    if crs == sql.GeometryType.MIXED_CRS:
        return field
    details = json.dumps({"crs": crs, "edges": edges.lower() or "planar"})
    metadata = {_EXTENSION_KEY: "geoarrow.wkb", b"ARROW:extension:metadata": details}
    return field.with_type(pa.binary()).with_metadata(metadata)

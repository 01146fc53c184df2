"""Arrow values in the types that Spark expects: without loss, or refused by name."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.pandas.types import is_geography, is_geometry

from .._errors import DataError, SchemaError
from ._types import LISTS


def convert_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The columns of `schema`, picked by name, in the Arrow types that Spark expects."""
    rows = _convert(batch.to_struct_array(), pa.struct(schema), "")
    return pa.RecordBatch.from_struct_array(rows)


def _convert(array: pa.Array, target: pa.DataType, column: str) -> pa.Array:
    source = array.type
    if isinstance(source, pa.BaseExtensionType):
        return _convert(array.storage, target, column)
    if source == target:
        return array
    if isinstance(source, pa.DictionaryType):
        # Only the values in use, since an unused one need not fit.
        used = pc.drop_null(pc.unique(array.indices))
        values = _convert(_plain(array.dictionary).take(used), target, column)
        return values.take(pc.index_in(array.indices, used))
    if isinstance(source, pa.RunEndEncodedType):
        first, count = array.find_physical_offset(), array.find_physical_length()
        runs = pa.RunEndEncodedArray.from_arrays(
            array.run_ends, pa.arange(-first, len(array.run_ends) - first)
        )
        values = _convert(array.values.slice(first, count), target, column)
        return values.take(pc.run_end_decode(runs.slice(array.offset, len(array))))
    if target == pa.binary() and _is_geospatial(source):
        return _convert(array.flatten()[source.get_field_index("wkb")], target, column)
    if isinstance(source, pa.UnionType) and isinstance(target, pa.StructType):
        return _convert_struct(_members(array), target, f"{column}.")
    if isinstance(source, pa.StructType) and isinstance(target, pa.StructType):
        return _convert_struct(array, target, f"{column}." if column else "")
    if _is_geospatial(target):
        srid = pa.scalar(int(target.field("wkb").metadata[b"srid"]), pa.int32())
        parts = [pa.repeat(srid, len(array)), _convert(array, pa.binary(), column)]
        return pa.StructArray.from_arrays(parts, fields=list(target), mask=array.is_null())
    if isinstance(source, pa.MapType) and isinstance(target, pa.MapType):
        entries = pa.ListArray.from_arrays(
            pa.concat_arrays([array.offsets]), array.values, mask=array.is_null()
        )
        keys, items = entries.flatten().flatten()
        keys, items = (
            _convert(keys, target.key_type, column),
            _convert(items, target.item_type, column),
        )
        return pa.MapArray.from_arrays(_offsets(entries), keys, items, target, mask=array.is_null())
    if isinstance(source, LISTS) and isinstance(target, pa.ListType):
        items = _convert(array.flatten(), target.value_type, column)
        return pa.ListArray.from_arrays(_offsets(array), items, target, mask=array.is_null())
    try:
        return _cast_exactly(array, target)
    except (pa.ArrowException, ValueError) as error:
        raise DataError(f"column `{column}`: {error}") from None


def _cast_exactly(array: pa.Array, target: pa.DataType) -> pa.Array:
    """Even a safe cast of pyarrow's can round, so those that may are cast back and compared."""
    source, kind = array.type, pa.types
    pair = (source, target)
    if any(map(kind.is_decimal, pair)) and any(map(kind.is_floating, pair)):
        # pyarrow's own cast between these is inexact, even for 3.0.
        converted = array.cast(pa.string()).cast(target)
        back = converted.cast(pa.string()).cast(source)
    elif _may_round(source, target):
        converted = array.cast(target)
        back = converted.cast(source)
    elif kind.is_timestamp(source) and kind.is_time(target):
        raise ValueError(f"{target} would lose the date of {source}")
    else:
        return array.cast(target)
    if not _is_same(back, array):
        raise ValueError(f"{target} cannot hold each {source} exactly")
    return converted


def _may_round(source: pa.DataType, target: pa.DataType) -> bool:
    kind = pa.types
    if kind.is_floating(source) and kind.is_floating(target):
        return bool(target.bit_width < source.bit_width)
    is_number = kind.is_integer(source) or kind.is_floating(source) or kind.is_decimal(source)
    return bool(
        (is_number and kind.is_boolean(target))
        or (kind.is_timestamp(source) and kind.is_date(target))
    )


def _is_same(a: pa.Array, b: pa.Array) -> bool:
    """A NaN differs even from itself, and is let pass."""
    return not pc.any(pc.and_(pc.not_equal(a, b), pc.equal(b, b))).as_py()


def _plain(values: pa.Array) -> pa.Array:
    """pyarrow cannot `take` from views."""
    if values.type == pa.string_view():
        return values.cast(pa.large_string())
    return values.cast(pa.large_binary()) if values.type == pa.binary_view() else values


def _convert_struct(array: pa.StructArray, target: pa.StructType, prefix: str) -> pa.StructArray:
    children, converted = array.flatten(), []
    for field in target:
        if (position := array.type.get_field_index(field.name)) < 0:
            raise SchemaError(
                f"column `{prefix}{field.name}` is missing from the input, or repeated"
            )
        converted.append(_convert(children[position], field.type, prefix + field.name))
    return pa.StructArray.from_arrays(converted, fields=list(target), mask=array.is_null())


def _is_geospatial(arrow: pa.DataType) -> bool:
    return isinstance(arrow, pa.StructType) and (is_geometry(arrow) or is_geography(arrow))


def _members(union: pa.UnionArray) -> pa.StructArray:
    """A union as a struct with one member set."""
    dense, members = union.type.mode == "dense", []
    whole = pa.concat_arrays([union])
    for index, code in enumerate(union.type.type_codes):
        if not pa.types.is_null(union.type.field(index).type):
            rows = whole.offsets if dense else pa.arange(0, len(whole))
            chosen = pc.if_else(pc.equal(whole.type_codes, code), rows, None)
            members.append(_plain(whole.field(index)).take(chosen))
    names = [f"member{index}" for index in range(len(members))]
    return pa.StructArray.from_arrays(members, names, mask=whole.is_null())


def _offsets(lists: pa.Array) -> pa.Array:
    """The offsets that go with `lists.flatten()`, which skips what null lists hide."""
    ends = pc.cumulative_sum_checked(pc.list_value_length(lists).fill_null(0).cast(pa.int32()))
    return pa.concat_arrays([pa.array([0], pa.int32()), ends])

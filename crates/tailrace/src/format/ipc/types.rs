//! Which Arrow types IPC can hold, and how many dictionaries a type has.

use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
};
use arrow_schema::{DataType, FieldRef, TimeUnit};

use crate::array::types::children;
use crate::error::{Error, ErrorKind, Result};

/// The dictionary types in `data_type` at any depth, itself included.
pub(super) fn count_dictionaries(data_type: &DataType) -> usize {
    let inner: usize = children(data_type)
        .iter()
        .map(|child| count_dictionaries(child.data_type()))
        .sum();
    inner + usize::from(matches!(data_type, DataType::Dictionary(..)))
}

/// Fails with `kind` on a type that `DataType` can express but `Schema.fbs` does not allow.
pub(super) fn check_fields<'a>(
    fields: impl IntoIterator<Item = &'a FieldRef>,
    kind: ErrorKind,
) -> Result<()> {
    fields.into_iter().try_for_each(|field| {
        let data_type = field.data_type();
        let checked = if is_allowed(data_type) {
            check_fields(children(data_type), kind)
        } else {
            Err(Error::new(
                kind,
                format_args!("Arrow IPC has no such type as {data_type}"),
            ))
        };
        checked.map_err(|cause| cause.in_column(field.name()))
    })
}

fn is_allowed(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Time32(unit) => matches!(unit, TimeUnit::Second | TimeUnit::Millisecond),
        Time64(unit) => matches!(unit, TimeUnit::Microsecond | TimeUnit::Nanosecond),
        Decimal32(precision, _) => (1..=Decimal32Type::MAX_PRECISION).contains(precision),
        Decimal64(precision, _) => (1..=Decimal64Type::MAX_PRECISION).contains(precision),
        Decimal128(precision, _) => (1..=Decimal128Type::MAX_PRECISION).contains(precision),
        Decimal256(precision, _) => (1..=Decimal256Type::MAX_PRECISION).contains(precision),
        FixedSizeBinary(size) | FixedSizeList(_, size) => *size >= 0,
        Map(entries, _) => matches!(entries.data_type(), Struct(pair) if pair.len() == 2),
        RunEndEncoded(ends, _) => ends.data_type().is_run_ends_type(),
        Dictionary(keys, values) => {
            keys.is_dictionary_key_type()
                && !matches!(**values, Dictionary(..))
                && is_allowed(values)
        }
        _ => true,
    }
}

//! The Arrow schema that a writer stored in the footer, and which of its types the pages can give.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::basic::Type as Physical;

use super::super::write::{APPLICATION, EXACT_SCHEMA_KEY, portable};
use super::footer::Footer;
use crate::error::{Result, error};
use crate::settings::limits::{Limit, Limits};

/// The keys that may hold the schema. Ours is there when Arrow's has stand-ins for some types.
pub(super) const KEYS: [&str; 2] = [EXACT_SCHEMA_KEY, ARROW_SCHEMA_META_KEY];

pub(super) fn stored_schema(footer: &Footer, limits: &Limits) -> Result<Option<Schema>> {
    let Some(mut schema) = schema_under(ARROW_SCHEMA_META_KEY, footer, limits)? else {
        return Ok(None);
    };
    // A tool that rewrites a file carries our key along, whatever it did to the columns.
    let writer = footer.writer.as_deref().unwrap_or_default();
    if writer.starts_with(APPLICATION)
        && let Some(exact) = schema_under(EXACT_SCHEMA_KEY, footer, limits)?
        // An older release may have used fewer stand-ins.
        && portable(&exact).fields == portable(&schema).fields
    {
        schema.fields = exact.fields;
    }
    for key in KEYS {
        schema.metadata.remove(key);
    }
    Ok(Some(schema))
}

fn schema_under(key: &str, footer: &Footer, limits: &Limits) -> Result<Option<Schema>> {
    let Some((_, text)) = footer.metadata.iter().find(|pair| pair.0 == key) else {
        return Ok(None);
    };
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(Corrupt, "the schema under {key} is damaged: {cause}")
    };
    let bytes = BASE64_STANDARD
        .decode(text)
        .map_err(|cause| damaged(&cause))?;
    let message = bytes
        .strip_prefix(&[0xff; 4])
        .map_or(bytes.get(4..), |rest| rest.get(4..));
    let bounds = flatbuffers::VerifierOptions {
        max_depth: (limits.get(Limit::Depth) as usize)
            .saturating_mul(2)
            .saturating_add(8),
        // A table or string that is named many times counts each time.
        max_tables: bytes.len(),
        max_apparent_size: bytes.len().saturating_mul(64),
        ..Default::default()
    };
    let parse = |bytes| arrow_ipc::root_as_message_with_opts(&bounds, bytes);
    let message = parse(message.unwrap_or_default())
        .or_else(|cause| parse(&bytes).map_err(|_| damaged(&cause)))?;
    let schema = message
        .header_as_schema()
        .ok_or_else(|| damaged(&"it is another kind of message"))?;
    arrow_ipc::convert::try_fb_to_schema(schema)
        .map(Some)
        .map_err(|cause| damaged(&cause))
}

/// The type of a leaf that Parquet's schema alone calls `plain` and the writer called `stored`.
pub(super) fn restore_leaf(plain: DataType, stored: &DataType, physical: Physical) -> DataType {
    use DataType as T;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let is_restored = match (&plain, stored) {
        (T::Timestamp(..), T::Timestamp(..)) if physical == Physical::INT96 => true,
        (T::Timestamp(Millisecond, _), T::Timestamp(Second, _)) => true,
        (T::Timestamp(unit, _), T::Timestamp(_, zone)) => return T::Timestamp(*unit, zone.clone()),
        (
            T::Int64,
            T::Timestamp(..) | T::Time64(Microsecond | Nanosecond) | T::Duration(_) | T::Date64,
        )
        | (T::Int32 | T::Time32(_), T::Time32(Second))
        | (T::Date32, T::Date64)
        | (T::Interval(_), T::Interval(_))
        | (T::Utf8 | T::Binary, T::Utf8 | T::LargeUtf8 | T::Utf8View)
        | (T::Binary, T::LargeBinary | T::BinaryView) => true,
        (
            T::Decimal128(precision, scale) | T::Decimal256(precision, scale),
            T::Decimal32(p, s) | T::Decimal64(p, s) | T::Decimal128(p, s) | T::Decimal256(p, s),
        ) => (precision, scale) == (p, s),
        _ => false,
    };
    if is_restored { stored.clone() } else { plain }
}

/// `values` inside the dictionaries and run-end encodings that `stored` has around its values.
pub(super) fn restore_encodings(values: DataType, stored: &DataType) -> DataType {
    match stored {
        DataType::Dictionary(key, inner) if key.is_dictionary_key_type() => {
            DataType::Dictionary(key.clone(), Box::new(restore_encodings(values, inner)))
        }
        DataType::RunEndEncoded(ends, inner)
            if ends.data_type().is_run_ends_type() && !ends.is_nullable() =>
        {
            let inner =
                Field::clone(inner).with_data_type(restore_encodings(values, inner.data_type()));
            DataType::RunEndEncoded(Arc::clone(ends), Arc::new(inner))
        }
        _ => values,
    }
}

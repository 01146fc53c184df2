//! The Arrow schema in the footer's key-value metadata: an IPC schema message in base64.

use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::FIELD_ID_KEY;
use super::compatible::portable_schema;
use crate::array::types::{any_field, map_schema};
use crate::codec::last_parsed::LastParsed;
use crate::format::parquet::metadata::footer::{CREATED_BY_PREFIX, Footer};
use crate::schema::binary_metadata::to_bytes;
use crate::schema::flatbuffer::{INT128_STAND_INS, Root, SchemaBuffer};
use crate::schema::foreign_metadata::{INT128_KEY, without_empty_zone};
use crate::schema::table_metadata::ORDER_KEY;
use crate::settings::limits::{Limit, Limits};

/// The key that every Arrow implementation uses.
const ARROW_SCHEMA_KEY: &str = "ARROW:schema";
/// Holds the exact schema when `ARROW:schema` has replacements for some types.
const EXACT_SCHEMA_KEY: &str = "tailrace:schema";
pub(super) const HINT_KEYS: [&str; 2] = [EXACT_SCHEMA_KEY, ARROW_SCHEMA_KEY];

/// What precedes the length of an IPC message since Arrow 0.15.
const CONTINUATION_MARKER: [u8; 4] = [0xff; 4];

/// The footer's key-value metadata: the schema's own, then `extra`, then the schema itself.
pub(crate) fn metadata_with_hint(
    schema: &Schema,
    extra: &[(String, String)],
) -> Vec<(String, Vec<u8>)> {
    let mut exact = schema.clone();
    for (key, value) in extra {
        exact.metadata.insert(key, value);
    }
    for key in HINT_KEYS.into_iter().chain([ORDER_KEY]) {
        exact.metadata.remove(key);
    }
    let mut pairs: Vec<_> = exact
        .metadata
        .iter()
        .map(|(key, value)| to_bytes(key, value))
        .map(|(key, value)| (key.to_owned(), value.into_owned()))
        .collect();
    let replaced = portable_schema(&exact);
    pairs.push((ARROW_SCHEMA_KEY.to_owned(), encode_schema(&replaced).into()));
    if replaced != exact {
        pairs.push((EXACT_SCHEMA_KEY.to_owned(), encode_schema(&exact).into()));
    }
    pairs
}

/// Removes the schema from `pairs` if all readers make just those fields of the Parquet types.
pub(crate) fn drop_needless_hint(pairs: &mut Vec<(String, Vec<u8>)>, schema: &Schema) {
    use DataType::*;
    let is_implied = |field: &FieldRef| {
        let is_plain = match field.data_type() {
            Boolean | Float32 | Float64 | Utf8 | Binary | Date32 => true,
            Decimal128(precision, scale) => u8::try_from(*scale).is_ok_and(|it| it <= *precision),
            Timestamp(unit, zone) => {
                *unit != TimeUnit::Second && zone.as_deref().is_none_or(|zone| zone == "UTC")
            }
            other => other.is_integer(),
        };
        let is_id = |text: &str| {
            text.parse::<i32>()
                .is_ok_and(|id| id >= 0 && id.to_string() == text)
        };
        let mut metadata = field.metadata().iter();
        is_plain && metadata.all(|(key, text)| key == FIELD_ID_KEY && is_id(text))
    };
    if schema.fields().iter().all(is_implied) {
        pairs.retain(|(key, _)| !HINT_KEYS.contains(&key.as_str()));
    }
}

pub(super) fn encode_schema(schema: &Schema) -> String {
    let has_int128 = any_field(schema.fields(), &|field| {
        field.metadata().contains_key(INT128_KEY)
    });
    let with_integers = has_int128.then(|| map_schema(schema, &int128_as_integer));
    let message = IpcDataGenerator::default()
        .schema_to_bytes_with_dictionary_tracker(
            with_integers.as_ref().unwrap_or(schema),
            &mut DictionaryTracker::new(true),
            &IpcWriteOptions::default(),
        )
        .ipc_message;
    let edited = SchemaBuffer::new(&message, Root::Message)
        .and_then(|it| it.widen_integers(INT128_KEY)?.unescape_metadata());
    let mut message = edited.map_or(message, |edited| edited.bytes);
    message.resize(message.len().next_multiple_of(4), 0);
    let len = (message.len() as u32).to_le_bytes();
    BASE64_STANDARD.encode([&CONTINUATION_MARKER[..], &len, &message].concat())
}

/// arrow-ipc cannot write a 128-bit integer, so it gets one of 64 bits to be widened.
fn int128_as_integer(mut field: Field) -> Field {
    match field
        .metadata()
        .get(INT128_KEY)
        .filter(|_| *field.data_type() == DataType::FixedSizeBinary(16))
    {
        Some(sign) if sign == "signed" => field.set_data_type(DataType::Int64),
        Some(_) => field.set_data_type(DataType::UInt64),
        None => drop(field.metadata_mut().remove(INT128_KEY)),
    }
    field
}

fn int128_as_bytes(mut field: Field) -> Field {
    for (width, sign) in INT128_STAND_INS.into_iter().zip(["unsigned", "signed"]) {
        if *field.data_type() == DataType::FixedSizeBinary(width) {
            field.set_data_type(DataType::FixedSizeBinary(16));
            field.metadata_mut().insert(INT128_KEY, sign);
        }
    }
    field
}

/// The Arrow schema that the writer stored. It is only a hint, so one that cannot be read is none.
pub(super) fn decode_hint(footer: &Footer, limits: &Limits) -> Option<Schema> {
    let mut schema = decode_schema(ARROW_SCHEMA_KEY, footer, limits)?;
    // Another tool that rewrites the file copies our key, whatever it did to the columns.
    let created_by = footer.created_by.as_deref().unwrap_or_default();
    if created_by.starts_with(CREATED_BY_PREFIX)
        && let Some(exact) = decode_schema(EXACT_SCHEMA_KEY, footer, limits)
        // An older release may have replaced fewer types.
        && portable_schema(&exact).fields == portable_schema(&schema).fields
    {
        schema.fields = exact.fields;
    }
    for key in HINT_KEYS {
        schema.metadata.remove(key);
    }
    Some(schema)
}

fn decode_schema(key: &str, footer: &Footer, limits: &Limits) -> Option<Schema> {
    let (_, text) = footer
        .key_value_metadata
        .iter()
        .find(|pair| pair.0 == key)?;
    static LAST_HINT: LastParsed<Schema> = LastParsed::new();
    let parse = || parse_schema(text, limits).ok_or(());
    LAST_HINT.get_or_parse(text, limits, parse).ok()
}

fn parse_schema(text: &[u8], limits: &Limits) -> Option<Schema> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    // A length precedes the message, with or without the marker. A bare message is read too.
    let message = bytes
        .strip_prefix(&CONTINUATION_MARKER)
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
    let parse = |bytes: &[u8]| {
        let message = arrow_ipc::root_as_message_with_opts(&bounds, bytes).ok()?;
        arrow_ipc::convert::try_fb_to_schema(message.header_as_schema()?).ok()
    };
    let repair = |bytes: &[u8]| {
        let repaired = SchemaBuffer::new(bytes, Root::Message)?
            .drop_features()?
            .escape_metadata()?
            .hide_unknown_types()?;
        Some(map_schema(&parse(&repaired.bytes)?, &int128_as_bytes))
    };
    let schema = [message.unwrap_or_default(), &bytes]
        .into_iter()
        .find_map(|bytes| parse(bytes).or_else(|| repair(bytes)))?;
    Some(map_schema(&schema, &without_empty_zone))
}

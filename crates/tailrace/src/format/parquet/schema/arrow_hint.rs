//! The Arrow schema in the footer's key-value metadata: an IPC schema message in base64.

use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::Schema;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::compatible::portable_schema;
use crate::error::{Result, error};
use crate::format::parquet::metadata::footer::{CREATED_BY_PREFIX, Footer};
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
) -> Vec<(String, String)> {
    let mut exact = schema.clone();
    for (key, value) in extra {
        exact.metadata.insert(key, value);
    }
    for key in HINT_KEYS {
        exact.metadata.remove(key);
    }
    let mut pairs: Vec<_> = exact
        .metadata
        .iter()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let replaced = portable_schema(&exact);
    pairs.push((ARROW_SCHEMA_KEY.to_owned(), encode_schema(&replaced)));
    if replaced != exact {
        pairs.push((EXACT_SCHEMA_KEY.to_owned(), encode_schema(&exact)));
    }
    pairs
}

pub(super) fn encode_schema(schema: &Schema) -> String {
    let message = IpcDataGenerator::default()
        .schema_to_bytes_with_dictionary_tracker(
            schema,
            &mut DictionaryTracker::new(true),
            &IpcWriteOptions::default(),
        )
        .ipc_message;
    let len = (message.len() as u32).to_le_bytes();
    BASE64_STANDARD.encode([&CONTINUATION_MARKER[..], &len, &message].concat())
}

/// The Arrow schema that the writer stored, if it stored one.
pub(super) fn decode_hint(footer: &Footer, limits: &Limits) -> Result<Option<Schema>> {
    let Some(mut schema) = decode_schema(ARROW_SCHEMA_KEY, footer, limits)? else {
        return Ok(None);
    };
    // Another tool that rewrites the file copies our key, whatever it did to the columns.
    let created_by = footer.created_by.as_deref().unwrap_or_default();
    if created_by.starts_with(CREATED_BY_PREFIX)
        && let Some(exact) = decode_schema(EXACT_SCHEMA_KEY, footer, limits)?
        // An older release may have replaced fewer types.
        && portable_schema(&exact).fields == portable_schema(&schema).fields
    {
        schema.fields = exact.fields;
    }
    for key in HINT_KEYS {
        schema.metadata.remove(key);
    }
    Ok(Some(schema))
}

fn decode_schema(key: &str, footer: &Footer, limits: &Limits) -> Result<Option<Schema>> {
    let Some((_, text)) = footer.key_value_metadata.iter().find(|pair| pair.0 == key) else {
        return Ok(None);
    };
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(Corrupt, "the schema under {key} is damaged: {cause}")
    };
    let bytes = BASE64_STANDARD
        .decode(text)
        .map_err(|cause| damaged(&cause))?;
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

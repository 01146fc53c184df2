//! Metadata values that are not UTF-8. arrow-rs holds only text, so in a schema such a value is in
//! base64, under its key with a prefix.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

const PREFIX: &str = "tailrace.base64:";

/// A file's pair as a schema holds it.
pub(crate) fn to_text(key: &str, value: &[u8]) -> (String, String) {
    match str::from_utf8(value) {
        Ok(text) => (key.to_owned(), text.to_owned()),
        Err(_) => (format!("{PREFIX}{key}"), BASE64_STANDARD.encode(value)),
    }
}

/// A schema's pair as a file holds it.
pub(crate) fn to_bytes<'a>(key: &'a str, value: &'a str) -> (&'a str, Cow<'a, [u8]>) {
    let decoded = key
        .strip_prefix(PREFIX)
        .and_then(|key| Some((key, BASE64_STANDARD.decode(value).ok()?.into())));
    decoded.unwrap_or((key, value.as_bytes().into()))
}

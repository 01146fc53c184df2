//! Turns a store's errors into ours, without secrets.

use std::error::Error as StdError;
use std::iter::successors;

use object_store::Error as StoreError;

use crate::error::{Error, ErrorKind};
use crate::io::location::redact;

const MAX_LETTERS: usize = 600;

/// The original is the [source](StdError::source), unless it shows a secret.
pub(crate) fn store_error(error: StoreError, secrets: &[String]) -> Error {
    let message = describe(&error, secrets);
    // A refused listing or completion comes without a kind.
    let by_status = || match () {
        () if message.contains("status code: 404") => ErrorKind::NotFound,
        () if message.contains("status code: 403") => ErrorKind::PermissionDenied,
        () if message.contains("status code: 412") => ErrorKind::Changed,
        () => ErrorKind::Io,
    };
    let ours = Error::new(kind_of(&error).unwrap_or_else(by_status), &message);
    let shown = format!("{error} {error:?}");
    let mut secrets = secrets
        .iter()
        .map(String::as_str)
        .chain(["sig=", "Signature="]);
    match secrets.any(|secret| shown.contains(secret)) {
        true => ours,
        false => ours.caused_by(error),
    }
}

/// The kind that `error` or one of its causes states.
pub(super) fn kind_of(error: &(dyn StdError + 'static)) -> Option<ErrorKind> {
    causes(error).find_map(|cause| {
        if let Some(ours) = cause.downcast_ref::<Error>() {
            return Some(ours.kind());
        }
        match cause.downcast_ref()? {
            StoreError::NotFound { .. } => Some(ErrorKind::NotFound),
            StoreError::AlreadyExists { .. } => Some(ErrorKind::AlreadyExists),
            StoreError::Precondition { .. } => Some(ErrorKind::Changed),
            StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. } => {
                Some(ErrorKind::PermissionDenied)
            }
            StoreError::NotImplemented { .. } | StoreError::NotSupported { .. } => {
                Some(ErrorKind::Unsupported)
            }
            _ => None,
        }
    })
}

/// The error and its root cause, on one line.
pub(crate) fn describe(error: &(dyn StdError + 'static), secrets: &[String]) -> String {
    let mut text = error.to_string();
    let root = causes(error)
        .last()
        .map(ToString::to_string)
        .unwrap_or_default();
    if !text.contains(&root) {
        text = format!("{text}: {root}");
    }
    if let Some(start) = text.find("<?xml").or_else(|| text.find("<Error")) {
        let said: Vec<_> = ["Code", "Message"]
            .iter()
            .filter_map(|tag| element(&text, tag))
            .collect();
        text = format!("{}{}", &text[..start], said.join(": "));
    }
    for secret in secrets {
        text = text.replace(secret, "(hidden)");
    }
    let words: Vec<_> = text.split_whitespace().map(redact_word).collect();
    words.join(" ").chars().take(MAX_LETTERS).collect()
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    successors(Some(error), |&error| error.source())
}

pub(super) fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{tag}>"))?.1.split('<').next()
}

fn redact_word(word: &str) -> String {
    let (before, url) = word.split_at(word.find("http").unwrap_or(0));
    format!("{before}{}", redact(url))
}

//! What the layers below `options` need to declare `KEY=VALUE` options and to parse their values.

pub(crate) mod by_format;
pub(crate) mod limits;
pub(crate) mod size;

use std::fmt::Display;
use std::str::FromStr;

use crate::error::{Result, error};

/// One `KEY=VALUE` option of `O`.
pub(crate) struct Setting<O> {
    /// Such as `parquet.page-size`. A key that takes a name, such as a column's, says so after a
    /// colon: `parquet.metadata:KEY` requires one and `parquet.encoding[:COLUMN]` allows one.
    pub(crate) key: &'static str,
    pub(crate) help: &'static str,
    /// Gets the options, the name after the colon (or "") and the value.
    pub(crate) apply: fn(&mut O, &str, &str) -> Result<()>,
}

/// A word as the docs spell it: lower case, with hyphens.
pub(crate) fn normalise(word: &str) -> String {
    word.trim().to_ascii_lowercase().replace('_', "-")
}

/// The words as a list in a sentence: "a, b or c".
pub(crate) fn alternatives(words: impl IntoIterator<Item: Display>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| word.to_string()).collect();
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// "; did you mean `x`?" for the nearest of `known`, or nothing if none is near.
pub(crate) fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let scored = known.into_iter().map(|name| (likeness(name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score >= 0.5 => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

/// The value that `text` names, in any letter case. `what` is the kind of thing, for the error.
pub(crate) fn parse_choice<T: Copy>(what: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let typed = normalise(text);
    if let Some((_, value)) = choices.iter().find(|(name, _)| *name == typed) {
        return Ok(*value);
    }
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let hint = suggest(&typed, names.iter().copied());
    Err(error!(
        Usage,
        "`{text}` is not {what} ({}){hint}",
        names.join(", ")
    ))
}

pub(crate) fn parse_bool(text: &str) -> Result<bool> {
    match normalise(text).as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(error!(Usage, "`{text}` is neither true nor false")),
    }
}

pub(crate) fn parse_number<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    let number = text.trim().replace('_', "").parse();
    number.map_err(|cause| error!(Usage, "`{text}` is not a usable number: {cause}"))
}

//! The symbols that Avro and Polars list in the metadata of an enum column.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, StringArray};
use arrow_schema::{DataType, Field};
use serde_json::json;

use super::convert::cast;
use super::foreign_metadata::{AVRO_SYMBOLS_KEY, ENUM_KEYS};
use crate::array::types::value_type;
use crate::error::{Result, error};

pub(super) const KEYS: [&str; 3] = [AVRO_SYMBOLS_KEY, ENUM_KEYS[0], ENUM_KEYS[1]];

fn listed(field: &Field) -> Option<(&'static str, &String)> {
    KEYS.into_iter()
        .find_map(|key| Some((key, field.metadata().get(key)?)))
}

/// Avro's are JSON. Polars puts each one's length and a semicolon before it.
fn symbols(field: &Field) -> Option<Vec<String>> {
    let (key, text) = listed(field).filter(|_| value_type(field.data_type()).is_string())?;
    if key == AVRO_SYMBOLS_KEY {
        return serde_json::from_str(text).ok();
    }
    let (mut symbols, mut rest) = (Vec::new(), text.as_str());
    while let Some((len, after)) = rest.split_once(';') {
        let (symbol, after) = after.split_at_checked(len.parse().ok()?)?;
        symbols.push(symbol.to_owned());
        rest = after;
    }
    rest.is_empty().then_some(symbols)
}

/// Gives `merged` the symbols of both fields, or none if no list is true of both. Returns whether it
/// had to drop them.
pub(super) fn merge(a: &Field, b: &Field, merged: &mut Field) -> bool {
    if listed(a) == listed(b) || a.data_type().is_null() || b.data_type().is_null() {
        return false;
    }
    merged
        .metadata_mut()
        .retain(|key, _| !KEYS.contains(&key.as_str()));
    let (Some((key, _)), Some(mut ours), Some(theirs)) = (listed(a), symbols(a), symbols(b)) else {
        return true;
    };
    let is_within = |some: &[String], all: &[String]| {
        let mut all = all.iter();
        some.iter().all(|symbol| all.any(|other| other == symbol))
    };
    if is_within(&ours, &theirs) {
        ours = theirs;
    } else if key == AVRO_SYMBOLS_KEY {
        let known: HashSet<_> = ours.iter().cloned().collect();
        ours.extend(theirs.into_iter().filter(|symbol| !known.contains(symbol)));
    } else if !is_within(&theirs, &ours) {
        // Polars sorts by the order of the symbols, and the two disagree on that.
        return true;
    }
    let text = match key {
        AVRO_SYMBOLS_KEY => json!(ours).to_string(),
        _ => ours
            .iter()
            .map(|symbol| format!("{};{symbol}", symbol.len()))
            .collect(),
    };
    merged.metadata_mut().insert(key, text);
    false
}

/// `array` as keys into the symbols of `to`, if it has some and `from` has other ones.
pub(super) fn convert(array: &ArrayRef, from: &Field, to: &Field) -> Option<Result<ArrayRef>> {
    if listed(to).is_none_or(|wanted| listed(from) == Some(wanted))
        || !value_type(array.data_type()).is_string()
    {
        return None;
    }
    let symbols = symbols(to)?;
    let rekey = || {
        let positions: HashMap<_, _> = symbols.iter().map(String::as_str).zip(0..).collect();
        let texts = cast(array, &DataType::LargeUtf8)?;
        let key = |text| {
            positions
                .get(text)
                .copied()
                .ok_or_else(|| error!(Value, "`{text}` is not a symbol of the enum"))
        };
        let keys = texts
            .as_string::<i64>()
            .iter()
            .map(|text| text.map(key).transpose());
        let keys = keys.collect::<Result<_>>()?;
        let values = Arc::new(StringArray::from_iter_values(&symbols));
        cast(
            &DictionaryArray::<Int32Type>::try_new(keys, values)?,
            to.data_type(),
        )
    };
    Some(rekey())
}

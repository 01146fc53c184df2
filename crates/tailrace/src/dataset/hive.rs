//! The columns that `key=value` folders give.

use std::sync::Arc;

use arrow_array::types::Date32Type;
use arrow_cast::parse::Parser;
use arrow_schema::{DataType, Field};
use percent_encoding::percent_decode_str;

use crate::error::{Result, error};
use crate::io::source::Source;

/// What Hive and Spark name the folder for a null.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values of the `key=value` folders in a file's path.
pub(crate) fn in_path(relative: &str) -> Result<Vec<(String, Option<String>)>> {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(error!(
            Value,
            "a folder's name in `{relative}` does not decode to UTF-8"
        )),
    };
    let folders = relative.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders
        .split('/')
        .filter_map(|name| name.split_once('='))
        .filter(|(key, _)| !key.is_empty());
    pairs
        .map(|(key, value)| {
            Ok((
                decode(key)?,
                Some(decode(value)?).filter(|_| value != NULL_FOLDER),
            ))
        })
        .collect()
}

/// Each key in the order of first appearance, and what holds its values.
#[derive(Default)]
pub(crate) struct Keys(Vec<(String, Kind)>);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Null,
    Integer,
    Date,
    Text,
}

impl Kind {
    /// A number or a date only if it would be written back the same, so `007` stays text.
    fn of(value: Option<&str>) -> Self {
        let Some(text) = value else {
            return Self::Null;
        };
        let date = || Date32Type::parse(text).and_then(Date32Type::to_naive_date_opt);
        if text.parse::<i64>().is_ok_and(|it| it.to_string() == text) {
            Self::Integer
        } else if date().is_some_and(|it| it.to_string() == text) {
            Self::Date
        } else {
            Self::Text
        }
    }
}

impl Keys {
    /// Those of `sources`, and of the listings that they were chosen from.
    pub(crate) fn of(sources: &[Source]) -> Self {
        let mut keys = Self::default();
        for source in sources {
            for (key, kind) in source.listed_keys.iter().flat_map(|listed| &listed.0) {
                keys.add(key, *kind);
            }
            for (key, value) in &source.partition {
                keys.add(key, Kind::of(value.as_deref()));
            }
        }
        keys
    }

    /// Has each of `sources` give the columns of them all, whichever are read together.
    pub(crate) fn share(sources: &mut [Source]) {
        let keys = Arc::new(Self::of(sources));
        for source in sources {
            source.listed_keys = Some(Arc::clone(&keys));
        }
    }

    fn add(&mut self, key: &str, kind: Kind) {
        match self.0.iter_mut().find(|(known, _)| known == key) {
            None => self.0.push((key.to_owned(), kind)),
            Some((_, known @ Kind::Null)) => *known = kind,
            Some((_, known)) if kind != *known && kind != Kind::Null => *known = Kind::Text,
            Some(_) => {}
        }
    }

    pub(crate) fn fields(self, views: bool) -> Vec<Field> {
        let data_type = |kind| match kind {
            Kind::Integer => DataType::Int64,
            Kind::Date => DataType::Date32,
            Kind::Null | Kind::Text if views => DataType::Utf8View,
            Kind::Null | Kind::Text => DataType::Utf8,
        };
        let field = |(key, kind)| Field::new(key, data_type(kind), true);
        self.0.into_iter().map(field).collect()
    }
}

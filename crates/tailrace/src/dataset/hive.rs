//! Hive partitioning: the columns that `key=value` directories give.

use std::collections::{HashMap, HashSet};

use arrow_array::types::Date32Type;
use arrow_cast::parse::Parser;
use arrow_schema::{DataType, Field, Metadata};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::file::DataFile;
use crate::array::types::value_type;
use crate::error::{Result, error};
use crate::options::ReadOptions;
use crate::schema::exact::{NULL_VALUE, NULL_WORD};
use crate::schema::table_metadata::partition_keys::recorded;

/// One file's keys and values, outermost directory first.
pub(crate) type PartitionValues = Vec<(String, Option<String>)>;

/// The most bytes in a file name, on every common file system.
const MAX_NAME_BYTES: usize = 255;

/// Where the rows with one value of each key go.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Partition {
    /// Escaped, and with a final slash, as in `a=1/b=x/`.
    pub(crate) directory: String,
    pub(crate) values: PartitionValues,
}

impl Partition {
    /// Fails on a value that no directory can stand for.
    pub(crate) fn new(values: PartitionValues) -> Result<Self> {
        let mut directory = String::new();
        for (key, value) in &values {
            directory += &directory_name(key, value.as_deref()).map_err(|it| it.in_column(key))?;
            directory.push('/');
        }
        Ok(Self { directory, values })
    }
}

/// DuckDB and Polars do not decode a key's name, so it must need no escaping.
pub(crate) fn check_key_name(name: &str) -> Result<()> {
    let is_special =
        |letter: &char| letter.is_ascii_control() || r#"/\=%:*?"<>|"#.contains(*letter);
    let cause = match name.chars().find(is_special) {
        Some(letter) => {
            format!("have {letter:?} in it, since not all readers decode a directory's key")
        }
        None if name.is_empty() => "be empty".to_owned(),
        None if name.starts_with(['_', '.']) => {
            "start with `_` or `.`, since readers skip such directories".to_owned()
        }
        None => return Ok(()),
    };
    Err(error!(
        Usage,
        "the name of a partition key cannot {cause}; rename the column"
    ))
}

fn directory_name(key: &str, value: Option<&str>) -> Result<String> {
    let value = match value {
        None => NULL_VALUE.to_owned(),
        // Escaping would not help, since readers compare after they have decoded.
        Some(NULL_VALUE) => {
            return Err(error!(
                Value,
                "the text `{NULL_VALUE}` cannot be a partition's value, since it stands for null"
            ));
        }
        Some(text) => escape(text),
    };
    within_limit(format!("{key}={value}"))
}

fn within_limit(name: String) -> Result<String> {
    if name.len() > MAX_NAME_BYTES {
        let start: String = name.chars().take(40).collect();
        return Err(error!(
            Value,
            "the directory `{start}…` would have a name of {} bytes, and the most is {MAX_NAME_BYTES}",
            name.len()
        ));
    }
    Ok(name)
}

/// Percent-encodes what a path, a URL, a glob or Windows gives a meaning to. Spark decodes each
/// escape as a character of its own, so only ASCII may be escaped.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        let is_plain = match letter {
            // DuckDB 1 takes this word for null.
            _ if at == 0 && text.eq_ignore_ascii_case(NULL_WORD) => false,
            // Windows drops a final dot, and Spark skips what looks like an unfinished copy.
            '.' => at + 1 < text.len() && &text[at..] != "._COPYING_",
            '-' | '_' => true,
            _ => letter.is_ascii_alphanumeric() || !letter.is_ascii(),
        };
        match is_plain {
            true => escaped.push(letter),
            false => escaped += percent_encode_byte(letter as u8),
        }
    }
    escaped
}

/// Another name for the partition called `name`, which no change of case makes that of another.
pub(super) fn with_letters_escaped(name: &str) -> Result<String> {
    match name.split_once('=') {
        // Our reader would take the escaped form of this for text, and others for null.
        Some((key, value)) if value != NULL_VALUE => {
            let escape = |letter: char| match letter.is_ascii() && !letter.is_ascii_digit() {
                true => percent_encode_byte(letter as u8).to_owned(),
                false => letter.to_string(),
            };
            let value = percent_decode_str(value).decode_utf8_lossy();
            within_limit(format!(
                "{key}={}",
                String::from_iter(value.chars().map(escape))
            ))
        }
        _ => Ok(name.to_owned()),
    }
}

/// Reads the `key=value` directories in a file's path.
pub(super) fn parse_path(relative: &str) -> Result<PartitionValues> {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(error!(
            Value,
            "a directory's name in `{relative}` does not decode to UTF-8"
        )),
    };
    let (directories, _file_name) = relative.rsplit_once('/').unwrap_or_default();
    directories
        .split('/')
        .filter_map(|name| name.split_once('='))
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| {
            let decoded = (value != NULL_VALUE).then(|| decode(value));
            Ok((decode(key)?, decoded.transpose()?))
        })
        .collect()
}

/// For each input, the `key=value` directories above it in which the inputs differ. `paths` are those
/// of the inputs' files, or of their directories with a final slash.
pub(super) fn differing_keys(paths: &[String]) -> Vec<PartitionValues> {
    // The user did not point at these directories, so a name that does not decode is no partition.
    let parse = |path: &String| {
        let directories = path
            .split_inclusive('/')
            .filter_map(|name| parse_path(name).ok());
        HashMap::<_, _>::from_iter(
            directories
                .flatten()
                .enumerate()
                .map(|(depth, (key, value))| (key, (depth, value))),
        )
    };
    let all: Vec<_> = paths.iter().map(parse).collect();
    let mut differing = Vec::new();
    let mut seen = HashSet::new();
    for (key, (depth, value)) in all.iter().flatten() {
        if seen.insert(key)
            && all
                .iter()
                .any(|other| other.get(key).map(|(_, it)| it) != Some(value))
        {
            differing.push((depth, key));
        }
    }
    differing.sort();
    let values = all.iter().map(|own| {
        let pair = |key: &String| Some((key.clone(), own.get(key)?.1.clone()));
        differing.iter().filter_map(|(_, key)| pair(key)).collect()
    });
    values.collect()
}

/// Each key in the order of first appearance, with the type that holds all its values.
#[derive(Clone, Default, PartialEq)]
pub(super) struct PartitionKeys(Vec<(String, KeyType)>);

#[derive(Clone, Copy, PartialEq)]
enum KeyType {
    Null,
    /// Null among numbers or dates, and otherwise text.
    NullWord,
    Integer,
    Date,
    Text,
}

impl KeyType {
    /// A value is a number or a date only if it prints back the same, so `007` stays text.
    fn of(value: Option<&str>) -> Self {
        let Some(text) = value else {
            return Self::Null;
        };
        let date = || Date32Type::parse(text).and_then(Date32Type::to_naive_date_opt);
        let integer = text.parse::<i64>();
        if text == NULL_WORD {
            Self::NullWord
        } else if integer.is_ok_and(|integer| integer.to_string() == text) {
            Self::Integer
        } else if date().is_some_and(|date| date.to_string() == text) {
            Self::Date
        } else {
            Self::Text
        }
    }

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, only) | (only, Self::Null) => only,
            (Self::NullWord, only) | (only, Self::NullWord) => only,
            _ if self == other => self,
            _ => Self::Text,
        }
    }

    /// Another program may have passed our record on with other values, and `007` must not become 7.
    fn may_be(self, recorded: &DataType) -> bool {
        match value_type(recorded) {
            _ if matches!(self, Self::Null | Self::NullWord) => true,
            // Its largest values count as text.
            DataType::UInt64 => self != Self::Date,
            DataType::Date32 | DataType::Date64 => self == Self::Date,
            other => !other.is_integer() || self == Self::Integer,
        }
    }

    fn data_type(self, views: bool) -> DataType {
        match self {
            Self::Integer => DataType::Int64,
            Self::Date => DataType::Date32,
            Self::Null | Self::NullWord | Self::Text if views => DataType::Utf8View,
            Self::Null | Self::NullWord | Self::Text => DataType::Utf8,
        }
    }
}

impl PartitionKeys {
    /// The keys of `files`, and of the listings that they were chosen from.
    pub(super) fn of(files: &[DataFile]) -> Self {
        let mut keys = Self::default();
        for file in files {
            for (key, key_type) in file.listed_keys.iter().flat_map(|listed| &listed.0) {
                keys.add(key, *key_type);
            }
            keys.add_values(&file.partition);
        }
        keys
    }

    pub(super) fn add_values(&mut self, values: &PartitionValues) {
        for (key, value) in values {
            self.add(key, KeyType::of(value.as_deref()));
        }
    }

    /// Whether no further value can change the type of `key`.
    pub(super) fn is_text(&self, key: &str) -> bool {
        self.0.iter().any(|it| it.0 == key && it.1 == KeyType::Text)
    }

    fn add(&mut self, key: &str, key_type: KeyType) {
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, known)) => *known = known.merge(key_type),
            None => self.0.push((key.to_owned(), key_type)),
        }
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.0.iter().map(|(key, _)| key.clone()).collect()
    }

    /// The columns, with the types that `options` cast them to, or else that a file's `metadata` records.
    pub(super) fn into_fields(self, metadata: &Metadata, options: &ReadOptions) -> Vec<Field> {
        let field = |(key, key_type): (String, KeyType)| match recorded(metadata, &key)
            .filter(|it| key_type.may_be(it.data_type()))
        {
            Some(text) if options.views && text.data_type().is_string() => {
                text.with_data_type(DataType::Utf8View)
            }
            Some(recorded) => recorded,
            None => Field::new(key, key_type.data_type(options.views), true),
        };
        let fields = self.0.into_iter().map(field);
        fields.map(|key| options.casts.retype_key(key)).collect()
    }
}

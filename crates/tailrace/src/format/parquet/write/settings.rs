//! The write options as keys and values in text.

use super::options::{ColumnOptions, Encoding, PageVersion, ParquetWriteOptions, SortingColumn};
use crate::compress::Compression;
use crate::error::Result;
use crate::settings::by_format::FormatOptions;
use crate::settings::size::parse_size;
use crate::settings::{Setting, normalise, parse_bool, parse_choice, parse_number};

const ENCODINGS: &[(&str, Encoding)] = &[
    ("auto", Encoding::Auto),
    ("plain", Encoding::Plain),
    ("dictionary", Encoding::Dictionary),
    ("delta", Encoding::Delta),
    ("delta-length", Encoding::DeltaLength),
    ("byte-stream-split", Encoding::ByteStreamSplit),
    ("alp", Encoding::Alp),
];

impl Encoding {
    /// The name under which the option `parquet.encoding` takes it.
    pub(super) fn setting_name(self) -> &'static str {
        ENCODINGS
            .iter()
            .find(|row| row.1 == self)
            .map_or("", |row| row.0)
    }
}

/// A setting that passes its parsed value to a builder method.
macro_rules! setting {
    ($key:literal, $method:ident, $parse:expr, $help:literal) => {
        Setting {
            key: concat!("parquet.", $key),
            help: $help,
            apply: |options, _, text| {
                options.update(|parquet: ParquetWriteOptions| Ok(parquet.$method($parse(text)?)))
            },
        }
    };
}

/// The same for a method of [`ColumnOptions`].
macro_rules! column_setting {
    ($key:literal, $method:ident, $parse:expr, $help:literal) => {
        Setting {
            key: concat!("parquet.", $key, "[:COLUMN]"),
            help: $help,
            apply: |options, name, text| {
                let column = ColumnOptions::new().$method($parse(text)?);
                options.update(|parquet: ParquetWriteOptions| {
                    Ok(if name.is_empty() {
                        parquet.all_columns(column)
                    } else {
                        parquet.column(name, column)
                    })
                })
            },
        }
    };
}

pub(crate) static SETTINGS: &[Setting<FormatOptions>] = &[
    setting!(
        "row-group-rows",
        row_group_rows,
        parse_number,
        "most rows in a row group (1048576)"
    ),
    setting!(
        "row-group-bytes",
        row_group_bytes,
        parse_bytes,
        "most Arrow bytes in a row group (64MiB)"
    ),
    setting!(
        "page-rows",
        page_rows,
        parse_number,
        "most rows in a page (32768)"
    ),
    setting!(
        "page-size",
        page_size,
        parse_bytes,
        "most plain bytes in a page (1MiB)"
    ),
    setting!(
        "page-version",
        page_version,
        parse_version,
        "data pages v1 or v2 (v1)"
    ),
    setting!(
        "dictionary-size",
        dictionary_size,
        parse_bytes,
        "size at which a dictionary is given up (16MiB)"
    ),
    setting!(
        "drop-unused-values",
        drop_unused_values,
        parse_bool,
        "leave out an Arrow dictionary's unused values (unless it is ordered or an enum)"
    ),
    setting!(
        "statistics-size",
        statistics_size,
        parse_bytes,
        "length to which string bounds are shortened (64)"
    ),
    setting!(
        "page-index",
        page_index,
        parse_bool,
        "write page indexes (true)"
    ),
    setting!(
        "checksums",
        checksums,
        parse_bool,
        "write page checksums (true)"
    ),
    setting!(
        "compatible",
        compatible,
        parse_bool,
        "store only types that older engines know (false)"
    ),
    setting!(
        "sorted-by",
        sorted_by,
        parse_sorting,
        "record the rows' order, as in `day, at desc nulls first`"
    ),
    Setting {
        key: "parquet.metadata:KEY",
        help: "add a key-value pair to the footer",
        apply: |options, key, value| {
            options.update(|parquet: ParquetWriteOptions| Ok(parquet.metadata(key, value)))
        },
    },
    column_setting!(
        "encoding",
        encoding,
        parse_encoding,
        "auto, plain, dictionary, delta, delta-length, byte-stream-split or alp (auto)"
    ),
    column_setting!(
        "compression",
        compression,
        str::parse::<Compression>,
        "CODEC[:LEVEL] in place of the file's"
    ),
    column_setting!(
        "statistics",
        statistics,
        parse_bool,
        "record minimum and maximum values (true)"
    ),
    column_setting!(
        "bloom-filter",
        bloom_filter,
        parse_bool,
        "write bloom filters (false)"
    ),
    column_setting!(
        "bloom-filter-fpp",
        bloom_filter_fpp,
        parse_number,
        "a bloom filter's share of false positives (0.01)"
    ),
];

fn parse_bytes(text: &str) -> Result<usize> {
    Ok(parse_size(text)?.try_into().unwrap_or(usize::MAX))
}

fn parse_version(text: &str) -> Result<PageVersion> {
    match normalise(text).as_str() {
        "1" | "1.0" => Ok(PageVersion::V1),
        "2" | "2.0" => Ok(PageVersion::V2),
        _ => parse_choice(
            "a page version",
            text,
            &[("v1", PageVersion::V1), ("v2", PageVersion::V2)],
        ),
    }
}

fn parse_encoding(text: &str) -> Result<Encoding> {
    match normalise(text).as_str() {
        "rle-dictionary" | "plain-dictionary" => Ok(Encoding::Dictionary),
        "delta-binary-packed" | "delta-byte-array" => Ok(Encoding::Delta),
        "delta-length-byte-array" => Ok(Encoding::DeltaLength),
        _ => parse_choice("an encoding", text, ENCODINGS),
    }
}

/// Reads a list like that of SQL's `ORDER BY`.
fn parse_sorting(text: &str) -> Result<Vec<SortingColumn>> {
    let column = |mut text: &str| {
        let mut ends_in = |words: &str| {
            text = text.trim();
            let found = text.to_ascii_lowercase().ends_with(words);
            text = &text[..text.len() - if found { words.len() } else { 0 }];
            found
        };
        let nulls_first = !ends_in(" nulls last") && ends_in(" nulls first");
        let descending = !ends_in(" asc") && ends_in(" desc");
        SortingColumn::new(text.trim())
            .descending(descending)
            .nulls_first(nulls_first)
    };
    Ok(text
        .split(',')
        .filter(|item| !item.trim().is_empty())
        .map(column)
        .collect())
}

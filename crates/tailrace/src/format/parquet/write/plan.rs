//! Everything that the schema and the options settle before the first row.

use arrow_schema::Schema;
use parquet::schema::types::SchemaDescPtr;

use super::options::{ColumnOptions, Encoding, ParquetWriteOptions};
use super::schema::{Leaf, Step, Tree};
use super::settings::ENCODINGS;
use super::stored_schema;
use super::types::{Logical, Physical};
use crate::codec::request::EncodeRequest;
use crate::compress::{Codec, Compression, Method};
use crate::error::{Result, error};
use crate::settings::suggest;

/// What the open pages of all columns may hold between jobs.
const OPEN_PAGES_BYTES: usize = 32 << 20;

pub(super) struct Plan {
    pub(super) options: ParquetWriteOptions,
    pub(super) columns: Vec<Column>,
    pub(super) schema_elements: Vec<u8>,
    pub(super) schema_element_count: usize,
    pub(super) descriptor: SchemaDescPtr,
    pub(super) key_values: Vec<(String, String)>,
    /// For each of the options' sorting columns, its index in `columns`.
    pub(super) sorting: Vec<usize>,
    pub(super) group_bytes: usize,
    /// The rows of a full group, if each column had one short value a row.
    pub(super) expected_rows: usize,
    /// The most that one column keeps back while it waits for a page to fill.
    pub(super) open_page_bytes: usize,
}

/// A leaf and the options that hold for it.
pub(super) struct Column {
    pub(super) leaf: Leaf,
    pub(super) encoding: Encoding,
    pub(super) compression: Compression,
    pub(super) method: Option<Method>,
    pub(super) statistics: bool,
    /// The share of false positives, if there is to be a bloom filter.
    pub(super) bloom_filter: Option<f64>,
}

impl Plan {
    pub(super) fn new(schema: &Schema, general: &EncodeRequest) -> Result<Self> {
        let mut options: ParquetWriteOptions = general.by_format.get();
        check_sizes(&options)?;
        options.page_size = options.page_size.min(1 << 30);
        options.dictionary_size = options.dictionary_size.min(1 << 29);
        let mut tree = Tree::of(schema)?;
        let classic = options.compatible.then(|| stored_schema::classic(schema));
        if let Some(classic) = &classic {
            // The arrays keep their own types, so the way to the values stays the same.
            let arrays = std::mem::replace(&mut tree, Tree::of(classic)?).leaves;
            for (leaf, array) in tree.leaves.iter_mut().zip(arrays) {
                (leaf.steps, leaf.keys) = (array.steps, array.keys);
            }
        }
        let descriptor = tree.descriptor()?;
        let leaves = tree.leaves;
        let sorting = options
            .sorted_by
            .iter()
            .map(|it| sorting_index(&leaves, &it.name));
        let sorting = sorting.collect::<Result<_>>()?;
        let chosen = column_options(&leaves, &options)?;
        let compression = general.compression.unwrap_or(Codec::Snappy.into());
        let columns = leaves
            .into_iter()
            .zip(chosen)
            .map(|(leaf, chosen)| Column::new(leaf, chosen, compression));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let usual_bytes = (columns.len() << 17).clamp(64 << 20, 512 << 20);
        let group_bytes = options
            .row_group_bytes
            .unwrap_or(usual_bytes)
            .min(general.max_group_bytes);
        let row_bytes: usize = columns
            .iter()
            .map(|it| it.leaf.storage.physical.width())
            .sum();
        Ok(Self {
            schema_elements: tree.elements,
            schema_element_count: tree.element_count,
            key_values: stored_schema::key_values(
                classic.as_ref().unwrap_or(schema),
                &options.metadata,
            ),
            descriptor,
            sorting,
            group_bytes,
            expected_rows: options.row_group_rows.min(group_bytes / row_bytes.max(1)),
            open_page_bytes: (OPEN_PAGES_BYTES / columns.len().max(1))
                .max(4096)
                .min(options.page_size),
            columns,
            options,
        })
    }
}

impl Column {
    fn new(mut leaf: Leaf, options: ColumnOptions, compression: Compression) -> Result<Self> {
        let compression = options.compression.unwrap_or(compression);
        let method = match compression.codec() {
            Codec::None => None,
            Codec::Snappy => Some(Method::Snappy),
            Codec::Gzip => Some(Method::Gzip),
            Codec::Brotli => Some(Method::Brotli),
            Codec::Zstd => Some(Method::Zstd),
            Codec::Lz4 => Some(Method::Lz4Block),
            other => {
                return Err(error!(
                    Usage,
                    "Parquet has no codec {other}; use none, snappy, zstd, gzip, lz4 or brotli"
                ));
            }
        };
        method.map(Method::available).transpose()?;
        let fpp = options.bloom_filter_fpp.unwrap_or(0.01);
        if !(fpp > 0.0 && fpp < 1.0) {
            return Err(error!(
                Usage,
                "a bloom filter's share of false positives lies between 0 and 1, not at {fpp}"
            ));
        }
        let has_few_values =
            leaf.storage.physical == Physical::Boolean || leaf.storage.logical == Logical::Null;
        let encoding = if has_few_values {
            Encoding::Plain
        } else {
            options.encoding.unwrap_or_default()
        };
        if !matches!(encoding, Encoding::Auto | Encoding::Dictionary) && leaf.keys.take().is_some()
        {
            leaf.steps.push(Step::Expand);
        }
        Ok(Self {
            leaf,
            encoding,
            compression,
            method,
            statistics: options.statistics.unwrap_or(true),
            bloom_filter: (options.bloom_filter == Some(true) && !has_few_values).then_some(fpp),
        })
    }

    /// The codec's number in the footer.
    pub(super) fn codec_code(&self) -> i32 {
        match self.compression.codec() {
            Codec::Snappy => 1,
            Codec::Gzip => 2,
            Codec::Brotli => 4,
            Codec::Zstd => 6,
            Codec::Lz4 => 7,
            _ => 0,
        }
    }

    /// The name for messages.
    pub(super) fn name(&self) -> String {
        self.leaf.short_path.join(".")
    }
}

fn check_sizes(options: &ParquetWriteOptions) -> Result<()> {
    let sizes = [
        ("row-group-rows", options.row_group_rows),
        ("row-group-bytes", options.row_group_bytes.unwrap_or(1)),
        ("page-rows", options.page_rows),
        ("page-size", options.page_size),
        ("statistics-size", options.statistics_size),
    ];
    match sizes.iter().find(|(_, size)| *size == 0) {
        Some((name, _)) => Err(error!(Usage, "option `parquet.{name}` must be at least 1")),
        None => Ok(()),
    }
}

fn allows(encoding: Encoding, leaf: &Leaf) -> bool {
    let physical = leaf.storage.physical;
    match encoding {
        Encoding::Auto | Encoding::Plain => true,
        Encoding::Dictionary => physical != Physical::Boolean,
        // pyarrow cannot read the other encodings into a dictionary.
        _ if leaf.keys.is_some() => false,
        Encoding::Delta => !matches!(
            physical,
            Physical::Boolean | Physical::Float | Physical::Double
        ),
        Encoding::DeltaLength => physical == Physical::Bytes,
        Encoding::ByteStreamSplit => !matches!(physical, Physical::Boolean | Physical::Bytes),
    }
}

/// Each leaf's options. A longer path wins over a shorter one, and a later one over an earlier.
fn column_options(leaves: &[Leaf], options: &ParquetWriteOptions) -> Result<Vec<ColumnOptions>> {
    let fitted = |options: &ColumnOptions, leaf: &Leaf| {
        let encoding = options.encoding.filter(|it| allows(*it, leaf));
        ColumnOptions {
            encoding,
            ..*options
        }
    };
    let mut chosen: Vec<_> = leaves
        .iter()
        .map(|leaf| fitted(&options.all_columns, leaf))
        .collect();
    let mut named: Vec<_> = options.columns.iter().collect();
    named.sort_by_key(|(name, _)| name.matches('.').count());
    for (name, options) in named {
        let found = leaves_within(leaves, name)?;
        if let Some(encoding) = options.encoding
            && !found.iter().any(|index| allows(encoding, &leaves[*index]))
        {
            let (encoding, leaf) = (ENCODINGS[encoding as usize].0, &leaves[found[0]]);
            let kind = if leaf.keys.is_some() {
                "a dictionary of "
            } else {
                ""
            };
            let error = error!(
                Usage,
                "the encoding {encoding} cannot store {kind}{}", leaf.value_type
            );
            return Err(error.in_column(name));
        }
        for index in found {
            chosen[index] = fitted(options, &leaves[index]).or(&chosen[index]);
        }
    }
    Ok(chosen)
}

/// The indexes of the leaves at or below the dotted path `name`. There is at least one.
fn leaves_within(leaves: &[Leaf], name: &str) -> Result<Vec<usize>> {
    let starts_with_name = |path: &[String]| {
        let mut rest = name;
        for part in path {
            match rest.strip_prefix(part.as_str()) {
                Some("") => return true,
                Some(after) if after.starts_with('.') => rest = &after[1..],
                _ => break,
            }
        }
        false
    };
    let is_within =
        |leaf: &Leaf| starts_with_name(&leaf.short_path) || starts_with_name(&leaf.path);
    let found: Vec<_> = (0..leaves.len())
        .filter(|index| is_within(&leaves[*index]))
        .collect();
    if found.is_empty() {
        let names: Vec<_> = leaves
            .iter()
            .map(|leaf| leaf.short_path.join("."))
            .collect();
        let hint = suggest(name, names.iter().map(String::as_str));
        return Err(error!(
            Usage,
            "an option names the column `{name}`, which the schema lacks{hint}"
        ));
    }
    Ok(found)
}

fn sorting_index(leaves: &[Leaf], name: &str) -> Result<usize> {
    match leaves_within(leaves, name)?[..] {
        [index] if leaves[index].max_repetition == 0 => Ok(index),
        _ => {
            Err(error!(Usage, "a sorting column must hold one value for each row").in_column(name))
        }
    }
}

//! Parquet's own options for writing.

use crate::compress::Compression;
use crate::settings::by_format::OwnOptions;

/// How a column's values are laid out in its pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// A dictionary, or runs of booleans, where that is smaller, and plain values elsewhere.
    #[default]
    Auto,
    /// Plain values.
    Plain,
    /// A dictionary until it reaches its [size](ParquetWriteOptions::dictionary_size).
    Dictionary,
    /// `DELTA_BINARY_PACKED` for integers, and `DELTA_BYTE_ARRAY` for strings and binaries.
    Delta,
    /// `DELTA_LENGTH_BYTE_ARRAY`, for strings and binaries of varying length.
    DeltaLength,
    /// `BYTE_STREAM_SPLIT`, for numbers and other values of a fixed size.
    ByteStreamSplit,
    /// `ALP`, for floats that were decimals. Few readers know it yet.
    Alp,
}

/// The layout of data pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PageVersion {
    /// Levels and values are compressed together. Every reader knows it.
    #[default]
    V1,
    /// Levels stay uncompressed, and so do values that do not shrink.
    V2,
}

/// Options that can differ between columns. What is not set comes from the enclosing column, and
/// then from [`ParquetWriteOptions::all_columns`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ColumnOptions {
    pub(super) encoding: Option<Encoding>,
    pub(super) compression: Option<Compression>,
    pub(super) statistics: Option<bool>,
    pub(super) bloom_filter: Option<bool>,
    pub(super) bloom_filter_fpp: Option<f64>,
}

impl ColumnOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Given for a group of columns, it applies to those whose type allows it. It is an error if
    /// a named column has none.
    pub fn encoding(mut self, encoding: Encoding) -> Self {
        self.encoding = Some(encoding);
        self
    }

    /// Takes the place of [`WriteOptions::compression`](crate::WriteOptions::compression).
    pub fn compression(mut self, compression: impl Into<Compression>) -> Self {
        self.compression = Some(compression.into());
        self
    }

    /// Whether to record minimum and maximum values. The default is to do so.
    pub fn statistics(mut self, statistics: bool) -> Self {
        self.statistics = Some(statistics);
        self
    }

    /// Whether to write a bloom filter for each row group. The default is not to.
    pub fn bloom_filter(mut self, bloom_filter: bool) -> Self {
        self.bloom_filter = Some(bloom_filter);
        self
    }

    /// The share of absent values that a bloom filter may report as present. The default is 0.01.
    pub fn bloom_filter_fpp(mut self, probability: f64) -> Self {
        self.bloom_filter_fpp = Some(probability);
        self
    }

    pub(super) fn or(self, fallback: &Self) -> Self {
        Self {
            encoding: self.encoding.or(fallback.encoding),
            compression: self.compression.or(fallback.compression),
            statistics: self.statistics.or(fallback.statistics),
            bloom_filter: self.bloom_filter.or(fallback.bloom_filter),
            bloom_filter_fpp: self.bloom_filter_fpp.or(fallback.bloom_filter_fpp),
        }
    }
}

/// A column by which the rows are sorted.
#[derive(Clone, Debug)]
#[must_use]
pub struct SortingColumn {
    pub(super) name: String,
    pub(super) descending: bool,
    pub(super) nulls_first: bool,
}

impl SortingColumn {
    /// The column at this dotted path, ascending, with nulls last.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            descending: false,
            nulls_first: false,
        }
    }

    /// Whether the greatest value comes first.
    pub fn descending(mut self, descending: bool) -> Self {
        self.descending = descending;
        self
    }

    /// Whether nulls come before values.
    pub fn nulls_first(mut self, nulls_first: bool) -> Self {
        self.nulls_first = nulls_first;
        self
    }
}

/// How to write Parquet.
///
/// ```
/// use tailrace::WriteOptions;
/// use tailrace::parquet::{ColumnOptions, Encoding, ParquetWriteOptions};
///
/// let parquet = ParquetWriteOptions::new()
///     .row_group_rows(500_000)
///     .column("at", ColumnOptions::new().encoding(Encoding::Delta))
///     .column("user.id", ColumnOptions::new().bloom_filter(true));
/// let options = WriteOptions::new().parquet(parquet);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ParquetWriteOptions {
    pub(super) row_group_rows: usize,
    pub(super) row_group_bytes: Option<usize>,
    pub(super) page_rows: usize,
    pub(super) page_size: usize,
    pub(super) page_version: PageVersion,
    pub(super) dictionary_size: usize,
    pub(super) drop_unused_values: Option<bool>,
    pub(super) statistics_size: usize,
    pub(super) page_index: bool,
    pub(super) checksums: bool,
    pub(super) compatible: bool,
    pub(super) sorted_by: Vec<SortingColumn>,
    pub(super) metadata: Vec<(String, String)>,
    pub(super) all_columns: ColumnOptions,
    pub(super) columns: Vec<(String, ColumnOptions)>,
}

impl Default for ParquetWriteOptions {
    fn default() -> Self {
        Self {
            row_group_rows: 1 << 20,
            row_group_bytes: None,
            page_rows: 1 << 15,
            page_size: 1 << 20,
            page_version: PageVersion::V1,
            dictionary_size: 16 << 20,
            drop_unused_values: None,
            statistics_size: 64,
            page_index: true,
            checksums: true,
            compatible: false,
            sorted_by: Vec::new(),
            metadata: Vec::new(),
            all_columns: ColumnOptions::new(),
            columns: Vec::new(),
        }
    }
}

impl OwnOptions for ParquetWriteOptions {
    const FORMAT: &'static str = "Parquet";
}

impl ParquetWriteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most rows in a row group. The default is 1,048,576.
    pub fn row_group_rows(mut self, rows: usize) -> Self {
        self.row_group_rows = rows;
        self
    }

    /// The most bytes of Arrow data in a row group. The default is 64 MiB, or for a wide table
    /// 128 KiB a column, and it grows by the repeats of long values, up to 512 MiB in all. A
    /// dictionary column counts by its keys, and whatever is expanded counts at its full size.
    pub fn row_group_bytes(mut self, bytes: usize) -> Self {
        self.row_group_bytes = Some(bytes);
        self
    }

    /// The most rows in a page. The default is 32,768.
    pub fn page_rows(mut self, rows: usize) -> Self {
        self.page_rows = rows;
        self
    }

    /// About the most bytes of plain values in a page; no row is split. The default is 1 MiB.
    pub fn page_size(mut self, bytes: usize) -> Self {
        self.page_size = bytes;
        self
    }

    /// The layout of data pages.
    pub fn page_version(mut self, version: PageVersion) -> Self {
        self.page_version = version;
        self
    }

    /// The most bytes of values in a column chunk's dictionary. The default is
    /// 16 MiB. An Arrow dictionary is kept at any size.
    pub fn dictionary_size(mut self, bytes: usize) -> Self {
        self.dictionary_size = bytes;
        self
    }

    /// Whether to leave out the values of an Arrow dictionary that a row group does not use. Unless
    /// it is set, they stay only in an ordered or enum column.
    pub fn drop_unused_values(mut self, drop: bool) -> Self {
        self.drop_unused_values = Some(drop);
        self
    }

    /// The length to which the min/max statistics of strings and binaries are truncated. The
    /// default is 64.
    pub fn statistics_size(mut self, bytes: usize) -> Self {
        self.statistics_size = bytes;
        self
    }

    /// Whether to write the indexes that let readers skip pages. The default is to do so.
    pub fn page_index(mut self, page_index: bool) -> Self {
        self.page_index = page_index;
        self
    }

    /// Whether each page gets a CRC-32. The default is that it does.
    pub fn checksums(mut self, checksums: bool) -> Self {
        self.checksums = checksums;
        self
    }

    /// Stores the nearest types that older engines know: no views, nanoseconds or half floats, a UUID
    /// as text, a decimal as bytes, and booleans bit-packed. A time with a part of a microsecond is
    /// then an error.
    pub fn compatible(mut self, compatible: bool) -> Self {
        self.compatible = compatible;
        self
    }

    /// Records that each file is sorted by these columns. The writer does not sort, and fails
    /// at a row that is out of order.
    pub fn sorted_by(mut self, columns: impl IntoIterator<Item = SortingColumn>) -> Self {
        self.sorted_by = columns.into_iter().collect();
        self
    }

    /// Adds a key-value pair to the footer, beside the schema's own metadata.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.push((key.into(), value.into()));
        self
    }

    /// Sets options for every column.
    pub fn all_columns(mut self, options: ColumnOptions) -> Self {
        self.all_columns = options.or(&self.all_columns);
        self
    }

    /// Sets options for the column at a dotted path, and for all columns within it.
    pub fn column(mut self, path: impl Into<String>, options: ColumnOptions) -> Self {
        self.columns.push((path.into(), options));
        self
    }
}

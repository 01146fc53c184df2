//! What a driver asks of a codec. A codec sees these and never the caller's options.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::spool::Spills;
use super::storage::Storage;
use crate::compress::Compression;
use crate::metrics::Counters;
use crate::schema::calendar::Zone;
use crate::schema::casts::Casts;
use crate::schema::projection::Columns;
use crate::settings::by_format::FormatOptions;
use crate::settings::limits::Limits;
use arrow_schema::Fields;

/// A file's metadata, in a form that only its format knows.
pub(crate) type ParsedFooter = Arc<dyn Any + Send + Sync>;

/// What to decode from one file.
#[derive(Clone, Debug)]
pub(crate) struct ScanRequest {
    pub(crate) columns: Columns,
    /// A format without types of its own parses these columns as these types. Others ignore them.
    pub(crate) casts: Casts,
    /// For such a format, the [parse types](crate::schema::inference) if they need no inferring.
    pub(crate) types: Option<Fields>,
    /// If those are the caller's schema, its columns that are no partition keys.
    pub(crate) given_names: Option<Vec<String>>,
    /// The file's name, whose extension may say how it is separated.
    pub(crate) name: String,
    /// Whether the input has other files too, so that this one may be empty.
    pub(crate) has_others: bool,
    /// Whether `byte_range` starts and ends where groups do, as that of a split does.
    pub(crate) is_planned: bool,
    /// The number of threads that run jobs and units.
    pub(crate) threads: usize,
    /// No more rows than this will be used, so a decoder may plan less work. The driver makes the cut.
    pub(crate) limit: Option<u64>,
    /// Whether strings and binaries come as views.
    pub(crate) views: bool,
    /// The row groups or record batches to read, in this order.
    pub(crate) groups: Option<Vec<usize>>,
    /// Only the row groups, record batches or blocks that start here are read.
    pub(crate) byte_range: Option<Range<u64>>,
    /// The file's ETag or the like, if it is known.
    pub(crate) version: Option<String>,
    /// What an earlier decoder of this version of the file [parsed](super::decoder::Decoder::footer).
    /// With it, neither the file's start nor its end is read.
    pub(crate) footer: Option<ParsedFooter>,
    /// So many of the file's last bytes can be fetched without a request.
    pub(crate) fetched_tail_bytes: u64,
    pub(crate) counters: Arc<Counters>,
    /// Whether the input may still grow.
    pub(crate) follow: bool,
    /// Whether damage is a loss rather than an error.
    pub(crate) salvage: bool,
    /// The zone of an old Spark that did not record its own.
    pub(crate) writer_zone: Option<Zone>,
    pub(crate) max_batch_rows: usize,
    pub(crate) max_batch_bytes: usize,
    /// The size of the memory budget, by which a decoder sizes its units.
    pub(crate) budget_bytes: usize,
    pub(crate) limits: Limits,
    pub(crate) by_format: FormatOptions,
}

/// How to encode.
#[derive(Clone, Debug)]
pub(crate) struct EncodeRequest {
    /// The one of the format's extensions that was asked for, or else its usual one.
    pub(crate) extension: &'static str,
    /// `None` for the format's default.
    pub(crate) compression: Option<Compression>,
    /// How a Parquet input is stored, which a Parquet output repeats unless told otherwise.
    pub(crate) input_storage: Option<Arc<Storage>>,
    /// The most bytes that one group may take before compression.
    pub(crate) max_group_bytes: usize,
    /// The size of the memory budget.
    pub(crate) budget_bytes: usize,
    /// Whether dictionaries keep their unused values, unless the format's options say otherwise.
    pub(crate) keeps_dictionaries: bool,
    /// Whether the rows have just been sorted into the order that the schema's metadata states.
    pub(crate) is_sorted: bool,
    /// Whether there may be thousands of small files, in which every byte of metadata counts.
    pub(crate) is_partitioned: bool,
    /// `None` for an encoder without I/O.
    pub(crate) spills: Option<Arc<dyn Spills>>,
    pub(crate) by_format: FormatOptions,
}

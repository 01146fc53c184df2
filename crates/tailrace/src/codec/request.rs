//! What a driver asks of a codec. A codec sees these and never the caller's options.

use std::ops::Range;
use std::sync::Arc;

use super::spool::Spills;
use crate::compress::Compression;
use crate::schema::calendar::Zone;
use crate::schema::casts::Casts;
use crate::schema::projection::Columns;
use crate::settings::by_format::FormatOptions;
use crate::settings::limits::Limits;

/// What to decode from one file.
#[derive(Clone, Debug)]
pub(crate) struct ScanRequest {
    pub(crate) columns: Columns,
    /// A format without types of its own parses these columns as these types. Others ignore them.
    pub(crate) casts: Casts,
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
    /// The most bytes that one group may take before compression.
    pub(crate) max_group_bytes: usize,
    /// The size of the memory budget.
    pub(crate) budget_bytes: usize,
    /// Whether dictionaries keep their unused values, unless the format's options say otherwise.
    pub(crate) keeps_dictionaries: bool,
    /// `None` for an encoder without I/O.
    pub(crate) spills: Option<Arc<dyn Spills>>,
    pub(crate) by_format: FormatOptions,
}

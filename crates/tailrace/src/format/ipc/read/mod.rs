//! Reading. The decoders find the messages, and units of work turn them into arrays on any thread.

mod array;
mod blocks;
mod body;
mod byte_order;
mod dictionary;
mod file;
mod footer;
mod frame;
mod inspect;
mod plan;
mod recover;
mod stream;
mod unit;

pub(super) use file::FileDecoder;
pub(super) use stream::StreamDecoder;

use crate::codec::request::ScanRequest;
use crate::schema::projection::Columns;

/// Whether a decoder yields batches or only describes its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DecodeMode {
    Batches,
    Inspect,
}

impl DecodeMode {
    /// The request as it applies in this mode. Inspection always covers the whole input.
    fn narrow(self, options: &ScanRequest) -> ScanRequest {
        let mut options = options.clone();
        if self == Self::Inspect {
            options.columns = Columns::All;
            options.limit = None;
            options.groups = None;
            options.byte_range = None;
        }
        options
    }
}

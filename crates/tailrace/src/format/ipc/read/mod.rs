//! Reading. The decoders frame messages; units turn them into arrays on any thread.

mod array;
mod blocks;
mod body;
mod dictionary;
mod file;
mod footer;
mod frame;
mod plan;
mod rebuild;
mod stream;
mod swap;
mod tally;
mod unit;

pub(super) use file::FileDecoder;
pub(super) use stream::StreamDecoder;

use crate::codec::request::ScanRequest;

/// What a decoder is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Batches,
    Info,
}

impl Goal {
    /// The options that bear on this goal. A description is always of the whole input.
    fn options(self, options: &ScanRequest) -> ScanRequest {
        let mut options = options.clone();
        if self == Self::Info {
            options.columns = crate::schema::projection::Columns::All;
            (options.limit, options.groups, options.byte_range) = (None, None, None);
        }
        options
    }
}

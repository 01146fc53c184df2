//! Arrow IPC: the stream format, and the file format that wraps a stream and adds a footer.

// The two formats share nearly all their code.
#![cfg_attr(
    not(all(feature = "ipc-file", feature = "ipc-stream")),
    allow(dead_code)
)]

mod growing;
mod message;
mod options;
mod read;
mod schema;
mod write;

use arrow_schema::ArrowError;

use super::{Format, FormatCodec, Splitting};
use crate::codec::workers::Workers;
use crate::error::{Error, ErrorKind, Result};
pub use options::IpcWriteOptions;
use read::{FileDecoder, Goal, StreamDecoder};
use write::IpcEncoder;

/// What a file starts and ends with.
const MAGIC: &[u8; 6] = b"ARROW1";
/// What a message has started with since Arrow 0.15.
const CONTINUATION: [u8; 4] = [0xff; 4];
/// In a compressed batch, the length that says a buffer is stored as it is.
const STORED_RAW: i64 = -1;

pub(crate) static FILE: FormatCodec = FormatCodec {
    sequential: false,
    splitting: Splitting::AtGroups,
    group_nouns: ("batch", "batches"),
    tail: |size, _| Some(FileDecoder::likely_tail(size)),
    is_for_one_file: |_| false,
    decoder: |options| Ok(Box::new(FileDecoder::new(options, Goal::Batches))),
    inspector: |options| Ok(Box::new(FileDecoder::new(options, Goal::Info))),
    encoder: |schema, options| Ok(Box::new(IpcEncoder::new(Format::IpcFile, schema, options)?)),
    read_settings: &[],
    write_settings: options::FILE_SETTINGS,
};

pub(crate) static STREAM: FormatCodec = FormatCodec {
    sequential: true,
    splitting: Splitting::Never,
    group_nouns: ("batch", "batches"),
    tail: |_, _| None,
    is_for_one_file: |_| false,
    decoder: |options| Ok(Box::new(StreamDecoder::new(options, Goal::Batches)?)),
    inspector: |options| Ok(Box::new(StreamDecoder::new(options, Goal::Info)?)),
    encoder: |schema, options| {
        Ok(Box::new(IpcEncoder::new(
            Format::IpcStream,
            schema,
            options,
        )?))
    },
    read_settings: &[],
    write_settings: options::STREAM_SETTINGS,
};

/// Work on fewer bytes than this is not worth a job, or another thread.
const JOB_BYTES: usize = 1 << 20;

/// Applies `work` to each item: in parallel if they have enough `bytes` between them.
fn map_if_large<I, R: Send>(
    bytes: usize,
    workers: &dyn Workers,
    items: I,
    work: impl Fn(I::Item) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
{
    if bytes >= JOB_BYTES {
        return workers.map(items, work);
    }
    let items = items.into_iter();
    let mut results = Vec::with_capacity(items.len());
    for item in items {
        results.push(work(item)?);
    }
    Ok(results)
}

fn corrupt(cause: ArrowError) -> Error {
    Error::wrap(ErrorKind::Corrupt, cause)
}

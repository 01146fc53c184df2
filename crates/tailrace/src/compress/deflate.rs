//! Deflate, bare or in gzip members.

use std::cell::Cell;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use super::Method;
use super::size::Size;
use crate::error::Result;

const WINDOW_BITS: u8 = 15;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wrapper {
    None,
    Gzip,
}

impl Wrapper {
    fn method(self) -> Method {
        match self {
            Self::None => Method::Deflate,
            Self::Gzip => Method::Gzip,
        }
    }
}

// Reached by `try_with`, since a small file may be coded on a thread that is ending.
thread_local! {
    static COMPRESSOR: Cell<Option<(Wrapper, u32, Compress)>> = const { Cell::new(None) };
    static DECOMPRESSOR: Cell<Option<(Wrapper, Decompress)>> = const { Cell::new(None) };
}

pub(super) fn compress(
    wrapper: Wrapper,
    level: u32,
    input: &[u8],
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut context = match (COMPRESSOR.try_with(Cell::take).unwrap_or_default(), wrapper) {
        (Some(kept), _) if (kept.0, kept.1) == (wrapper, level) => kept.2,
        (_, Wrapper::None) => Compress::new(Compression::new(level), false),
        (_, Wrapper::Gzip) => Compress::new_gzip(Compression::new(level), WINDOW_BITS),
    };
    // Level 0 cuts its blocks by the room it has, so there is always room for the worst case.
    let room = input.len() + input.len() / 8 + 1024;
    let mut status = Status::Ok;
    while status != Status::StreamEnd {
        out.reserve(room);
        let rest = &input[context.total_in() as usize..];
        let step = context.compress_vec(rest, out, FlushCompress::Finish);
        status = step.map_err(|cause| wrapper.method().failed(cause))?;
    }
    context.reset();
    let _ = COMPRESSOR.try_with(|kept| kept.set(Some((wrapper, level, context))));
    Ok(())
}

pub(super) fn decompress(
    wrapper: Wrapper,
    input: &[u8],
    size: Size,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut context = match (
        DECOMPRESSOR.try_with(Cell::take).unwrap_or_default(),
        wrapper,
    ) {
        (Some(kept), _) if kept.0 == wrapper => kept.1,
        (_, Wrapper::None) => Decompress::new(false),
        (_, Wrapper::Gzip) => Decompress::new_gzip(WINDOW_BITS),
    };
    size.drain(wrapper.method(), input, out, |input, out| {
        let before = context.total_in();
        let status = context.decompress_vec(input, out, FlushDecompress::None);
        *input = &input[(context.total_in() - before) as usize..];
        let ended = status.map_err(|cause| wrapper.method().damaged(cause))? == Status::StreamEnd;
        if ended {
            context.reset(wrapper == Wrapper::Gzip);
        }
        // Python's Avro writers leave part of a zlib checksum after bare deflate data.
        Ok(ended && (wrapper == Wrapper::None || input.is_empty()))
    })?;
    let _ = DECOMPRESSOR.try_with(|kept| kept.set(Some((wrapper, context))));
    Ok(())
}

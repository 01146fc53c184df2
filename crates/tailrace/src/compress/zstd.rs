//! Zstandard frames.

use std::cell::Cell;
use std::io::Cursor;

use zstd::zstd_safe::{self, CCtx, DCtx, InBuffer, OutBuffer, ResetDirective, get_error_name};

use super::Method::Zstd;
use super::size::Size;
use crate::error::Result;

/// A context that a high level or a wide window has grown past this is not kept.
const KEPT_CONTEXT_SIZE: usize = 32 << 20;

// Reached by `try_with`, since a small file may be coded on a thread that is ending.
thread_local! {
    static COMPRESSOR: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
    static DECOMPRESSOR: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(super) fn compress(level: i32, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut context = COMPRESSOR
        .try_with(Cell::take)
        .unwrap_or_default()
        .unwrap_or_default();
    out.reserve(zstd_safe::compress_bound(input.len()));
    let start = out.len();
    let mut end = Cursor::new(out);
    end.set_position(start as u64);
    let result = context.compress(&mut end, input, level);
    let _ = COMPRESSOR.try_with(|kept| {
        kept.set(Some(context).filter(|context| context.sizeof() <= KEPT_CONTEXT_SIZE))
    });
    result
        .map(drop)
        .map_err(|code| Zstd.failed(get_error_name(code)))
}

pub(super) fn decompress(input: &[u8], size: Size, out: &mut Vec<u8>) -> Result<()> {
    let damaged = |code| Zstd.damaged(get_error_name(code));
    let mut context = DECOMPRESSOR
        .try_with(Cell::take)
        .unwrap_or_default()
        .unwrap_or_default();
    context
        .reset(ResetDirective::SessionOnly)
        .map_err(damaged)?;
    // A frame that states its size, and fits, is decoded straight into `out` with no window.
    let result = size.drain(Zstd, input, out, |input, out| {
        let mut source = InBuffer::around(input);
        let end = out.len();
        let wanted = context.decompress_stream(&mut OutBuffer::around_pos(out, end), &mut source);
        *input = &input[source.pos()..];
        Ok(wanted.map_err(damaged)? == 0 && input.is_empty())
    });
    let _ = DECOMPRESSOR.try_with(|kept| {
        kept.set(Some(context).filter(|context| context.sizeof() <= KEPT_CONTEXT_SIZE))
    });
    result
}

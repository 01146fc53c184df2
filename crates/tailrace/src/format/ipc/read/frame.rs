//! Takes messages from the front of the input, however its bytes arrive.

use std::ops::Range;

use bytes::Bytes;

use crate::codec::decoder::Step;
use crate::codec::input::{Flow, Input};
use crate::error::{Error, Result, error};
use crate::format::ipc::CONTINUATION;
use crate::format::ipc::message::{Message, Prefix};
use crate::settings::limits::Limits;

/// A message's metadata, and where the whole message lies.
pub(super) struct Frame {
    pub(super) message: Message,
    pub(super) range: Range<u64>,
}

pub(super) enum Next {
    /// Its body is next in the input.
    Frame(Frame),
    EndMarker,
    /// The input ended between messages.
    End,
    Wait(Step),
}

/// Reads a prefix and metadata. Nothing is taken from the input until both are there.
pub(super) fn next(input: &mut Input, limits: &Limits) -> Result<Next> {
    let start = input.position();
    let head = input.peek(8);
    let prefix_len = if head.starts_with(&CONTINUATION) {
        8
    } else {
        4
    };
    let Some(prefix) = Prefix::parse(head, limits)? else {
        if input.len() == 0 && input.flow == Flow::Ended {
            return Ok(Next::End);
        }
        return more(input, prefix_len).map(Next::Wait);
    };
    if input.len() < prefix.end() {
        return more(input, prefix.end()).map(Next::Wait);
    }
    input.skip(prefix.len);
    if prefix.metadata_len == 0 {
        return Ok(Next::EndMarker);
    }
    let message = Message::parse(input.take(prefix.metadata_len), limits)?;
    let range = start..input.position().saturating_add(message.body_len as u64);
    Ok(Next::Frame(Frame { message, range }))
}

/// Takes the body that ends at `end`, or gives the step that brings more of it.
pub(super) fn take_body(input: &mut Input, end: u64) -> Result<Result<Bytes, Step>> {
    let len = (end - input.position()) as usize;
    if input.len() < len {
        return more(input, len).map(Err);
    }
    Ok(Ok(input.take(len)))
}

/// Passes over the body that ends at `end`, or gives the step that gets nearer to that.
pub(super) fn skip_body(input: &mut Input, end: u64) -> Result<Option<Step>> {
    let len = (end - input.position()) as usize;
    if input.len() >= len {
        input.skip(len);
        return Ok(None);
    }
    let read = more(input, len)?;
    // The last byte is read, since only that shows a pipe to hold the whole body.
    Ok(Some(if end - input.end() > 1 {
        Step::Seek(end - 1)
    } else {
        read
    }))
}

/// The step that makes the input hold `len` bytes, unless it never will.
fn more(input: &Input, len: usize) -> Result<Step> {
    let past_size = input
        .size
        .is_some_and(|size| len as u64 > size.saturating_sub(input.position()));
    if input.flow == Flow::Ended || (past_size && input.size != Some(input.position())) {
        return Err(cut_off());
    }
    Ok(Step::Read {
        at_least: len,
        exact: input.ends_at_marker,
    })
}

fn cut_off() -> Error {
    error!(Truncated, "the input is cut off inside a message")
}

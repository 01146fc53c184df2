//! Takes encapsulated messages from the front of the input, however its bytes arrive.

use std::ops::Range;

use bytes::Bytes;

use crate::codec::decoder::Step;
use crate::codec::input::{Flow, Input};
use crate::error::{Result, error};
use crate::format::ipc::CONTINUATION;
use crate::format::ipc::message::{Message, MessageContent, Prefix};
use crate::settings::limits::Limits;

/// A message's metadata, and where the whole message lies.
pub(super) struct Frame {
    pub(super) message: Message,
    pub(super) range: Range<u64>,
}

pub(super) enum NextMessage {
    /// A message whose body is next in the input.
    Frame(Frame),
    EndMarker,
    /// The input ended between messages.
    End,
    /// More input is needed.
    Wait(Step),
}

/// Reads a prefix and metadata. Nothing is taken from the input until both are there.
pub(super) fn next(input: &mut Input, limits: &Limits) -> Result<NextMessage> {
    let start = input.position();
    let head = input.peek(8);
    let prefix_len = if head.starts_with(&CONTINUATION) {
        8
    } else {
        4
    };
    let Some(prefix) = Prefix::parse(head, limits)? else {
        if input.len() == 0 && input.flow == Flow::Ended {
            return Ok(NextMessage::End);
        }
        return read_more(input, prefix_len).map(NextMessage::Wait);
    };
    if input.len() < prefix.end() {
        return read_more(input, prefix.end()).map(NextMessage::Wait);
    }
    input.skip(prefix.len);
    if prefix.metadata_len == 0 {
        return Ok(NextMessage::EndMarker);
    }
    let message = Message::parse(input.take(prefix.metadata_len), limits)?;
    let range = start..input.position().saturating_add(message.body_len as u64);
    Ok(NextMessage::Frame(Frame { message, range }))
}

/// Takes the body that ends at `end`, or returns the step that brings more of it.
pub(super) fn take_body(input: &mut Input, end: u64) -> Result<Result<Bytes, Step>> {
    let len = (end - input.position()) as usize;
    if input.len() < len {
        return read_more(input, len).map(Err);
    }
    Ok(Ok(input.take(len)))
}

/// Skips the body that ends at `end`, or returns the next step towards that.
pub(super) fn skip_body(input: &mut Input, end: u64) -> Result<Option<Step>> {
    let len = (end - input.position()) as usize;
    if input.len() >= len {
        input.skip(len);
        return Ok(None);
    }
    let read = read_more(input, len)?;
    // Seeks to the last byte and reads it, since only that shows that a pipe held the whole body.
    Ok(Some(if end - input.end() > 1 {
        Step::Seek(end - 1)
    } else {
        read
    }))
}

/// The step that reads until the input holds `len` bytes, or an error if it never will.
fn read_more(input: &Input, len: usize) -> Result<Step> {
    let past_size = input
        .size
        .is_some_and(|size| len as u64 > size.saturating_sub(input.position()));
    if input.flow == Flow::Ended || (past_size && input.size != Some(input.position())) {
        return Err(error!(Truncated, "the input is cut off inside a message"));
    }
    Ok(Step::Read {
        at_least: len,
        exact: input.ends_at_marker,
    })
}

/// Whether the rest of the input is small, is at hand, and has no row.
pub(super) fn has_no_rows(input: &mut Input, limits: &Limits) -> bool {
    const MAX_BYTES: usize = 64 << 10;
    if input.size != Some(input.end()) || input.len() > MAX_BYTES {
        return false;
    }
    let mut rest = Input::new(None, false);
    rest.push(Bytes::copy_from_slice(input.peek(MAX_BYTES)));
    rest.flow = Flow::Ended;
    loop {
        match next(&mut rest, limits) {
            Ok(NextMessage::End) => return true,
            Ok(NextMessage::EndMarker) => {}
            Ok(NextMessage::Frame(Frame { message, .. })) if !matches!(&message.content, MessageContent::Batch(layout) if layout.rows > 0) => {
                rest.skip(message.body_len)
            }
            _ => return false,
        }
    }
}

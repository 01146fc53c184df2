//! Recovers the footer of a damaged file by reading its messages from the front, since a file
//! embeds a whole stream (Columnar Format, "IPC File Format").

use bytes::Bytes;

use super::footer::{Block, Footer, HEAD_LEN};
use super::frame::{self, Frame, NextMessage};
use crate::codec::decoder::Step;
use crate::codec::input::{Flow, Input};
use crate::error::{Error, Result};
use crate::format::ipc::CONTINUATION;
use crate::format::ipc::message::{Message, MessageContent};
use crate::info::Loss;
use crate::settings::limits::Limits;

/// How far to search for the end of a schema message that has no prefix.
const MAX_UNFRAMED_SCHEMA: u64 = 16 << 20;

pub(super) struct FooterRecovery {
    /// `None` until the schema message is found.
    footer: Option<Footer>,
    /// From the end of the last whole message to the end of the file.
    loss: Loss,
    /// Whether the first message turned out to have no prefix.
    is_schema_unframed: bool,
}

impl FooterRecovery {
    /// `cause` says what is wrong with the footer of this file of `size` bytes.
    pub(super) fn new(cause: Error, size: u64) -> Self {
        Self {
            footer: None,
            is_schema_unframed: false,
            loss: Loss {
                range: HEAD_LEN.min(size)..size,
                rows: None,
                cause,
            },
        }
    }

    /// The step to take, or `None` when the last whole message has been found.
    pub(super) fn step(&mut self, input: &mut Input, limits: &Limits) -> Option<Step> {
        loop {
            let start = self.loss.range.start;
            if !(input.position()..=input.end()).contains(&start) {
                return (start < self.loss.range.end).then_some(Step::Seek(start));
            }
            input.skip((start - input.position()) as usize);
            if self.is_schema_unframed && self.footer.is_none() {
                let len = (self.loss.range.end - start).min(MAX_UNFRAMED_SCHEMA) as usize;
                if input.len() < len && input.flow != Flow::Ended {
                    return Some(Step::Read {
                        at_least: len,
                        exact: false,
                    });
                }
                self.add(unframed_schema(&input.take(len), start, limits)?)?;
                continue;
            }
            match frame::next(input, limits) {
                Ok(NextMessage::Wait(step)) => return Some(step),
                Ok(NextMessage::Frame(frame)) => self.add(frame)?,
                // Some writers pad the magic to 64 bytes, and zeros look like old end markers.
                Ok(NextMessage::EndMarker) if self.footer.is_none() && start < 64 => {
                    self.loss.range.start = input.position()
                }
                Ok(NextMessage::EndMarker) => {
                    self.loss.range.start = input.position();
                    // Four zeros are an old end marker, but may also be batches that never reached
                    // the disk.
                    let is_sure = input.position() - start > CONTINUATION.len() as u64;
                    self.loss.rows = is_sure.then_some(0);
                    return None;
                }
                Err(_) if self.footer.is_none() => self.is_schema_unframed = true,
                Ok(NextMessage::End) | Err(_) => return None,
            }
        }
    }

    /// Adds a message to the footer. Returns `None` if recovery must stop before it.
    fn add(&mut self, frame: Frame) -> Option<()> {
        let Frame { message, range } = frame;
        if range.end > self.loss.range.end {
            if let MessageContent::Batch(layout) = message.content {
                self.loss.rows = Some(layout.rows as u64);
            }
            return None;
        }
        let body_len = message.body_len;
        let block = Block {
            start: range.start,
            metadata_len: (range.end - range.start) as usize - body_len,
            body_len,
        };
        match (message.content, &mut self.footer) {
            (MessageContent::Schema(schema), None) => {
                self.footer = Some(Footer {
                    schema: *schema,
                    dictionaries: Vec::new(),
                    batches: Vec::new(),
                    metadata: Vec::new(),
                });
            }
            (MessageContent::Dictionary(_), Some(footer)) => footer.dictionaries.push(block),
            (MessageContent::Batch(_), Some(footer)) => footer.batches.push(block),
            _ => return None,
        }
        self.loss.range.start = range.end;
        Some(())
    }

    /// The footer, and what it leaves out. Without a schema there is nothing to salvage.
    pub(super) fn finish(&mut self) -> Result<(Footer, Loss)> {
        match self.footer.take() {
            Some(footer) => Ok((footer, self.loss.clone())),
            None => Err(self.loss.cause.clone()),
        }
    }
}

/// Polars writes a file's first message without a prefix, so it ends where the second one starts.
fn unframed_schema(head: &Bytes, start: u64, limits: &Limits) -> Option<Frame> {
    const MAX_TRIES: usize = 16;
    let candidates = (0..head.len()).filter(|at| head[*at..].starts_with(&CONTINUATION));
    let mut candidates = candidates.take(MAX_TRIES);
    let end = candidates.find(|at| Message::parse_framed(&head.slice(*at..), limits).is_ok())?;
    let message = Message::parse(head.slice(..end), limits).ok()?;
    (message.body_len == 0).then_some(Frame {
        message,
        range: start..start + end as u64,
    })
}

//! Makes a footer for a file that lost its own, by walking the messages from the front.

use bytes::Bytes;

use super::footer::{Block, Footer, HEAD_LEN};
use super::frame::{self, Frame, Next};
use crate::codec::decoder::Step;
use crate::codec::input::{Flow, Input};
use crate::error::{Error, Result};
use crate::format::ipc::CONTINUATION;
use crate::format::ipc::message::{Content, Message};
use crate::info::Loss;
use crate::settings::limits::Limits;

/// How far to look for the end of a schema that has no length before it.
const MAX_BARE_SCHEMA: u64 = 16 << 20;

pub(super) struct Rebuild {
    /// `None` until the schema.
    footer: Option<Footer>,
    /// From the end of the last whole message to the end of the file.
    loss: Loss,
    /// Whether the file was found not to start with a framed message.
    is_schema_bare: bool,
}

impl Rebuild {
    /// `cause` says what is wrong with the footer of this file of `size` bytes.
    pub(super) fn new(cause: Error, size: u64) -> Self {
        Self {
            footer: None,
            is_schema_bare: false,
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
            if self.is_schema_bare && self.footer.is_none() {
                let len = (self.loss.range.end - start).min(MAX_BARE_SCHEMA) as usize;
                if input.len() < len && input.flow != Flow::Ended {
                    return Some(Step::Read {
                        at_least: len,
                        exact: false,
                    });
                }
                self.add(bare_schema(&input.take(len), start, limits)?)?;
                continue;
            }
            match frame::next(input, limits) {
                Ok(Next::Wait(step)) => return Some(step),
                Ok(Next::Frame(frame)) => self.add(frame)?,
                // Some writers pad the magic to 64 bytes, and zeros look like old end markers.
                Ok(Next::EndMarker) if self.footer.is_none() && start < 64 => {
                    self.loss.range.start = input.position()
                }
                Ok(Next::EndMarker) => {
                    self.loss.range.start = input.position();
                    // Four zeros may as well be batches that never reached the disk.
                    let is_sure = input.position() - start > CONTINUATION.len() as u64;
                    self.loss.rows = is_sure.then_some(0);
                    return None;
                }
                Err(_) if self.footer.is_none() => self.is_schema_bare = true,
                Ok(Next::End) | Err(_) => return None,
            }
        }
    }

    /// Lists a message, or gives `None` if the walk must end before it.
    fn add(&mut self, Frame { message, range }: Frame) -> Option<()> {
        if range.end > self.loss.range.end {
            if let Content::Batch(layout) = message.content {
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
            (Content::Schema(schema), None) => {
                let (dictionaries, batches, metadata) = Default::default();
                self.footer = Some(Footer {
                    schema: *schema,
                    dictionaries,
                    batches,
                    metadata,
                });
            }
            (Content::Dictionary { .. }, Some(footer)) => footer.dictionaries.push(block),
            (Content::Batch(_), Some(footer)) => footer.batches.push(block),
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
fn bare_schema(head: &Bytes, start: u64, limits: &Limits) -> Option<Frame> {
    const MAX_TRIES: usize = 16;
    let marks = (0..head.len()).filter(|at| head[*at..].starts_with(&CONTINUATION));
    let mut marks = marks.take(MAX_TRIES);
    let end = marks.find(|at| Message::parse_framed(&head.slice(*at..), limits).is_ok())?;
    let message = Message::parse(head.slice(..end), limits).ok()?;
    (message.body_len == 0).then_some(Frame {
        message,
        range: start..start + end as u64,
    })
}

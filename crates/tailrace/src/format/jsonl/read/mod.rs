//! Reads JSON objects, whether one to a line, spread over lines, or in one array.
//!
//! [`tokenizer`] sorts the values of a chunk by where in their rows they are, into a [`tree`].
//! [`arrays`] then makes a column of each node.

mod arrays;
mod cells;
mod rows;
mod slots;
mod string;
mod tokenizer;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use crate::codec::decoder::Decoder;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::format::text::read::TextDecoder;
use crate::format::text::read::parser::{Fault, Head, Opened, Parsed, Parser, Task, TextFormat};
use crate::kernel::cpu::with_best_cpu;
use crate::settings::Setting;
use crate::settings::by_format::FormatOptions;
use crate::settings::limits::Limits;
use arrays::Arrays;
use tokenizer::Tokenizer;
use tree::Node;

pub(super) const SETTINGS: &[Setting<FormatOptions>] = &[];

static FORMAT: TextFormat = TextFormat {
    open,
    encoding: |_| None,
};

pub(super) fn decoder(request: &ScanRequest) -> Result<Box<dyn Decoder>> {
    TextDecoder::boxed(&FORMAT, request, false)
}

pub(super) fn inspector(request: &ScanRequest) -> Result<Box<dyn Decoder>> {
    TextDecoder::boxed(&FORMAT, request, true)
}

fn open(head: &Head, request: &ScanRequest) -> Result<Option<Opened>, Fault> {
    let first = tokenizer::skip_whitespace(head.text, 0);
    let second = head
        .text
        .get(tokenizer::skip_whitespace(head.text, first + 1));
    let is_bracket = head.text.get(first) == Some(&b'[');
    if is_bracket && second.is_none() && !head.is_whole {
        return Ok(None);
    }
    // A line of a log may start with a bracket too.
    let is_array = is_bracket && matches!(second, Some(b'{' | b']') | None);
    let parser = Arc::new(JsonParser {
        is_array,
        limits: request.limits,
    });
    let start = if is_array { first + 1 } else { 0 };
    Ok((head.is_whole || first < head.text.len()).then_some(Opened { parser, start }))
}

#[derive(Clone, Copy)]
struct JsonParser {
    /// Whether the rows are the items of one array.
    is_array: bool,
    limits: Limits,
}

impl Parser for JsonParser {
    fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        rows::last_end(text, *self)
    }

    fn parse(&self, text: &[u8], task: &Task) -> Result<Parsed, Fault> {
        let mut root = Node::of_rows(task, text.len());
        let bytes =
            with_best_cpu!(|masks| Tokenizer::new(masks, text, self.limits, task)
                .rows(&mut root, self.is_array))?;
        if let Err(cause) = simdutf8::compat::from_utf8(&text[..bytes]) {
            let error = error!(Corrupt, "this is not UTF-8 text, as JSON has to be");
            return Err(Fault::new(cause.valid_up_to(), error));
        }
        let (shape, columns) = Arrays::new(text, self.limits, task).columns(&root)?;
        Ok(Parsed {
            rows: root.values.len(),
            bytes,
            shape,
            columns,
            notice: None,
        })
    }

    fn bad_row(&self, text: &[u8], fault: &Fault) -> Range<usize> {
        rows::around(text, fault.at, *self)
    }

    fn names(&self) -> Option<&[Arc<str>]> {
        None
    }
}

//! Checks JSON, and sorts its values into a tree.

use super::string::{escape, unescape};
use super::tree::{Member, Members, NewKeys, Node, Prediction, Token, kind};
use crate::error::{Result, error};
use crate::format::text::read::parser::{End, Fault, Task};
use crate::kernel::masks::Masks;
use crate::kernel::parse_digits::{digit_count, digits_at};
use crate::schema::inference::{MAX_COLUMNS, MAX_FIELDS};
use crate::settings::limits::{Limit, Limits};

/// Deeper nesting would overflow the stack, whatever `max.depth` says.
const MAX_DEPTH: u64 = 512;

/// Where what was read ends. The fault is boxed, so that this is returned in registers.
type Ended = Result<usize, Box<Fault>>;

pub(super) struct Tokenizer<'a, M> {
    masks: M,
    text: &'a [u8],
    limits: Limits,
    task: &'a Task<'a>,
    scratch: Vec<u8>,
}

/// Section 2.
#[inline]
pub(super) fn skip_whitespace(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\n' | b'\r') = text.get(at) {
        at += 1;
    }
    at
}

impl<'a, M: Masks> Tokenizer<'a, M> {
    pub(super) fn new(masks: M, text: &'a [u8], mut limits: Limits, task: &'a Task) -> Self {
        limits.set(Limit::Depth, limits.get(Limit::Depth).min(MAX_DEPTH));
        let scratch = Vec::new();
        Self {
            masks,
            text,
            limits,
            task,
            scratch,
        }
    }

    /// Reads as many rows as the task allows, and gives the bytes that they take.
    pub(super) fn rows(&mut self, root: &mut Node, is_array: bool) -> Result<usize, Fault> {
        let (text, end) = (self.text, self.task.end);
        let mut at = skip_whitespace(text, 0);
        loop {
            match text.get(at) {
                Some(b'{') if root.values.len() == self.task.max_rows => return Ok(at),
                Some(b'{') => {}
                Some(b']') if is_array => {
                    at = skip_whitespace(text, at + 1);
                    return match at == text.len() {
                        true => Ok(at),
                        false => Err(*self.expected("nothing after the array", at)),
                    };
                }
                None if !is_array || end != End::Nothing => return Ok(at),
                None => return Err(*self.expected("`]`", at)),
                Some(_) => return Err(*self.expected("a row, which is an object in { and }", at)),
            }
            at = skip_whitespace(text, self.value(at, root, 0, 0).map_err(|fault| *fault)?);
            match text.get(at) {
                _ if !is_array => {}
                Some(b',') => at = skip_whitespace(text, at + 1),
                Some(b']') => {}
                None if end != End::Row => {}
                _ => return Err(*self.expected("`,` or `]`", at)),
            }
        }
    }

    /// Reads again the objects among `values`, as the values of `node`.
    pub(super) fn objects(&mut self, values: &[Token], node: &mut Node) -> Result<(), Fault> {
        for token in values {
            match self.text[token.start as usize..token.end as usize].first() {
                Some(b'{') => drop(
                    self.value(token.start as usize, node, token.parent, 0)
                        .map_err(|it| *it)?,
                ),
                _ => node.values.push(*token),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn value(&mut self, mut start: usize, node: &mut Node, parent: u32, depth: usize) -> Ended {
        loop {
            let end = match self.byte(start) {
                b'"' => {
                    node.kinds |= kind::STRING;
                    self.string(start, &mut node.kinds)?
                }
                b'-' | b'0'..=b'9' => {
                    node.kinds |= kind::NUMBER;
                    self.number(start)?
                }
                b' ' | b'\t' | b'\n' | b'\r' => {
                    start = skip_whitespace(self.text, start);
                    continue;
                }
                b'n' if self.text[start..].starts_with(b"null") => {
                    let (start, end) = (start as u32, start as u32);
                    node.values.push(Token { start, end, parent });
                    return Ok(start as usize + 4);
                }
                b'{' | b'[' => self.container(start, node, depth)?,
                _ => self.word(start, &mut node.kinds)?,
            };
            node.values.push(Token {
                start: start as u32,
                end: end as u32,
                parent,
            });
            return Ok(end);
        }
    }

    /// Section 7.
    #[inline(always)]
    fn string(&self, start: usize, kinds: &mut u8) -> Ended {
        let mut at = start + 1;
        while let Some(block) = self.text.get(at..).and_then(<[u8]>::first_chunk) {
            let stop = self.masks.string_stop(block);
            at += stop;
            match block.get(stop) {
                Some(b'"') => return Ok(at + 1),
                Some(_) => break,
                None => {}
            }
        }
        self.rest_of_string(at, kinds)
    }

    #[inline(never)]
    fn rest_of_string(&self, mut at: usize, kinds: &mut u8) -> Ended {
        loop {
            if let Some(block) = self.text[at..].first_chunk() {
                at += self.masks.string_stop(block);
            }
            at += match self.text.get(at) {
                Some(b'"') => return Ok(at + 1),
                Some(b'\\') => {
                    let found = escape(&self.text[at..]);
                    let (letter, length) = found
                        .ok_or_else(|| self.expected("an escape such as \\n or \\u00e9", at))?;
                    *kinds |= kind::ESCAPED | letter.map_or(kind::NOT_UNICODE, |_| 0);
                    length
                }
                Some(0x20..) => 1,
                _ => return Err(self.expected("the `\"` that ends the string", at)),
            };
        }
    }

    #[inline(always)]
    fn digits(&self, mut at: usize) -> usize {
        while let Some(word) = digits_at(self.text, at) {
            let count = digit_count(word);
            at += count;
            if count < 8 {
                return at;
            }
        }
        at + self.text[at..]
            .iter()
            .take_while(|it| it.is_ascii_digit())
            .count()
    }

    /// Section 6.
    #[inline(always)]
    fn number(&self, start: usize) -> Ended {
        let first = start + usize::from(self.byte(start) == b'-');
        let mut end = self.digits(first);
        if (end == first) | ((end > first + 1) & (self.byte(first) == b'0')) {
            return self.odd_number(start, first, end);
        }
        if self.byte(end) == b'.' {
            end = self.some_digits(end + 1)?;
        }
        if self.byte(end) | 0x20 == b'e' {
            end =
                self.some_digits(end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-')))?;
        }
        Ok(end)
    }

    #[inline(always)]
    fn some_digits(&self, start: usize) -> Ended {
        match self.digits(start) {
            end if end > start => Ok(end),
            _ => Err(self.expected("a digit", start)),
        }
    }

    #[cold]
    fn odd_number(&self, start: usize, first: usize, end: usize) -> Ended {
        match end > first {
            true => Err(self.expected("a number without a leading zero", start)),
            false => self.word(start, &mut 0),
        }
    }

    /// Python, DuckDB and others write the numbers that JSON lacks as bare words.
    #[inline]
    fn word(&self, start: usize, kinds: &mut u8) -> Ended {
        let (length, found) = match self.text[start.min(self.text.len())..] {
            [b't', b'r', b'u', b'e', ..] => (4, kind::BOOLEAN),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, kind::BOOLEAN),
            ref rest => {
                let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
                let word = words.find(|word| rest.starts_with(word.as_bytes()));
                (
                    word.ok_or_else(|| self.expected("a value", start))?.len(),
                    kind::NUMBER,
                )
            }
        };
        *kinds |= found;
        Ok(start + length)
    }

    fn check_depth(&self, start: usize, depth: usize) -> Result<(), Box<Fault>> {
        let checked = self.limits.check(Limit::Depth, depth as u64);
        checked
            .map(drop)
            .map_err(|error| Box::new(Fault::new(start, error)))
    }

    #[inline(never)]
    fn container(&mut self, start: usize, node: &mut Node, depth: usize) -> Ended {
        self.check_depth(start, depth)?;
        let (is_array, parent) = (self.byte(start) == b'[', node.values.len() as u32);
        node.kinds |= if is_array { kind::ARRAY } else { kind::OBJECT };
        if node.is_opaque || (!is_array && node.members.has_overflowed) {
            self.pass_over(start, depth)
        } else if is_array {
            let items = node.items.get_or_insert_default();
            self.each(start, b']', |this, at| {
                this.value(at, items, parent, depth + 1)
            })
        } else if let Some([keys, values]) = node.entries.as_deref_mut() {
            self.each(start, b'}', |this, at| {
                let (end, after) = this.key(at, &mut keys.kinds)?;
                let (start, end) = (at as u32, end as u32);
                keys.values.push(Token { start, end, parent });
                this.value(after, values, parent, depth + 1)
            })
        } else {
            self.object(start, node, depth)
        }
    }

    /// Calls `read` at the start of each item or member.
    #[inline(always)]
    fn each(
        &mut self,
        start: usize,
        closing: u8,
        mut read: impl FnMut(&mut Self, usize) -> Ended,
    ) -> Ended {
        let mut at = skip_whitespace(self.text, start + 1);
        if self.byte(at) == closing {
            return Ok(at + 1);
        }
        loop {
            at = skip_whitespace(self.text, read(self, at)?);
            match self.byte(at) {
                b',' => at = skip_whitespace(self.text, at + 1),
                byte if byte == closing => return Ok(at + 1),
                _ if closing == b']' => return Err(self.expected("`,` or `]`", at)),
                _ => return Err(self.expected("`,` or `}`", at)),
            }
        }
    }

    /// Gives where the key ends, and where its colon does.
    #[inline(always)]
    fn key(&self, start: usize, kinds: &mut u8) -> Result<(usize, usize), Box<Fault>> {
        if self.byte(start) != b'"' {
            return Err(self.expected("a key in double quotes", start));
        }
        *kinds |= kind::STRING;
        let end = self.string(start, kinds)?;
        let colon = skip_whitespace(self.text, end);
        match self.byte(colon) {
            b':' => Ok((end, colon + 1)),
            _ => Err(self.expected("`:`", colon)),
        }
    }

    /// Checks a value that is not read.
    fn pass_over(&mut self, start: usize, depth: usize) -> Ended {
        let start = skip_whitespace(self.text, start);
        match self.byte(start) {
            b'"' => self.string(start, &mut 0),
            b'-' | b'0'..=b'9' => self.number(start),
            b'n' if self.text[start..].starts_with(b"null") => Ok(start + 4),
            opening @ (b'[' | b'{') => {
                self.check_depth(start, depth)?;
                self.each(start, opening + 2, |this, at| match opening {
                    b'[' => this.pass_over(at, depth + 1),
                    _ => this.pass_over(this.key(at, &mut 0)?.1, depth + 1),
                })
            }
            _ => self.word(start, &mut 0),
        }
    }

    /// Section 4.
    #[inline(always)]
    fn object(&mut self, start: usize, node: &mut Node, depth: usize) -> Ended {
        let (parent, members) = (node.values.len() as u32, &mut node.members);
        let (mut at, mut slot) = (start, 0);
        loop {
            let member = match members.predictions.get(slot) {
                Some(predicted) if self.holds(predicted, at) => {
                    at += predicted.len;
                    predicted.member
                }
                _ if self.byte(at) == b'}' => return Ok(at + 1),
                _ => {
                    let member;
                    (member, at) =
                        self.next_member(at, (at == start, slot), members, depth, &mut node.kinds)?;
                    match member {
                        Next::Member(member) => member,
                        Next::End => return Ok(at),
                        Next::Ignored => {
                            (at, slot) = (self.pass_over(at, depth + 1)?, usize::MAX);
                            continue;
                        }
                    }
                }
            };
            slot = member + 1;
            let Member {
                name,
                is_ignored,
                last_parent,
                node,
            } = &mut members.all[member];
            if *is_ignored {
                at = self.pass_over(at, depth + 1)?;
                continue;
            }
            if last_parent.replace(parent) == Some(parent) {
                members.repeated_key.get_or_insert(at);
            }
            at = self
                .value(at, node, parent, depth + 1)
                .map_err(|fault| in_member(*fault, name))?;
        }
    }

    #[inline(always)]
    fn holds(&self, predicted: &Prediction, at: usize) -> bool {
        let Some(found) = self.text.get(at..).and_then(<[u8]>::first_chunk) else {
            return false;
        };
        self.masks.common_prefix(found, &predicted.bytes) > predicted.len.wrapping_sub(1)
    }

    /// Reads from the `{` or the end of a value up to the next value, and predicts that for next time.
    #[inline(never)]
    fn next_member(
        &mut self,
        from: usize,
        (is_first, slot): (bool, usize),
        members: &mut Members,
        depth: usize,
        kinds: &mut u8,
    ) -> Result<(Next, usize), Box<Fault>> {
        let mut at = skip_whitespace(self.text, from + usize::from(is_first));
        match self.byte(at) {
            b'}' => return Ok((Next::End, at + 1)),
            _ if is_first => {}
            b',' => at = skip_whitespace(self.text, at + 1),
            _ => return Err(self.expected("`,` or `}`", at)),
        }
        let mut key_kinds = 0;
        let (end, after) = self.key(at, &mut key_kinds)?;
        let after = skip_whitespace(self.text, after);
        let key = match &self.text[at + 1..end - 1] {
            key if key_kinds & kind::ESCAPED == 0 => Some(key),
            key => unescape(key, &mut self.scratch),
        };
        let Some(key) = key else {
            *kinds |= kind::NOT_UNICODE;
            return Ok((Next::Ignored, after));
        };
        let member = match members.positions.get(key) {
            Some(member) => *member,
            None => {
                let name = String::from_utf8_lossy(key);
                let is_row = depth == 0;
                let is_ignored =
                    members.new_keys == NewKeys::Ignore || (is_row && !self.task.wanted.has(&name));
                if members.new_keys == NewKeys::Refuse && !is_ignored {
                    let error = error!(
                        Schema,
                        "this key is new; the columns come from the first rows, since this input can be read only once: give a schema, or choose the columns"
                    );
                    return Err(Box::new(Fault::new(at, error).in_column(&name)));
                }
                // Of the keys that are not read, some are kept to suggest in place of a misspelt one.
                let max = if is_row && !is_ignored {
                    MAX_COLUMNS
                } else {
                    MAX_FIELDS
                };
                if members.all.len() >= max {
                    members.has_overflowed |= !is_ignored;
                    return Ok((Next::Ignored, after));
                }
                let (name, node) = (name.into(), Node::default());
                members.add(
                    key,
                    Member {
                        name,
                        is_ignored,
                        last_parent: None,
                        node,
                    },
                )
            }
        };
        let gap = &self.text[from..after];
        if let Some(predicted) = members
            .predictions
            .get_mut(slot)
            .filter(|_| gap.len() <= Prediction::MAX_BYTES)
        {
            predicted.bytes[..gap.len()].copy_from_slice(gap);
            (predicted.len, predicted.member) = (gap.len(), member);
        }
        Ok((Next::Member(member), after))
    }

    #[cold]
    fn expected(&self, what: &str, at: usize) -> Box<Fault> {
        let rest = &self.text[at.min(self.text.len())..];
        let found = String::from_utf8_lossy(&rest[..rest.len().min(12)]);
        let error = match found.lines().next() {
            None => error!(Truncated, "the JSON is cut off: expected {what}"),
            Some("") => error!(
                Corrupt,
                "this is not JSON: expected {what}, and found the end of the line"
            ),
            Some(found) => error!(
                Corrupt,
                "this is not JSON: expected {what}, and found `{found}`"
            ),
        };
        Box::new(Fault::new(at.min(self.text.len()), error))
    }
}

enum Next {
    Member(usize),
    Ignored,
    End,
}

/// A fault of syntax keeps its place in the line, which says more than a name.
#[cold]
fn in_member(fault: Fault, name: &str) -> Box<Fault> {
    Box::new(match fault.error.column() {
        Some(_) => fault.in_column(name),
        None => fault,
    })
}

//! Finds where fields and rows end, 64 bytes at a time.
//!
//! A quote opens a field only at its start, so the one in `5" nail` is text. Blocks that have such a
//! quote, an escape or a comment go through [`Scanner::slowly`], which defines the syntax.

use crate::kernel::masks::{Masks, prefix_xor};

#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub(super) separator: u8,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    pub(super) comment: Option<u8>,
    /// Whether spaces after a separator belong to it.
    pub(super) skips_spaces: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    RowStart,
    FieldStart,
    Unquoted,
    Quoted,
    /// After a quote that closes the field, unless another follows.
    Closed,
    SpacesAfterQuote,
    Escaped,
    EscapedInQuotes,
    Comment,
}

/// A bit for each byte of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ends {
    /// Those that end a field, the last of a row included.
    pub(super) fields: u64,
    /// CR and LF each end a row, so CRLF has an empty one inside it.
    pub(super) rows: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Scanner {
    syntax: Syntax,
    state: State,
    /// Whether some field is more than its bytes, or those between its quotes.
    pub(super) has_escapes: bool,
    /// The first byte that follows a closing quote and does not end the field.
    pub(super) after_quote: Option<usize>,
}

impl Scanner {
    /// For text that starts where a row does.
    pub(super) fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            state: State::RowStart,
            has_escapes: false,
            after_quote: None,
        }
    }

    pub(super) fn is_in_quotes(&self) -> bool {
        matches!(self.state, State::Quoted | State::EscapedInQuotes)
    }

    /// Scans the up to 64 bytes from `start`, which follow those scanned before.
    #[inline(always)]
    pub(super) fn block(&mut self, masks: impl Masks, text: &[u8], start: usize) -> Ends {
        let quick = match text[start..].first_chunk() {
            Some(block) => self.quickly(masks, block),
            None => None,
        };
        match quick {
            Some(ends) => ends,
            None => {
                // A copy goes out of line, so that the scanner itself can stay in registers.
                let mut copy = self.clone();
                let ends = copy.slowly(text, start);
                *self = copy;
                ends
            }
        }
    }

    #[inline(always)]
    fn quickly(&mut self, masks: impl Masks, block: &[u8; 64]) -> Option<Ends> {
        use State::*;
        let Syntax {
            separator,
            quote,
            escape,
            comment,
            skips_spaces,
        } = self.syntax;
        if !matches!(
            self.state,
            RowStart | FieldStart | Unquoted | Quoted | Closed
        ) {
            return None;
        }
        if escape.is_some() | comment.is_some() | skips_spaces {
            let has = |byte: Option<u8>| byte.is_some_and(|byte| block.contains(&byte));
            if has(escape) || has(comment) || (skips_spaces && block[63] == b' ') {
                return None;
            }
        }
        let mut rows = masks.any_of(block, *b"\n\r");
        let mut fields = rows | masks.any_of(block, [separator]);
        let quotes = match quote {
            Some(quote) => masks.any_of(block, [quote]),
            None => 0,
        };
        let (mut inside, mut closing) = (0, 0);
        if quotes != 0 || matches!(self.state, Quoted | Closed) {
            inside = prefix_xor(quotes) ^ 0u64.wrapping_sub(u64::from(self.state == Quoted));
            (rows, fields, closing) = (rows & !inside, fields & !inside, quotes & !inside);
            let after_closing = closing << 1 | u64::from(self.state == Closed);
            let at_start = fields << 1 | u64::from(matches!(self.state, RowStart | FieldStart));
            let strays = quotes & inside & !(at_start | after_closing);
            if strays | (after_closing & !(fields | quotes)) != 0 {
                return None;
            }
            self.has_escapes |= after_closing & quotes != 0;
        }
        const STATES: [State; 8] = [
            Unquoted, FieldStart, RowStart, Closed, Quoted, Quoted, Quoted, Quoted,
        ];
        let last = (fields >> 63) + (rows >> 63) + 3 * (closing >> 63) + 4 * (inside >> 63);
        self.state = STATES[last as usize % 8];
        Some(Ends { fields, rows })
    }

    #[inline(never)]
    fn slowly(&mut self, text: &[u8], start: usize) -> Ends {
        use State::*;
        let Syntax {
            separator,
            quote,
            escape,
            comment,
            skips_spaces,
        } = self.syntax;
        let mut ends = Ends::default();
        for (index, byte) in text[start..].iter().copied().take(64).enumerate() {
            let is = |other: Option<u8>| other == Some(byte);
            let next = match self.state {
                Escaped => Unquoted,
                EscapedInQuotes => Quoted,
                Quoted if is(quote) => Closed,
                Quoted if is(escape) => EscapedInQuotes,
                Quoted => Quoted,
                _ if byte == b'\n' || byte == b'\r' => RowStart,
                Comment => Comment,
                RowStart if is(comment) => Comment,
                _ if byte == separator => FieldStart,
                RowStart | FieldStart | Closed if is(quote) => Quoted,
                Closed | SpacesAfterQuote if byte == b' ' => SpacesAfterQuote,
                Closed | SpacesAfterQuote => {
                    self.after_quote.get_or_insert(start + index);
                    Unquoted
                }
                // Spark escapes only inside quotes, so a backslash elsewhere is text.
                _ if is(escape) && quote.is_none() => Escaped,
                FieldStart if byte == b' ' && skips_spaces => continue,
                _ => Unquoted,
            };
            self.has_escapes |= matches!(
                (self.state, next),
                (Closed, Quoted) | (_, Escaped | EscapedInQuotes | SpacesAfterQuote)
            );
            ends.fields |= u64::from(matches!(next, RowStart | FieldStart)) << index;
            ends.rows |= u64::from(next == RowStart) << index;
            self.state = next;
        }
        ends
    }
}

/// The fields and rows in a stretch of text.
#[derive(Default)]
pub(super) struct Fields {
    /// Where each field starts, and then where the next would. It is longer than `count`.
    pub(super) starts: Vec<u32>,
    pub(super) count: usize,
    /// For each row, the position in `starts` of the first field of the next.
    pub(super) row_ends: Vec<u32>,
    /// A little more than the fours of fields in an average block.
    usual_groups: usize,
}

impl Fields {
    /// Scans from `start`, where a row does, until `is_enough` says so of the bytes, the rows and the
    /// fields of the unfinished row. A last row needs no line end if the text `has_ended`.
    #[inline(always)]
    pub(super) fn scan(
        &mut self,
        masks: impl Masks,
        scanner: &mut Scanner,
        (text, start): (&[u8], usize),
        has_ended: bool,
        is_enough: impl Fn(usize, usize, usize) -> bool,
    ) {
        let (mut own, usual_groups) = (scanner.clone(), self.usual_groups);
        self.make_room(0, 0);
        self.starts[0] = start as u32;
        let (mut at, mut count, mut row_count) = (start, 1, 0);
        let row_start = |ends: &[u32], rows: usize| {
            ends.get(rows.wrapping_sub(1))
                .map_or(0, |end| *end as usize)
        };
        while at < text.len()
            && !is_enough(
                at - start,
                row_count,
                count - row_start(&self.row_ends, row_count),
            )
        {
            let Ends {
                mut fields,
                mut rows,
            } = own.block(masks, text, at);
            self.make_room(count, row_count);
            // More are written than a block usually has, since a branch for each would be mispredicted.
            let row_ends = &mut self.row_ends[row_count..row_count + 64];
            row_count += rows.count_ones() as usize;
            for slot in row_ends {
                *slot = count as u32 + (fields & rows.wrapping_sub(1) & !rows).count_ones();
                rows &= rows.wrapping_sub(1);
                if rows == 0 {
                    break;
                }
            }
            let (groups, _) = self.starts[count..count + 64].as_chunks_mut::<4>();
            count += fields.count_ones() as usize;
            for (index, group) in groups.iter_mut().enumerate() {
                for slot in group {
                    *slot = at as u32 + 1 + fields.trailing_zeros();
                    fields &= fields.wrapping_sub(1);
                }
                if (index >= usual_groups) & (fields == 0) {
                    break;
                }
            }
            at += 64;
        }
        *scanner = own;
        self.row_ends.truncate(row_count);
        let row_start = row_start(&self.row_ends, row_count);
        self.usual_groups = 20 * count / (at - start).max(64);
        let is_unfinished = (self.starts[row_start] as usize) < text.len();
        if at >= text.len() && has_ended && is_unfinished && !scanner.is_in_quotes() {
            self.starts.resize(self.starts.len().max(count + 1), 0);
            self.starts[count] = text.len() as u32 + 1;
            self.row_ends.push(count as u32);
            count += 1;
        }
        self.count = count;
    }

    #[inline(always)]
    fn make_room(&mut self, fields: usize, rows: usize) {
        for (positions, count) in [(&mut self.starts, fields), (&mut self.row_ends, rows)] {
            if positions.len() < count + 64 {
                positions.resize((count + 128) * 3 / 2, 0);
            }
        }
    }

    /// Each row's positions in `starts`, without that of the next row.
    pub(super) fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let ends = self.row_ends.iter().map(|end| *end as usize);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
    }

    /// The bytes of a field, with any quotes.
    pub(super) fn span(&self, field: usize) -> (usize, usize) {
        (
            self.starts[field] as usize,
            self.starts[field + 1] as usize - 1,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::cpu::with_best_cpu;

    #[test]
    fn the_quick_way_agrees_with_the_slow_one() {
        let pieces: [&[u8]; 14] = [
            b"a,",
            b"bcd,",
            b",",
            b"\"e,\n\",",
            b"\"f\"\"\",",
            b"\"\",",
            b"\n",
            b"\r\n",
            b"ghijklmnop,",
            b"\"",
            b" ",
            b"\\",
            b"#",
            b"x",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..3000 {
            let syntax = Syntax {
                separator: b',',
                quote: (random.u8(..8) > 0).then_some(b'"'),
                escape: random.bool().then_some(b'\\'),
                comment: random.bool().then_some(b'#'),
                skips_spaces: random.bool(),
            };
            let mut piece = || {
                let kinds = if random.u8(..12) == 0 { 14 } else { 9 };
                pieces[random.usize(..kinds)]
            };
            let text: Vec<u8> = (0..120).flat_map(|_| piece()).copied().collect();
            let (mut quick, mut slow) = (Scanner::new(syntax), Scanner::new(syntax));
            for start in (0..text.len()).step_by(64) {
                let ends = with_best_cpu!(|masks| quick.block(masks, &text, start));
                assert_eq!(ends, slow.slowly(&text, start));
                assert_eq!(format!("{quick:?}"), format!("{slow:?}"));
            }
        }
    }
}

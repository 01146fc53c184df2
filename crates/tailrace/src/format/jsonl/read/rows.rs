//! Finds where rows end without parsing them.

use std::ops::Range;

use memchr::{memchr2, memchr2_iter, memrchr2};

use super::JsonParser;
use super::tokenizer::skip_whitespace;
use crate::kernel::cpu::with_best_cpu;
use crate::kernel::masks::{Masks, prefix_xor};
use crate::settings::limits::Limit;

/// Whether a row starts after the line end at `at`. No string holds a line end (section 7), and inside
/// a value only these three characters can come before an object.
fn starts_row(text: &[u8], at: usize) -> bool {
    text.get(at + 1) == Some(&b'{')
        && !matches!(text[..at].trim_ascii_end().last(), Some(b'[' | b',' | b':'))
}

pub(super) fn last_end(text: &[u8], parser: JsonParser) -> Option<usize> {
    let mut end = 0;
    if !parser.is_array {
        let mut breaks = memchr2_iter(b'\n', b'\r', text).rev();
        end = breaks
            .find(|at| starts_row(text, *at))
            .map_or(0, |at| at + 1);
    }
    let (start, max_depth) = (end, parser.limits.get(Limit::Depth).saturating_add(1));
    let first = skip_whitespace(text, start);
    let mut is_sound = text
        .get(first)
        .is_none_or(|byte| matches!(byte, b'{' | b']'));
    brackets(text, start, |at, depth, is_opening| {
        match (depth, is_opening, parser.is_array) {
            (0, true, true) if at > first => end = at,
            (0, false, false) => end = at + 1,
            (-1, _, true) => is_sound &= skip_whitespace(text, at + 1) == text.len(),
            _ => is_sound &= u64::try_from(depth).is_ok_and(|depth| depth <= max_depth),
        }
        is_sound
    });
    if !parser.is_array {
        end = skip_whitespace(text, end);
    }
    match end {
        // The parser will say what is wrong.
        0 if !is_sound => Some(
            memrchr2(b'\n', b'\r', text)
                .filter(|at| *at > first)
                .map_or(text.len(), |at| at + 1),
        ),
        0 => None,
        end => Some(end),
    }
}

/// The row in which the fault at `at` lies, up to where the next may start.
pub(super) fn around(text: &[u8], at: usize, parser: JsonParser) -> Range<usize> {
    // All is well before the fault, so the brackets there can be trusted.
    let (mut start, mut is_open) = (0, false);
    brackets(&text[..at], 0, |position, depth, is_opening| {
        if depth == 0 {
            (start, is_open) = (position, is_opening);
        }
        true
    });
    let start = if is_open { start } else { at };
    let line_end = memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |at| start + at);
    let by_brackets = |within: usize| {
        let mut next = None;
        brackets(&text[..within], start, |position, depth, is_opening| {
            next = Some(position).filter(|_| depth == 0 && is_opening && position > start);
            next.is_none()
        });
        next
    };
    let by_lines = |is_row: &dyn Fn(usize) -> bool| {
        let lines = memchr2_iter(b'\n', b'\r', &text[start..]).map(|at| start + at + 1);
        let mut firsts = lines.map(|line| {
            line + text[line..]
                .iter()
                .take_while(|it| b" \t".contains(it))
                .count()
        });
        firsts.find(|first| text.get(*first) == Some(&b'{') && is_row(*first))
    };
    let end = match text[start..line_end].trim_ascii() {
        b"{" if parser.is_array => by_brackets(text.len()),
        // In a row that is spread over lines, an object that starts a line may be a part of it.
        b"{" => by_lines(&|first| text[..first].trim_ascii_end().ends_with(b"}")),
        // A row that is cut short takes the next line for its own, so that one gets another chance.
        _ => by_brackets(line_end)
            .filter(|_| parser.is_array)
            .or_else(|| by_lines(&|_| true)),
    };
    start..end.unwrap_or(text.len())
}

/// Calls `visit` with each bracket outside strings from `start` on: its position, the depth outside
/// it, and whether it opens. It stops when that gives `false`.
fn brackets(text: &[u8], start: usize, mut visit: impl FnMut(usize, i64, bool) -> bool) {
    let (mut depth, mut in_string, mut is_escaped) = (0, 0u64, false);
    with_best_cpu!(|masks| for start in (start..text.len()).step_by(64) {
        let mut padded = [b' '; 64];
        let block = text[start..].first_chunk().unwrap_or_else(|| {
            padded[..text.len() - start].copy_from_slice(&text[start..]);
            &padded
        });
        let mut escaped = u64::from(std::mem::take(&mut is_escaped));
        let mut backslashes = masks.any_of(block, [b'\\']) & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            (escaped, is_escaped) = (escaped | first << 1, first << 1 == 0);
            backslashes &= !(first | first << 1);
        }
        let inside = prefix_xor(masks.any_of(block, [b'"']) & !escaped) ^ in_string;
        in_string = 0u64.wrapping_sub(inside >> 63);
        let opening = masks.any_of(block, *b"{[");
        let mut found = (opening | masks.any_of(block, *b"}]")) & !inside;
        while found != 0 {
            let index = found.trailing_zeros();
            let is_opening = opening >> index & 1 == 1;
            depth -= i64::from(!is_opening);
            if !visit(start + index as usize, depth, is_opening) {
                return;
            }
            depth += i64::from(is_opening);
            found &= found - 1;
        }
    });
}

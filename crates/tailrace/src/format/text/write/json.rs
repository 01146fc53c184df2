//! JSON strings that are safe on a terminal, keys, and text that is JSON already.

use std::collections::{HashMap, HashSet};

use serde::de::IgnoredAny;

use super::buffer::Text;
use super::column::Slot;
use super::strings::Escaping;
use crate::error::Result;
use crate::kernel::digits::Room;
use crate::kernel::plain_text::{Window, copy_if_plain, find};

/// Whether a terminal would act on `letter` instead of showing it: control characters, line
/// separators, and the marks that reorder the text around them.
#[cfg_attr(not(feature = "jsonl"), allow(unreachable_pub))]
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `byte` needs an escape, or starts a character that may be [unprintable](is_unprintable).
#[inline(always)]
fn is_special(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\') | (byte == 0x7f) | (byte | 0x20 == 0xe2)
}

/// Writes the character that starts `text`, escaped if it is unprintable, and gives the rest.
fn write_letter<'a>(text: &'a [u8], out: &mut Text) -> &'a [u8] {
    let (code, len) = match *text {
        [0xc2, second, ..] => (u32::from(second), 2),
        [0xe2, second, third, ..] => (
            0x2000 | u32::from(second & 63) << 6 | u32::from(third & 63),
            3,
        ),
        _ => (u32::from(text[0]), 1),
    };
    match char::from_u32(code).is_some_and(is_unprintable) {
        true => out.print(format_args!("\\u{code:04x}")),
        false => out.extend(&text[..len]),
    }
    &text[len..]
}

pub(super) fn write_string(text: &[u8], out: &mut Text) {
    let mut rest = out.clip(text);
    out.push(b'"');
    while let Some(at) = find(rest, is_special) {
        out.extend(&rest[..at]);
        let escape = match rest[at] {
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            itself @ (b'"' | b'\\') => itself,
            _ => {
                rest = write_letter(&rest[at..], out);
                continue;
            }
        };
        out.extend(&[b'\\', escape]);
        rest = &rest[at + 1..];
    }
    out.extend(rest);
    out.push(b'"');
}

pub(super) struct JsonString;

impl Escaping for JsonString {
    #[inline(always)]
    fn write_plain(&self, window: &Window, len: usize, room: &mut Room) -> Option<usize> {
        room[0] = b'"';
        copy_if_plain(window, len, &mut room[1..], is_special).then(|| {
            room[len + 1] = b'"';
            len + 2
        })
    }

    fn write(&self, text: &[u8], out: &mut Text) -> Result<()> {
        write_string(text, out);
        Ok(())
    }
}

/// Writes JSON text as the value that it is, on one line, and any other text as a string.
pub(super) struct Embedded;

impl Escaping for Embedded {
    fn write(&self, text: &[u8], out: &mut Text) -> Result<()> {
        if serde_json::from_slice::<IgnoredAny>(text).is_err() {
            return JsonString.write(text, out);
        }
        let (mut rest, mut is_in_string) = (text, false);
        while let Some(at) = find(rest, |byte| is_special(byte) | (byte == b' ')) {
            out.extend(&rest[..at]);
            rest = match rest[at..] {
                [b'\\', escape, ..] => {
                    out.extend(&[b'\\', escape]);
                    &rest[at + 2..]
                }
                [0..=b' ', ..] if !is_in_string => &rest[at + 1..],
                _ => {
                    is_in_string ^= rest[at] == b'"';
                    write_letter(&rest[at..], out)
                }
            };
        }
        out.extend(rest);
        Ok(())
    }
}

/// Each name as a key with its colon. JSON parsers keep one of several equal keys, so repeats of `a`
/// become `a_1`, `a_2` and so on, skipping the names that are in use.
pub(super) fn keys<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Vec<u8>> {
    let names: Vec<_> = names.into_iter().collect();
    let in_use: HashSet<_> = names.iter().copied().collect();
    let mut repeats = HashMap::new();
    let mut unique = |name: &'a str| {
        let Some(repeat) = repeats.get_mut(name) else {
            repeats.insert(name, 0);
            return name.to_owned();
        };
        loop {
            *repeat += 1;
            let renamed = format!("{name}_{repeat}");
            if !in_use.contains(renamed.as_str()) {
                return renamed;
            }
        }
    };
    let key = |name: &&'a str| {
        let mut key = Text::default();
        write_string(unique(name).as_bytes(), &mut key);
        [key.as_bytes(), b":"].concat()
    };
    names.iter().map(key).collect()
}

/// The members of an object with these names, and what follows the last.
pub(super) fn object_slots<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> (Vec<Slot>, &'static str) {
    let marks = std::iter::once(b"{").chain(std::iter::repeat(b","));
    let slot = |(key, mark): (Vec<u8>, &[u8; 1])| Slot::new(&[mark, &key[..]].concat(), b"null");
    let slots: Vec<_> = keys(names).into_iter().zip(marks).map(slot).collect();
    let end = if slots.is_empty() { "{}" } else { "}" };
    (slots, end)
}

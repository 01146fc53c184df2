//! The escapes in strings (section 7).

use memchr::memchr;

/// The character for the escape that `text` starts with, and that escape's length. The character is
/// `None` for half a surrogate pair, which is JSON but not Unicode.
pub(super) fn escape(text: &[u8]) -> Option<(Option<char>, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit: u16, digit| {
            Some(unit << 4 | char::from(*digit).to_digit(16)? as u16)
        })
    };
    let simple = match text.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => char::from(*byte),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let units = [unit(0)?].into_iter().chain(unit(6));
            let letter = char::decode_utf16(units).next()?.ok();
            return Some((letter, 6 * letter.map_or(1, char::len_utf16)));
        }
    };
    Some((Some(simple), 2))
}

/// The text between the quotes of a string, unless it is not Unicode.
pub(super) fn unescape<'a>(mut text: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    scratch.clear();
    while let Some(at) = memchr(b'\\', text) {
        let (letter, length) = escape(&text[at..])?;
        scratch.extend_from_slice(&text[..at]);
        scratch.extend_from_slice(letter?.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[at + length..];
    }
    if scratch.is_empty() {
        return Some(text);
    }
    scratch.extend_from_slice(text);
    Some(scratch)
}

/// A value without the whitespace between its tokens.
pub(super) fn minify<'a>(value: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    let (mut in_string, mut is_escaped) = (false, false);
    scratch.clear();
    scratch.extend(value.iter().filter(|byte| {
        in_string ^= **byte == b'"' && !is_escaped;
        is_escaped = **byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    }));
    scratch
}

//! UUIDs as text.

const UUID_HYPHENS: [usize; 4] = [8, 13, 18, 23];

/// Parses a UUID's 32 hexadecimal digits, with all four hyphens or none.
pub(crate) fn parse_uuid(text: &[u8]) -> Option<[u8; 16]> {
    let hyphenated = text.len() == 36 && UUID_HYPHENS.iter().all(|at| text[*at] == b'-');
    let mut value = 0;
    let mut digits = 0;
    for &character in text
        .iter()
        .filter(|character| !hyphenated || **character != b'-')
    {
        value = value << 4 | u128::from(char::from(character).to_digit(16)?);
        digits += 1;
    }
    (digits == 32).then(|| value.to_be_bytes())
}

/// The 16 `bytes` in lower case, with hyphens.
pub(crate) fn print_uuid(bytes: &[u8]) -> [u8; 36] {
    let mut text = [b'-'; 36];
    let positions = (0..36).filter(|at| !UUID_HYPHENS.contains(at));
    for (at, digit) in positions.zip(bytes.iter().flat_map(|byte| [byte >> 4, byte & 15])) {
        text[at] = b"0123456789abcdef"[usize::from(digit)];
    }
    text
}

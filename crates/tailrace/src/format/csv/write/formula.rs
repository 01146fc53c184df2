//! Tells text that a spreadsheet would run from text that only starts like a formula.

/// What a formula starts with, after any white space.
pub(super) const SIGNS: &[u8] = b"=+-@";

pub(super) fn is_formula(text: &[u8]) -> bool {
    let start = text.iter().position(|byte| *byte > b' ');
    let (sign, rest) = match &text[start.unwrap_or(text.len())..] {
        [sign, rest @ ..] if SIGNS.contains(sign) => (*sign, rest),
        // East Asian versions of Excel take the full-width signs too.
        [0xef, 0xbc, last @ (0x8b | 0x8d | 0x9d | 0xa0), rest @ ..] => (last - 0x60, rest),
        _ => return false,
    };
    reaches_out(rest)
        || match sign {
            b'=' => starts_operand(rest),
            _ => is_calculation(rest),
        }
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._$".contains(byte) || !byte.is_ascii()
}

/// Whether it calls a function, as in `SUM(`, or names a program or another file, as in `cmd|` and `'x'!A1`.
fn reaches_out(text: &[u8]) -> bool {
    let (mut is_after_name, mut has_bar) = (false, false);
    for (at, byte) in text.iter().enumerate() {
        let is_quoted_source =
            || text[..at].ends_with(b"'") && text.get(at + 1).is_some_and(is_in_name);
        match byte {
            b'(' | b'|' if is_after_name => return true,
            b'!' if has_bar || is_quoted_source() => return true,
            _ => {}
        }
        has_bar |= *byte == b'|';
        // Digits alone are no name, as in the telephone number `+1(555)0100`.
        is_after_name = is_in_name(byte) && (is_after_name || !matches!(byte, b'0'..=b'9' | b'.'));
    }
    false
}

/// Whether a number, a name or a string comes first, but for signs and brackets.
fn starts_operand(text: &[u8]) -> bool {
    let first = text
        .iter()
        .find(|byte| **byte > b' ' && !b"+-@({".contains(byte));
    first.is_some_and(|byte| is_in_name(byte) || b"\"'[#\\".contains(byte))
}

/// Whether it is numbers and cells joined by an operator that telephone numbers and dates lack.
fn is_calculation(text: &[u8]) -> bool {
    let is_operand = |word: &[u8]| {
        let letters = word
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'$');
        let digits = &word[letters.count()..];
        !digits.is_empty()
            && digits
                .iter()
                .all(|byte| byte.is_ascii_digit() || *byte == b'.')
    };
    let has_operands = |part: &[u8]| {
        let words = part.split(|byte| b" -/()%".contains(byte));
        let mut words = words.filter(|word| !word.is_empty()).peekable();
        words.peek().is_some() && words.all(is_operand)
    };
    let mut parts = text.split(|byte| b"+*^&".contains(byte));
    parts.clone().nth(1).is_some() && parts.all(has_operands)
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    #[rustfmt::skip]
    fn what_a_spreadsheet_would_run_is_a_formula() {
        let formulas = [
            "=1+1", "=A1", "= 5", "=-(1)", "=\"a\"", "=SUM(A1:A9)", "==T(1)", "@SUM(A1)", "+sum(1)",
            "- HYPERLINK(\"x\")", "-cmd|…", "-2+3+cmd|' /C calc'!A0", "+cmd |'x'!A0", "+'[a.xls]b'!A1",
            "+1+1", "-A1*2", "\t=1", " \r\n=A1", "＝1+1", "＠SUM(A1)", "=СУММ(A1)", "-LOG10(5)",
        ];
        for text in formulas {
            assert!(is_formula(text.as_bytes()), "{text}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn ordinary_text_is_none() {
        let texts = [
            "", " ", "-", "=", "-5", "-1.5e+10", "+49 30 1234", "+1(555)010-0100", "+49 (0)30/1234",
            "@alice", "@alice (Bob) hi!", "- item", "- salt & pepper", "--verbose", "-O2", "=)", "=(",
            "=>", "===", "== Title ==", "+/-", "+1", "-5%", "a=1+1", "SUM(A1)", "- a | b", "+++",
        ];
        for text in texts {
            assert!(!is_formula(text.as_bytes()), "{text}");
        }
    }
}

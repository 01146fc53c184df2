//! A glob for one file or directory name.

use std::fmt::Display;
use std::str::Chars;

use crate::error::{Error, Result, error};

/// The glob as `fast_glob` spells it. That crate would take a leading `!` for negation, `\n` for a
/// line break and a backslash in brackets for an escape, and it has no POSIX classes.
pub(super) struct NameGlob(String);

/// On Windows `fast_glob` takes a backslash in an object's key for a separator, so this stands for it.
const BACKSLASH: &str = "\0";

type IsMember = fn(&u8) -> bool;

/// The character classes of the POSIX locale (POSIX.1, Base Definitions, section 7.3.1).
const POSIX_CLASSES: [(&str, IsMember); 12] = [
    ("[:alnum:]", u8::is_ascii_alphanumeric),
    ("[:alpha:]", u8::is_ascii_alphabetic),
    ("[:blank:]", |byte| b" \t".contains(byte)),
    ("[:cntrl:]", u8::is_ascii_control),
    ("[:digit:]", u8::is_ascii_digit),
    ("[:graph:]", u8::is_ascii_graphic),
    ("[:lower:]", u8::is_ascii_lowercase),
    ("[:print:]", |byte| matches!(byte, b' '..=b'~')),
    ("[:punct:]", u8::is_ascii_punctuation),
    ("[:space:]", |byte| matches!(byte, b' ' | b'\t'..=b'\r')),
    ("[:upper:]", u8::is_ascii_uppercase),
    ("[:xdigit:]", u8::is_ascii_hexdigit),
];

impl NameGlob {
    pub(super) fn parse(glob: &str) -> Result<Self> {
        let invalid = |cause: &dyn Display| -> Error {
            error!(Usage, "error parsing glob '{glob}': {cause}")
        };
        let translated = translate(glob).map_err(|cause| invalid(&cause))?;
        fast_glob::validate(&translated).map_err(|cause| invalid(&cause))?;
        Ok(Self(translated))
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        match cfg!(windows) && name.contains('\\') {
            true => fast_glob::glob_match(&self.0, name.replace('\\', BACKSLASH)),
            false => fast_glob::glob_match(&self.0, name),
        }
    }
}

fn translate(glob: &str) -> Result<String, String> {
    let mut output = String::new();
    // For each open brace: the text before it, and its alternatives so far.
    let mut braces: Vec<(String, Vec<String>)> = Vec::new();
    let mut chars = glob.chars();
    while let Some(next) = chars.next() {
        match next {
            // Within one name, `**` means no more than `*`.
            '*' => {
                output.push('*');
                chars = chars.as_str().trim_start_matches('*').chars();
            }
            '?' => output.push('?'),
            '\\' => push_literal(&mut output, chars.next().ok_or("dangling '\\'")?),
            '[' => match translate_class(&mut chars)? {
                Some(class) => output.push_str(&class),
                None => push_literal(&mut output, '['),
            },
            '{' => braces.push((std::mem::take(&mut output), Vec::new())),
            ',' => match braces.last_mut() {
                Some((_, alternatives)) => alternatives.push(std::mem::take(&mut output)),
                None => push_literal(&mut output, ','),
            },
            '}' => {
                let (before, mut alternatives) = braces.pop().ok_or(
                    "unopened alternate group; missing '{' (maybe escape '}' with '[}]'?)",
                )?;
                alternatives.push(std::mem::replace(&mut output, before));
                output.push_str(&format!("{{{}}}", alternatives.join(",")));
            }
            literal => push_literal(&mut output, literal),
        }
    }
    if !braces.is_empty() {
        return Err("unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)".into());
    }
    Ok(output)
}

/// Translates what follows a `[`. If no `]` closes it, this gives `None` and consumes nothing.
fn translate_class(chars: &mut Chars<'_>) -> Result<Option<String>, String> {
    let negated = chars.as_str().strip_prefix(['!', '^']);
    let mut rest = negated.unwrap_or(chars.as_str());
    let mut ranges: Vec<(char, char)> = Vec::new();
    loop {
        let mut classes = POSIX_CLASSES.iter();
        if let Some((name, is_member)) = classes.find(|(name, _)| rest.starts_with(name)) {
            let members = (0..128).filter(is_member).map(char::from);
            ranges.extend(members.map(|member| (member, member)));
            rest = &rest[name.len()..];
            continue;
        }
        let mut ahead = rest.chars();
        // `]` and `-` are members like any other when they come first.
        match (ahead.next(), ranges.last_mut()) {
            (None, _) => return Ok(None),
            (Some(']'), Some(_)) => {
                *chars = ahead;
                break;
            }
            (Some('-'), Some((low, high))) if !ahead.as_str().starts_with(']') => {
                *high = ahead.next().unwrap_or(*high);
                if high < low {
                    return Err(format!("invalid range; '{low}' > '{high}'"));
                }
            }
            (Some(member), _) => ranges.push((member, member)),
        }
        rest = ahead.as_str();
    }
    let mut class = String::from(if negated.is_some() { "[!" } else { "[" });
    for (low, high) in ranges {
        push_literal(&mut class, low);
        if high != low {
            class.push('-');
            push_literal(&mut class, high);
        }
    }
    Ok(Some(class + "]"))
}

fn push_literal(output: &mut String, literal: char) {
    if cfg!(windows) && literal == '\\' {
        return output.push_str(BACKSLASH);
    } else if literal.is_ascii_punctuation() {
        output.push('\\');
    }
    output.push(literal);
}

#[test]
fn a_backslash_in_a_name_is_a_character_like_any_other() {
    for glob in ["*", "a?b", r"a\\b", "a[!c]b"] {
        assert!(
            NameGlob::parse(glob).is_ok_and(|it| it.matches(r"a\b")),
            "{glob}"
        );
    }
}

/// On Windows, globset has rules of its own for backslashes.
#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that globset gives the same error, or the same answer for each name.
    fn assert_agrees(glob: &str, names: &[String]) -> usize {
        let mut builder = globset::GlobBuilder::new(glob);
        let (ours, oracle) = match (
            NameGlob::parse(glob),
            builder
                .allow_unclosed_class(true)
                .empty_alternates(true)
                .build(),
        ) {
            (Ok(ours), Ok(oracle)) => (ours, oracle.compile_matcher()),
            (Err(ours), Err(oracle)) => {
                assert_eq!(ours.to_string(), oracle.to_string());
                return 0;
            }
            (ours, oracle) => panic!("{glob}: {:?} against {:?}", ours.err(), oracle.err()),
        };
        for name in names {
            assert_eq!(
                ours.matches(name),
                oracle.is_match(name),
                "{glob} on {name}"
            );
        }
        names.iter().filter(|name| ours.matches(name)).count()
    }

    fn random_text(random: &mut fastrand::Rng, tokens: &[&str], max_tokens: usize) -> String {
        let count = random.usize(1..=max_tokens);
        (0..count)
            .map(|_| tokens[random.usize(..tokens.len())])
            .collect()
    }

    #[test]
    fn random_globs_match_as_in_globset() {
        let letters = [
            "a", "a", "b", "n", "1", "é", ".", "-", "!", "^", ",", "\\", "[", "]",
        ];
        let syntax = [
            "*", "*", "?", "[", "]", "{", "}", "{a,b}", "{a*,?}", "[a-n]", "[!a]",
        ];
        let tokens = [&letters[..], &syntax].concat();
        let mut random = fastrand::Rng::with_seed(1);
        let names = Vec::from_iter((0..300).map(|_| random_text(&mut random, &letters, 4)));
        let mut matched = 0;
        for _ in 0..4000 {
            let glob = random_text(&mut random, &tokens, 6);
            // globset drops the token before a `**` that ends an alternative.
            if !(glob.contains('{') && glob.contains("**")) {
                matched += assert_agrees(&glob, &names);
            }
        }
        assert!(matched > 10_000, "{matched}");
    }

    #[test]
    fn posix_classes_match_as_in_globset() {
        let bytes = (1..128).filter(|byte| *byte != b'/');
        let names = Vec::from_iter(bytes.map(|byte| format!("a{}", char::from(byte))));
        for (class, _) in POSIX_CLASSES {
            assert!(assert_agrees(&format!("a[{class}]"), &names) > 0);
            assert!(assert_agrees(&format!("a[!x{class}-]"), &names) > 0);
        }
    }
}

//! The names of a directory's files.

use std::collections::HashMap;

use crate::error::{Result, error};
use crate::format::extensions;
use crate::io::destination::directory::Child;
use crate::io::destination::staged::unique_id;
use crate::io::key_value::split_name;
use crate::options::WriteOptions;

const PREFIX: &str = "part-";
const DIGITS: usize = 5;

pub(crate) struct Names {
    prefix: String,
    /// What follows the number.
    suffix: String,
}

impl Names {
    pub(crate) fn new(options: &WriteOptions) -> Result<Self> {
        let prefix = options.file_prefix.as_deref().unwrap_or(PREFIX);
        if prefix.starts_with(['.', '_']) {
            return Err(error!(
                Usage,
                "readers skip files whose prefix starts with `.` or `_`"
            ));
        }
        if prefix.contains(|letter: char| std::path::is_separator(letter) || letter.is_control()) {
            return Err(error!(
                Usage,
                "a file prefix cannot have a slash or a control character"
            ));
        }
        if cfg!(windows) && prefix.contains(':') {
            return Err(error!(Usage, "on Windows a file prefix cannot have `:`"));
        }
        Ok(Self {
            prefix: prefix.to_owned(),
            suffix: String::new(),
        })
    }

    /// Names that no other writer will choose.
    pub(crate) fn made_unique(self) -> Self {
        let suffix = format!("-{}", unique_id());
        Self { suffix, ..self }
    }

    /// A number too long for its field gets a letter for its length, so that names still sort:
    /// `99999`, `a100000`, `b1000000`.
    pub(crate) fn name(&self, number: u64, extension: &str) -> String {
        let digits = format!("{number:0DIGITS$}");
        let letter = (digits.len() - DIGITS)
            .checked_sub(1)
            .map(|more| char::from(b'a' + more as u8));
        format!(
            "{}{}{digits}{}.{extension}",
            self.prefix,
            String::from_iter(letter),
            self.suffix,
        )
    }

    /// For each directory, the number that follows all of those of its files among `children`.
    pub(crate) fn next_numbers(&self, children: &[Child]) -> HashMap<String, u64> {
        let number = |name: &str| {
            let number = name.strip_prefix(&self.prefix)?.split(['.', '-']).next()?;
            let digits = number
                .strip_prefix(|letter: char| letter.is_ascii_lowercase())
                .unwrap_or(number);
            digits.parse::<u32>().ok()
        };
        let mut numbers = HashMap::new();
        for (directory, name) in children.iter().map(|child| split_name(&child.name)) {
            if let Some(number) = number(name) {
                let next = numbers.entry(directory.to_owned()).or_default();
                *next = (u64::from(number) + 1).max(*next);
            }
        }
        numbers
    }

    /// Whether `name` has this prefix and then a number, as the names that writers choose do.
    pub(crate) fn has_numbered(&self, name: &str) -> bool {
        let rest = name.strip_prefix(&self.prefix).unwrap_or_default();
        let number = rest.strip_prefix(|letter: char| letter.is_ascii_lowercase());
        let digits = number
            .unwrap_or(rest)
            .bytes()
            .take_while(u8::is_ascii_digit);
        digits.count() >= DIGITS
    }

    /// Whether `name` is that of a file with this prefix.
    pub(crate) fn covers(&self, name: &str) -> bool {
        name.starts_with(&self.prefix) && !name.ends_with('/')
    }
}

/// What comes before and after the dot that starts a name's extension, such as `csv.gz`.
fn split_extension(name: &str) -> Option<(&str, &str)> {
    let (_, compressor) = extensions(name)?;
    let (dot, _) = name.rmatch_indices('.').nth(compressor.iter().len())?;
    Some((&name[..dot], &name[dot + 1..]))
}

/// The name with the next number, for when another writer has taken this one.
pub(crate) fn following(name: &str) -> Option<String> {
    let (stem, extension) = split_extension(name)?;
    let (start, digits) = stem.split_at_checked(stem.len().checked_sub(DIGITS)?)?;
    let next = format!("{:0DIGITS$}", digits.parse::<u32>().ok()? + 1);
    let letter = if next.len() > DIGITS { "a" } else { "" };
    Some(format!("{start}{letter}{next}.{extension}"))
}

/// Keeps one writer's files in order while others take names in the same directory.
#[derive(Default)]
pub(crate) struct Sequence {
    last: Option<String>,
}

impl Sequence {
    /// The names to try in turn for the next file, which was to be called `planned`.
    pub(crate) fn candidates(&self, planned: &str) -> impl Iterator<Item = String> + use<> {
        let after_last = self
            .last
            .as_deref()
            .filter(|last| *last >= planned && stem(last) == stem(planned))
            .and_then(following);
        let first = after_last.unwrap_or_else(|| planned.to_owned());
        std::iter::successors(Some(first), |name| following(name))
    }

    /// Notes that the file planned as `planned` got the name `taken`.
    pub(crate) fn note(&mut self, planned: &str, taken: &str) {
        self.last = (planned != taken).then(|| taken.to_owned());
    }
}

/// What comes before the number in a name.
fn stem(name: &str) -> &str {
    let stem = split_extension(name).map_or(name, |(stem, _)| stem);
    stem.get(..stem.len().saturating_sub(DIGITS))
        .unwrap_or(stem)
}

/// `path` with another last name.
pub(crate) fn with_name(path: &str, name: &str) -> String {
    format!(
        "{}{name}",
        &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
    )
}

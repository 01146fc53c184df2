//! The names of a directory's files.

use crate::error::{Result, error};
use crate::format::Format;
use crate::options::WriteOptions;

const PREFIX: &str = "part-";
const DIGITS: usize = 5;

pub(crate) struct Names {
    prefix: String,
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
        if prefix.contains(|letter: char| letter == '/' || letter.is_control()) {
            return Err(error!(
                Usage,
                "a file prefix cannot have a slash or a control character"
            ));
        }
        Ok(Self {
            prefix: prefix.to_owned(),
        })
    }

    /// A number too long for its field gets a letter for its length, so that names still sort:
    /// `99999`, `a100000`, `b1000000`.
    pub(crate) fn name(&self, number: u64, format: Format) -> String {
        let digits = format!("{number:0DIGITS$}");
        let letter = (digits.len() - DIGITS)
            .checked_sub(1)
            .map(|more| char::from(b'a' + more as u8));
        format!(
            "{}{}{digits}.{}",
            self.prefix,
            String::from_iter(letter),
            format.extension()
        )
    }

    /// The number that follows all of those in `names`.
    pub(crate) fn next_number(&self, names: &[String]) -> u64 {
        let numbers = names.iter().filter_map(|name| {
            let number = name.strip_prefix(&self.prefix)?.split('.').next()?;
            let digits = number
                .strip_prefix(|letter: char| letter.is_ascii_lowercase())
                .unwrap_or(number);
            digits.parse::<u32>().ok()
        });
        numbers.max().map_or(0, |last| u64::from(last) + 1)
    }

    /// Whether `name` is that of a data file with this prefix.
    pub(crate) fn covers(&self, name: &str) -> bool {
        name.starts_with(&self.prefix) && !name.ends_with('/') && Format::of_name(name).is_some()
    }
}

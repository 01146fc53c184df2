//! Which files of a directory may be read as text. Any bytes would pass for it, so their names decide.

use crate::error::{Error, error};
use crate::format::{Format, extensions, has_ambiguous_extension};

/// How the names of files about the data start.
const NOTES: [&str; 5] = ["readme", "license", "licence", "notice", "changelog"];

pub(super) struct StrayFiles<'a> {
    /// The format that the caller named.
    required: Option<Format>,
    /// The last segment of the glob, if there is one.
    name_glob: &'a str,
    /// One of the files that are not text by their names.
    binary_file: Option<String>,
}

impl<'a> StrayFiles<'a> {
    /// `paths` are those of all the files that were found.
    pub(super) fn new<'p>(
        required: Option<Format>,
        glob: &'a str,
        mut paths: impl Iterator<Item = &'p str>,
    ) -> Self {
        let is_binary = |path: &&str| match Format::of_name(last_segment(path)) {
            Some(format) => !format.is_text(),
            None => is_part_file(last_segment(path)),
        };
        Self {
            required,
            name_glob: last_segment(glob),
            binary_file: paths.find(is_binary).map(str::to_owned),
        }
    }

    /// The error for the file at `path`, if it would be read as text and is not clearly data.
    pub(super) fn refusal(&self, path: &str) -> Option<Error> {
        let name = last_segment(path);
        let by_name = Format::of_name(name);
        let format = self.required.or(by_name).filter(|it| it.is_text())?;
        if self.glob_asks_for(name) {
            return None;
        }
        let (title, usual) = (format.entry().title, format.extension());
        let is_ambiguous = has_ambiguous_extension(name);
        if self.required.is_some() {
            let is_data = by_name == Some(format) && !(is_ambiguous && is_note(name));
            return (!is_data && !is_part_file(name)).then(|| {
                error!(
                    Unsupported,
                    "by its name this is not {title}; move it, or choose the files with a glob \
                     that ends in their extension, such as '*.{usual}'"
                )
            });
        }
        match &self.binary_file {
            _ if is_ambiguous => Some(error!(
                Unsupported,
                "in a directory, a file with this extension is data only with `--from {format}` \
                 (the option `format`); if it is not data, move it or choose the files with a glob"
            )),
            Some(other) => Some(error!(
                Unsupported,
                "this is {title}, among files such as `{other}`; choose the files with a glob, or \
                 give `--from {format}` (the option `format`) if all are {title}"
            )),
            None => None,
        }
    }

    /// Whether the glob spells the extension of `name`, or the start of a name that has none.
    fn glob_asks_for(&self, name: &str) -> bool {
        let Some(extension) = extension(name) else {
            let start = self.name_glob.split(['*', '?', '[', '{']).next();
            return start.is_some_and(|start| !start.is_empty() && name.starts_with(start));
        };
        let (_, ending) = self.name_glob.split_once('.').unwrap_or_default();
        ending
            .split(['.', '{', ',', '}', '*'])
            .any(|it| it.eq_ignore_ascii_case(extension))
    }
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The one before a compressor's.
fn extension(name: &str) -> Option<&str> {
    extensions(name).map(|(extension, _)| extension)
}

fn is_note(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    NOTES.iter().any(|note| name.starts_with(note))
}

/// Hadoop, Hive and Trino number their files and give them no extension: `part-00000`, `000000_0.gz`.
fn is_part_file(name: &str) -> bool {
    extension(name).is_none() && name.contains(|it: char| it.is_ascii_digit()) && !is_note(name)
}

//! Which files under a directory or prefix belong to an input.

mod name;

use std::borrow::Cow;

use crate::error::Result;
use crate::format::Format;
use name::NameGlob;

/// A glob, with one segment for each level of a path. The empty glob matches every data file.
pub(super) struct PathPattern(Vec<Segment>);

enum Segment {
    /// `**`
    AnyDirectories,
    Name {
        glob: NameGlob,
        /// Whether it starts with `.` or `_`, and so asks for hidden names.
        matches_hidden: bool,
        /// If so, `glob` is in lower case.
        ignores_case: bool,
    },
}

impl PathPattern {
    pub(super) fn parse(glob: &str, ignores_case: bool) -> Result<Self> {
        let glob = in_case(glob, ignores_case);
        let mut names: Vec<_> = glob.split('/').filter(|name| !name.is_empty()).collect();
        names.dedup_by(|next, last| *next == "**" && *last == "**");
        let segments = names.into_iter().map(|name| {
            Ok(match name {
                "**" => Segment::AnyDirectories,
                _ => Segment::Name {
                    glob: NameGlob::parse(name)?,
                    matches_hidden: name.starts_with(['.', '_']),
                    ignores_case,
                },
            })
        });
        segments.collect::<Result<_>>().map(Self)
    }

    /// Whether it asks for files by their extension, as `**/*.parquet` does.
    pub(super) fn names_an_extension(glob: &str) -> bool {
        Format::of_name(glob).is_some() && !glob.ends_with('/')
    }

    /// Whether the file at `relative` matches, or lies in a directory that does.
    pub(super) fn matches(&self, relative: &str) -> bool {
        matches(&self.0, &Vec::from_iter(relative.split('/')), false)
    }

    /// Whether `relative`, or a path that starts with it, may match.
    pub(super) fn may_match_under(&self, relative: &str) -> bool {
        matches(&self.0, &Vec::from_iter(relative.split('/')), true)
    }
}

fn in_case(text: &str, ignores_case: bool) -> Cow<'_, str> {
    match ignores_case {
        true => text.to_lowercase().into(),
        false => text.into(),
    }
}

fn matches(segments: &[Segment], names: &[&str], is_prefix: bool) -> bool {
    let Some((segment, later)) = segments.split_first() else {
        return !names.iter().any(|name| is_hidden(name));
    };
    let Some((name, deeper)) = names.split_first() else {
        return is_prefix;
    };
    match segment {
        Segment::AnyDirectories => {
            matches(later, names, is_prefix)
                || (!is_hidden(name) && matches(segments, deeper, is_prefix))
        }
        Segment::Name {
            glob,
            matches_hidden,
            ignores_case,
        } => {
            (*matches_hidden || !is_hidden(name))
                && glob.matches(&in_case(name, *ignores_case))
                && matches(later, deeper, is_prefix)
        }
    }
}

/// Markers such as `_SUCCESS`, checksums, staged files, and the objects that mark a directory.
fn is_hidden(name: &str) -> bool {
    let is_marker = name.starts_with('_') && !name.contains('=');
    is_marker || name.is_empty() || name.starts_with('.') || name.ends_with("_$folder$")
}

//! Which files under a folder or prefix belong to an input.

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Result, error};

/// A glob, one part for each level. With no parts it takes a whole folder.
#[derive(Default)]
pub(crate) struct Pattern(Vec<Part>);

enum Part {
    /// `**`
    AnyFolders,
    /// With whether it spells out the start of a hidden name.
    Name(GlobMatcher, bool),
}

impl Pattern {
    /// Splits a glob into the folder before its first wildcard and the pattern from there on.
    pub(crate) fn split(glob: &str) -> Result<Option<(&str, Self)>> {
        let Some(wildcard) = glob.find(['*', '?', '[', '{']) else {
            return Ok(None);
        };
        let (folder, rest) =
            glob.split_at(glob[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let mut names: Vec<_> = rest.split('/').filter(|name| !name.is_empty()).collect();
        names.dedup_by(|next, last| *next == "**" && *last == "**");
        let parts = names.into_iter().map(|name| {
            if name == "**" {
                return Ok(Part::AnyFolders);
            }
            let glob = GlobBuilder::new(name).allow_unclosed_class(true).build();
            let glob = glob.map_err(|cause| error!(Usage, "{cause}"))?;
            Ok(Part::Name(
                glob.compile_matcher(),
                name.starts_with(['.', '_']),
            ))
        });
        Ok(Some((folder, Self(parts.collect::<Result<_>>()?))))
    }

    pub(crate) fn is_whole_folder(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the file at `relative` matches, or lies in a folder that does.
    pub(crate) fn takes(&self, relative: &str) -> bool {
        matches(&self.0, &relative.split('/').collect::<Vec<_>>(), false)
    }

    /// Whether the folder at `relative` may hold a file that is taken.
    pub(crate) fn enters(&self, relative: &str) -> bool {
        matches(&self.0, &relative.split('/').collect::<Vec<_>>(), true)
    }
}

fn matches(parts: &[Part], names: &[&str], is_folder: bool) -> bool {
    match (parts, names) {
        ([], _) => !names.iter().any(|name| is_hidden(name)),
        (_, []) => is_folder,
        ([Part::AnyFolders, later @ ..], [name, deeper @ ..]) => {
            matches(later, names, is_folder)
                || (!is_hidden(name) && matches(parts, deeper, is_folder))
        }
        ([Part::Name(glob, shows_hidden), later @ ..], [name, deeper @ ..]) => {
            (*shows_hidden || !is_hidden(name))
                && glob.is_match(name)
                && matches(later, deeper, is_folder)
        }
    }
}

/// Markers such as `_SUCCESS`, checksums, staged files, and what stores use to stand for a folder.
fn is_hidden(name: &str) -> bool {
    let is_marker = name.starts_with('_') && !name.contains('=');
    is_marker || name.is_empty() || name.starts_with('.') || name.ends_with("_$folder$")
}

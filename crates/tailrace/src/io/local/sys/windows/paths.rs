//! Drive letters, backslashes, long paths and device names.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{self, Component, Path, PathBuf, Prefix};

use percent_encoding::percent_decode_str;

fn prefix(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}

fn starts_with_drive(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// `NUL`, `CON`, `\\.\pipe\NAME` and the like. Asking for a pipe's metadata would use up a connection.
pub(crate) fn is_device_name(path: &Path) -> bool {
    let path = path::absolute(path).unwrap_or_default();
    match prefix(&path) {
        // Other names that have more after them are those of volumes.
        Some(Prefix::DeviceNS(name) | Prefix::Verbatim(name)) => {
            name.eq_ignore_ascii_case("pipe") || path.file_name().is_none()
        }
        _ => false,
    }
}

/// RFC 8089, appendices E.2 and E.3: `file:///C:/data`, and `file://server/share` for a UNC path.
pub(crate) fn path_of_url(rest: &str) -> Option<PathBuf> {
    let rest = percent_decode_str(rest)
        .decode_utf8_lossy()
        .replace('/', r"\");
    let local = rest.strip_prefix(r"\\localhost\");
    let rest = local.filter(|it| starts_with_drive(it)).unwrap_or(&rest);
    let bare = rest.trim_start_matches('\\');
    Some(match rest.len() - bare.len() {
        _ if starts_with_drive(bare) => bare.into(),
        0 => return None,
        1 | 3 => format!(r"\{bare}").into(),
        _ => format!(r"\\{bare}").into(),
    })
}

pub(crate) fn with_slashes(path: &Path) -> String {
    let plain = plain(path.to_owned());
    plain.to_string_lossy().replace('\\', "/")
}

/// Windows applies `..`, and drops final dots and spaces, by the text alone.
pub(crate) fn normalise(path: PathBuf) -> PathBuf {
    path::absolute(&path).unwrap_or(path)
}

pub(crate) fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().map(plain)
}

/// `path` without `\\?\`, if that means the same. The standard library adds it again to a long one.
fn plain(path: PathBuf) -> PathBuf {
    let plain = match (prefix(&path), path.to_str()) {
        (Some(Prefix::VerbatimDisk(_)), Some(text)) => text[r"\\?\".len()..].to_owned(),
        (Some(Prefix::VerbatimUNC(..)), Some(text)) => format!(r"\{}", &text[r"\\?\UNC".len()..]),
        _ => return path,
    };
    match path::absolute(&plain) {
        Ok(same) if same.as_os_str() == &*plain => same,
        _ => path,
    }
}

/// `path` for a call to the system. Only after `\\?\` may it have more than 260 characters.
pub(super) fn wide(path: &Path) -> io::Result<Vec<u16>> {
    let path = path::absolute(path)?;
    let (start, skipped) = match prefix(&path) {
        Some(Prefix::Disk(_)) => (r"\\?\", 0),
        Some(Prefix::UNC(..)) => (r"\\?\UNC", 1),
        _ => ("", 0),
    };
    let rest = path.as_os_str().encode_wide().skip(skipped);
    let wide: Vec<_> = OsString::from(start).encode_wide().chain(rest).collect();
    match wide.contains(&0) {
        true => Err(io::ErrorKind::InvalidFilename.into()),
        false => Ok([wide, vec![0]].concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_urls_name_drives_and_shares() {
        for (url, path) in [
            ("///C:/a%20b/c.csv", r"C:\a b\c.csv"),
            ("///c%3A/a/", r"c:\a\"),
            ("/C:/a", r"C:\a"),
            ("C:/a", r"C:\a"),
            (r"//C:\a", r"C:\a"),
            ("//localhost/C:/a", r"C:\a"),
            ("///a", r"\a"),
            ("//server/share/a", r"\\server\share\a"),
            ("//localhost/share/a", r"\\localhost\share\a"),
            ("////server/share/a", r"\\server\share\a"),
        ] {
            assert_eq!(path_of_url(url).unwrap().as_os_str(), path);
        }
        assert_eq!(path_of_url("a.csv"), None);
    }

    #[test]
    fn devices_are_known_by_their_names() {
        for device in ["NUL", "con", r"\\.\pipe\a", "//./pipe/a/b", r"\\?\pipe\a"] {
            assert!(is_device_name(device.as_ref()), "{device}");
        }
        for file in ["null", r"C:\", r"\\.\C:\a", r"\\?\C:\NUL", r"\\a\b\c"] {
            assert!(!is_device_name(file.as_ref()), "{file}");
        }
    }

    #[test]
    fn a_verbatim_prefix_goes_only_where_it_means_nothing() {
        for (path, text) in [
            (r"\\?\C:\a\b", "C:/a/b"),
            (r"\\?\UNC\server\share\a", "//server/share/a"),
            (r"\\?\C:\a.", "//?/C:/a."),
        ] {
            assert_eq!(with_slashes(path.as_ref()), text);
        }
        let long = |path: &str| String::from_utf16(&wide(path.as_ref()).unwrap()).unwrap();
        assert_eq!(long("C:/a/../b"), concat!(r"\\?\C:\b", "\0"));
        assert_eq!(long(r"\\a\b\c"), concat!(r"\\?\UNC\a\b\c", "\0"));
    }
}

//! Tells URLs from paths, and keeps their secrets out of messages.

use std::path::PathBuf;

use super::local::sys;

/// What a user's text names.
pub(crate) enum Location {
    Path(PathBuf),
    Url(String),
}

impl Location {
    pub(crate) fn parse(text: &str) -> Self {
        if let Some((scheme, rest)) = text.split_at_checked("file:".len())
            && scheme.eq_ignore_ascii_case("file:")
            && let Some(path) = sys::path_of_url(rest)
        {
            return Self::Path(path);
        }
        match split_scheme(text) {
            // One letter is a drive, as in `C://data`.
            Some((scheme, _)) if scheme.len() > 1 || !cfg!(windows) => Self::Url(text.to_owned()),
            _ => Self::Path(text.into()),
        }
    }
}

/// The scheme in lower case, and what follows `://`.
pub(crate) fn split_scheme(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let is_scheme = scheme.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && scheme
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "+-".contains(letter));
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

pub(crate) fn is_http(scheme: &str) -> bool {
    matches!(scheme, "http" | "https")
}

/// `url` without its password or signed query. In a store's URL, `?`, `#` and `@` are otherwise
/// part of the key, and stay.
pub(crate) fn redact(url: &str) -> String {
    let Some((scheme, mut rest)) = split_scheme(url) else {
        return url.to_owned();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let is_http = is_http(&scheme);
    let after_colon = authority.rsplit_once(':').map(|(_, after)| after);
    let has_password = after_colon.is_some_and(|port| !is_http || port.parse::<u16>().is_err());
    let end_of_user = match authority.rfind('@') {
        Some(at) if is_http || has_password => Some(at),
        // A password with a slash in it runs on past what looks like the authority.
        None if has_password && !authority.starts_with('[') => rest.find('@'),
        _ => None,
    };
    if let Some(at) = end_of_user {
        rest = &rest[at + 1..];
    }
    if let Some(start) = rest.find(['?', '#']) {
        let query = rest[start..].to_ascii_lowercase();
        let is_signed = ["?sig=", "&sig=", "signature="]
            .iter()
            .any(|key| query.contains(key));
        if is_http || is_signed {
            rest = &rest[..start];
        }
    }
    format!("{scheme}://{rest}")
}

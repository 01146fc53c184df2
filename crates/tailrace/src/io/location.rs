//! Tells URLs from paths, and keeps their secrets out of messages.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::local::sys;

/// What a user's text names.
pub(crate) enum Place {
    Path(PathBuf),
    Url(String),
}

pub(crate) fn place(text: &str) -> Place {
    let local = match text.split_at_checked("file:".len()) {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file:") => {
            match rest.strip_prefix("//") {
                Some(rest) => rest.strip_prefix("localhost").unwrap_or(rest),
                // Hadoop writes `file:/data`.
                None => rest,
            }
        }
        _ => "",
    };
    if local.starts_with('/') {
        return Place::Path(sys::path_from_bytes(percent_decode_str(local).collect()));
    }
    match split_scheme(text) {
        Some(_) => Place::Url(text.to_owned()),
        None => Place::Path(text.into()),
    }
}

/// The scheme in lower case, and what follows `://`.
pub(crate) fn split_scheme(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let is_scheme = scheme.starts_with(|it: char| it.is_ascii_alphabetic())
        && scheme
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "+-".contains(it));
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
            .any(|it| query.contains(it));
        if is_http || is_signed {
            rest = &rest[..start];
        }
    }
    format!("{scheme}://{rest}")
}

#[cfg(not(feature = "object-store"))]
pub(crate) fn unsupported() -> crate::error::Error {
    crate::error::error!(
        Unsupported,
        "this build lacks the Cargo feature `object-store`"
    )
}

//! Writing to a store.

pub(crate) mod multipart;
pub(crate) mod upload;

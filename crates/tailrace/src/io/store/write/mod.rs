//! Writing to a store.

pub(crate) mod destination;
mod multipart;
pub(crate) mod staged;
mod upload;

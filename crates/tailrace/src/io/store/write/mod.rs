//! Writing to a store.

mod commit;
pub(crate) mod destination;
mod multipart;
mod open_uploads;
pub(crate) mod staged;
mod upload;

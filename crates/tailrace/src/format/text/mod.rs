//! What CSV and JSON Lines share.

pub(crate) mod read;
pub(crate) mod write;

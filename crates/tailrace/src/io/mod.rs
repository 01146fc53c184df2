//! Where bytes come from and where they go.

pub(crate) mod destination;
pub(crate) mod local;
pub(crate) mod location;
pub(crate) mod source;
#[cfg(feature = "object-store")]
pub(crate) mod store;
#[cfg(feature = "tokio")]
mod tokio;

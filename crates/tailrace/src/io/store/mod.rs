//! Object stores and HTTP servers. Their requests run on a tokio runtime.

mod client;
mod credentials;
mod errors;
mod http;
mod listing;
mod object;
mod pinned;
mod profile;
mod replies;
mod runtime;
mod settings;
pub(crate) mod source;
mod transport;
pub(crate) mod write;

pub(crate) use source::backend as source_backend;
pub(crate) use write::destination::backend as destination_backend;

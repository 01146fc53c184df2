//! Object stores and HTTP servers. Their requests run on a tokio runtime.

mod client;
mod errors;
mod http;
mod object;
mod pinned;
mod runtime;
mod settings;
pub(crate) mod source;
pub(crate) mod write;

pub(crate) use object::Object;
pub(crate) use source::backend as source_backend;
pub(crate) use write::destination::backend as destination_backend;

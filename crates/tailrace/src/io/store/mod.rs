//! Object stores and HTTP servers. Their requests run on a tokio runtime.

mod client;
mod errors;
mod http;
mod location;
mod object;
mod pinned;
mod runtime;
mod settings;
pub(crate) mod source;
pub(crate) mod write;

pub(crate) use location::{Entry, Location};
pub(crate) use object::Object;
pub(crate) use write::upload::ObjectUpload;

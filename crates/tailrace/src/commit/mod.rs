//! Makes whole files visible: staging, publishing, replacing, and prepared files.

pub(crate) mod guard;
pub(crate) mod prepared;
pub(crate) mod publish;
pub(crate) mod replace;
pub(crate) mod staged;

//! Gives staged files their names: alone or together, now or from another process.

pub(crate) mod clean;
pub(crate) mod existing;
pub(crate) mod marker;
pub(crate) mod naming;
pub(crate) mod own_input;
pub(crate) mod prepared;
mod swap;
pub(crate) mod together;

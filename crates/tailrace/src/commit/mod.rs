//! Gives staged files their names: alone or together, now or from another process.

pub(crate) mod naming;
pub(crate) mod prepared;
pub(crate) mod replace;

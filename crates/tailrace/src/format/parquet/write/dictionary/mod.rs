//! Dictionary encoding: building a chunk's dictionary, and deciding whether to use one.

pub(super) mod arrow_keys;
pub(super) mod builder;
pub(super) mod categories;
pub(super) mod estimate;
pub(super) mod heuristics;
mod ids;
mod lookup;

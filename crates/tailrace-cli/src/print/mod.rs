//! Turns values into text for people and JSON for programs.

pub(crate) mod grid;
pub(crate) mod json;
pub(crate) mod scalar;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod value;
mod variant;

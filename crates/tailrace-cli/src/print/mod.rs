//! Text for people and JSON for programs.

pub(crate) mod grid;
pub(crate) mod json;
pub(crate) mod table;
pub(crate) mod text;

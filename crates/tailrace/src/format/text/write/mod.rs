//! Spells Arrow values as text, for CSV, JSON Lines and the command line.
//!
//! [`bind`] turns an array into a [`Column`](column::Column). Rows are written 64 at a time, a column
//! after another, each row into a buffer of its own. So each type has a tight loop, and nulls cost no branch.

pub(crate) mod bind;
pub(crate) mod buffer;
pub(crate) mod column;
mod compress;
pub(crate) mod encoder;
mod indirect;
pub(crate) mod json;
mod nested;
mod numbers;
pub(crate) mod rows;
pub(crate) mod size;
pub(crate) mod strings;
mod times;
mod variant;

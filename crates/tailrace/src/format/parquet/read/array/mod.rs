//! Buffers a column's decoded [`values`], and builds Arrow arrays of them.

mod dictionary;
pub(super) mod nested;
mod queue;
pub(super) mod values;
mod views;

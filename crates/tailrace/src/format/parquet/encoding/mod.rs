//! The encodings of Encodings.md, each in both directions.
//!
//! Encoders take [`values`]. A page's [`decoder`] gives dictionary keys, booleans or plain values,
//! which [`convert`] turns into Arrow's.

pub(crate) mod alp;
pub(crate) mod bound;
pub(crate) mod byte_stream_split;
pub(crate) mod convert;
pub(crate) mod decoder;
pub(crate) mod delta;
pub(crate) mod delta_byte_array;
pub(crate) mod plain;
pub(crate) mod rle;
pub(crate) mod values;

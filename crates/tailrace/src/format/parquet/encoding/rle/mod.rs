//! The RLE/bit-packing hybrid, which holds levels, dictionary keys and booleans.
//!
//! Each run starts with a varint. If its lowest bit is 0, the rest counts the repeats of one value.
//! If it is 1, the rest counts groups of 8 bit-packed values (Encodings.md, "Run Length Encoding /
//! Bit-Packing Hybrid").

pub(crate) mod decode;
pub(crate) mod encode;

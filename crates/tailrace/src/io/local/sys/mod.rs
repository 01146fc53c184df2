//! The calls that differ between operating systems.

mod unix;

pub(crate) use unix::*;

//! Tests that run the program as its users do, from bash with GNU's tools.
//!
//! `scripts/check-platforms` also runs them on the program for Windows. Those whose names start with
//! `on_unix` or `on_linux` are skipped on other systems, and so is `terminal`, which needs Linux.

#![cfg(unix)]
#![allow(clippy::unwrap_used, unreachable_pub)]

mod convert;
mod crashes;
mod describe;
mod descriptors;
mod diff;
mod filter;
mod json_lines;
mod lakes;
mod manual;
mod pipes;
mod sort;
mod support;
mod terminal;
mod text_output;
mod types;
mod usage;
mod verbose;

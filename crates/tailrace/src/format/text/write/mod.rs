//! Writing text.

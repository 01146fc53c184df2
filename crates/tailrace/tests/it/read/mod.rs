//! Reading many files, and files that are far away.

mod directories;
mod metadata;
mod nested;
mod round_trips;
mod splits;
mod unify;

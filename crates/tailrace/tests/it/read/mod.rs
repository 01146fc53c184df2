//! Reading many files, and files that are far away.

mod casts;
mod changing;
mod directories;
mod following;
mod metadata;
mod nested;
mod round_trips;
mod splits;
mod unify;

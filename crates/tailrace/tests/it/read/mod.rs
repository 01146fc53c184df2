//! Reading many files, and files that are far away.

mod casts;
mod changing;
mod dataset;
mod directories;
mod filtering;
mod following;
mod metadata;
mod nested;
mod pruning;
mod round_trips;
mod small_files;
mod splits;
mod unify;

//! Avro container files.

mod damage;
pub mod handmade;
mod many_rows;
mod peers;
mod plain;
mod ranges;
mod reading;
mod resolution;
mod schemas;
mod streaming;
mod writing;

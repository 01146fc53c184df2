//! The write driver: it encodes in parallel, writes in order and commits.
//!
//! The [`Writer`] hands commands to the [`batcher`], which cuts the rows into groups. Each [`group`]
//! is encoded by a task on the pool, and the [`sequencer`] writes finished groups in order. Whole
//! files go on to the [`publisher`], which commits them in order.

mod batcher;
mod driver;
mod file;
mod group;
mod partition;
mod preparer;
mod publisher;
mod sequencer;
mod shared;
mod slices;
mod small;
mod sorting;
mod state;
#[cfg(test)]
#[cfg(feature = "ipc-stream")]
mod tests;
mod writer;

pub use writer::Writer;

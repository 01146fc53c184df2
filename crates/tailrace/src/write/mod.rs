//! The one write driver: it encodes in parallel, writes in order and commits.
//!
//! The [`Writer`] hands commands to a task that cuts them into groups (`cut`). Each group is encoded
//! by a task on the pool (`group`), and one more task writes finished groups in order (`emit`).
//! Whole files go on to a last task, which commits them in order (`publish`).

mod batcher;
pub(crate) mod file;
mod group;
mod sequencer;
pub(crate) mod state;
mod writer;

pub use writer::Writer;

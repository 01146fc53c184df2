//! The codecs without any I/O or thread, for callers that bring their own.
//!
//! All work happens inside the calls, so the options for threads, stores and directories have no
//! effect, and a budget only sets the default sizes of batches and row groups.
//!
//! ```
//! # use std::sync::Arc;
//! use tailrace::arrow_array::record_batch;
//! use tailrace::push::{Decoder, Encoder, Event};
//! use tailrace::{Format, ReadOptions, WriteOptions};
//! # use tailrace::{arrow_array, arrow_schema};
//!
//! let batch = record_batch!(("id", Int32, [1, 2, 3]))?;
//! let mut encoder = Encoder::new(batch.schema(), WriteOptions::new().format(Format::IpcStream))?;
//! encoder.write(batch.clone())?;
//! encoder.finish()?;
//!
//! let mut decoder = Decoder::new(ReadOptions::new());
//! let mut batches = Vec::new();
//! loop {
//!     match decoder.step()? {
//!         Event::NeedBytes => match encoder.take() {
//!             Some(chunk) => decoder.push(chunk),
//!             None => decoder.end(),
//!         },
//!         Event::Batch(batch) => batches.push(batch),
//!         Event::Done => break,
//!         _ => {}
//!     }
//! }
//! assert_eq!(batches, [batch]);
//! # Ok::<_, tailrace::Error>(())
//! ```

mod decoder;
mod encoder;

pub use decoder::{Decoder, Event};
pub use encoder::Encoder;

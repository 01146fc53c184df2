//! A stream on its way to a writer.

use std::sync::Mutex;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use pyo3::prelude::*;
use tailrace::arrow_schema::SchemaRef;
use tailrace::frontend::{Origin, lock};
use tailrace::{RecordBatchStream, SendableRecordBatchStream};
use tailrace_stream::{from_reader, from_stream};

use super::capsule;
use super::copy::Copier;
use super::schema::Schema;
use crate::error::usage;

/// A stream that a writer can drain without returning to Python for each batch.
#[pyclass(frozen, module = "tailrace._native")]
pub(crate) struct Batches {
    schema: SchemaRef,
    /// Whether a pause in the stream blocks, so that a writer cannot see it coming.
    pub(crate) may_block: bool,
    pub(crate) origin: Option<Origin>,
    stream: Mutex<Option<SendableRecordBatchStream>>,
}

impl Batches {
    pub(crate) fn of(
        stream: impl RecordBatchStream + Send + 'static,
        origin: Option<Origin>,
    ) -> Self {
        Self {
            schema: stream.schema(),
            may_block: false,
            origin,
            stream: Mutex::new(Some(Box::pin(stream))),
        }
    }

    pub(crate) fn take(&self) -> PyResult<SendableRecordBatchStream> {
        let stream = lock(&self.stream).take();
        stream.ok_or_else(|| usage("the stream was already written"))
    }
}

#[pymethods]
impl Batches {
    /// Imports an `ArrowArrayStream`. Unless it `may_block` whoever polls it, it gets a thread.
    #[new]
    fn new(stream: &Bound<'_, PyAny>, may_block: bool, copier: Option<Copier>) -> PyResult<Self> {
        let reader = capsule::import_stream(stream)?;
        let schema = reader.schema();
        // Each is copied before the producer is asked for the next.
        let batches = reader.map(move |batch| match &copier {
            Some(copier) => Ok(copier.copy(&batch?)?),
            None => batch,
        });
        let reader = RecordBatchIterator::new(batches, schema);
        Ok(match may_block {
            true => Self {
                may_block,
                ..Self::of(
                    from_stream(reader.schema(), futures::stream::iter(reader)),
                    None,
                )
            },
            false => Self::of(from_reader(reader), None),
        })
    }

    #[getter]
    fn schema(&self) -> Schema {
        Schema(self.schema.clone())
    }
}

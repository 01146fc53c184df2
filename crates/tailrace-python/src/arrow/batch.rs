//! A record batch as a Python object.

use arrow_array::RecordBatch;
use pyo3::prelude::*;
use tailrace::frontend::Origin;

use super::capsule::{self, Capsule};
use super::copy::Copier;
use super::schema::Schema;

/// An Arrow record batch, made from anything with `__arrow_c_array__`.
///
/// It holds a copy unless `copy` is false, and then the memory must never change.
/// `pyarrow.record_batch(batch)` and `polars.DataFrame(batch)` take it without a copy.
#[pyclass(frozen, module = "tailrace")]
pub(crate) struct Batch(pub(crate) RecordBatch, pub(crate) Option<Origin>);

impl From<RecordBatch> for Batch {
    fn from(batch: RecordBatch) -> Self {
        Self(batch, None)
    }
}

// The interface lets a producer ignore a requested schema; the consumer then casts.
#[allow(unused_variables)]
#[pymethods]
impl Batch {
    #[new]
    #[pyo3(signature = (batch, *, copy=true))]
    fn new(batch: &Bound<'_, PyAny>, copy: bool) -> PyResult<Self> {
        if copy {
            return Copier::default().batch(batch);
        }
        let (schema, array) = batch.call_method0("__arrow_c_array__")?.extract()?;
        capsule::import_batch(&schema, &array).map(Self::from)
    }

    /// The schema.
    #[getter]
    fn schema(&self) -> Schema {
        Schema(self.0.schema())
    }

    /// The number of rows.
    #[getter]
    fn num_rows(&self) -> usize {
        self.0.num_rows()
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    fn __repr__(&self) -> String {
        format!(
            "<tailrace.Batch of {} rows and {} columns>",
            self.0.num_rows(),
            self.0.num_columns()
        )
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        capsule::export_schema(py, self.0.schema_ref())
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        Ok((
            self.__arrow_c_schema__(py)?,
            capsule::export_array(py, &self.0)?,
        ))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Capsule<'py>> {
        capsule::export_stream(
            py,
            tailrace_stream::from_batches(self.0.schema(), [self.0.clone()]),
        )
    }
}

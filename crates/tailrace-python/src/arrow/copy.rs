//! Copies of batches whose memory belongs to the caller.

use std::sync::{Arc, Mutex};

use arrow_array::{AnyDictionaryArray, Array, ArrayRef, RecordBatch};
use pyo3::prelude::*;
use tailrace::Result;
use tailrace::arrow_select::take::take;
use tailrace::frontend::{copy_array, copy_batch, lock};

use super::batch::Batch;
use super::capsule;
use crate::error::raise;

/// Copies one writer's batches. A batch made from NumPy or pandas shares their memory, which the
/// caller may fill again while the batch still waits to be encoded.
#[pyclass(frozen, from_py_object, module = "tailrace._native")]
#[derive(Clone, Default)]
pub(crate) struct Copier {
    /// The latest copy of each dictionary, which later batches share for as long as it is right.
    dictionaries: Arc<Mutex<Vec<ArrayRef>>>,
}

impl Copier {
    pub(crate) fn copy(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut copies = lock(&self.dictionaries);
        let mut earlier = std::mem::take(&mut *copies).into_iter();
        copy_batch(batch, &mut |dictionary| {
            let values = match earlier.next() {
                Some(copy) if gives_same_rows(&copy, dictionary)? => copy,
                _ => copy_values(dictionary)?,
            };
            copies.push(Arc::clone(&values));
            Ok(values)
        })
    }
}

fn copy_values(dictionary: &dyn AnyDictionaryArray) -> Result<ArrayRef> {
    copy_array(dictionary.values(), &mut copy_values)
}

/// Of a large dictionary only the values that are used are compared, so that many small batches of
/// it take linear time.
fn gives_same_rows(copy: &ArrayRef, dictionary: &dyn AnyDictionaryArray) -> Result<bool> {
    let values = dictionary.values();
    if copy.data_type() != values.data_type() || copy.len() != values.len() {
        return Ok(false);
    }
    if values.len() <= dictionary.len().max(1024) * 4 {
        return Ok(copy == values);
    }
    Ok(*take(copy, dictionary.keys(), None)? == *take(values, dictionary.keys(), None)?)
}

#[pymethods]
impl Copier {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    pub(crate) fn batch(&self, batch: &Bound<'_, PyAny>) -> PyResult<Batch> {
        let (schema, array) = batch.call_method0("__arrow_c_array__")?.extract()?;
        let imported = capsule::import_batch(&schema, &array)?;
        batch
            .py()
            .detach(|| self.copy(&imported))
            .map(Batch::from)
            .map_err(raise)
    }
}

//! Removing what killed writers left behind.

use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::Call;
use crate::{location, options, records};

#[pyfunction]
pub(crate) fn clean(
    directory: &Bound<'_, PyAny>,
    older_than: Duration,
    dry_run: bool,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<Call> {
    let (directory, options) = (
        location::destination(directory)?,
        options::writing(keywords)?,
    );
    let found = async move {
        match dry_run {
            true => tailrace::leftovers(directory, older_than, &options).await,
            false => tailrace::clean(directory, older_than, &options).await,
        }
    };
    Ok(Call::converting(found, |py, found| {
        records::each(py, &found, records::leftover)?.into_py_any(py)
    }))
}

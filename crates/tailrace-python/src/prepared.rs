//! Files that one process prepares and another commits, passed between them as JSON.

use futures::{StreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tailrace::{Error, ErrorKind, PreparedFile, Result};

use crate::call::Call;
use crate::error::usage;
use crate::{location, options, records};

const FILES_AT_ONCE: usize = 16;

pub(crate) fn to_json(file: &PreparedFile) -> Result<String> {
    serde_json::to_string(file).map_err(|cause| Error::wrap(ErrorKind::Value, cause))
}

fn from_json(files: &[String]) -> PyResult<Vec<PreparedFile>> {
    files
        .iter()
        .map(|json| serde_json::from_str(json).map_err(usage))
        .collect()
}

#[pyfunction]
pub(crate) fn commit(
    directory: &Bound<'_, PyAny>,
    files: Vec<String>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<Call> {
    let (directory, files) = (location::destination(directory)?, from_json(&files)?);
    let options = options::writing(keywords)?;
    let committed = async move { PreparedFile::commit_all(directory, files, &options).await };
    Ok(Call::converting(committed, |py, summary| {
        records::summary(py, &summary)
    }))
}

/// Tries every file, and then reports the first failure.
#[pyfunction]
pub(crate) fn discard(files: Vec<String>, keywords: &Bound<'_, PyDict>) -> PyResult<Call> {
    let (files, options) = (from_json(&files)?, options::writing(keywords)?);
    let aborts = stream::iter(files).map(move |file| {
        let options = options.clone();
        async move { file.abort(&options).await }
    });
    let outcomes = aborts
        .buffer_unordered(FILES_AT_ONCE)
        .boxed()
        .collect::<Vec<_>>();
    Ok(Call::new(async {
        outcomes.await.into_iter().collect::<Result<()>>()
    }))
}

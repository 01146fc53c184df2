//! Errors on their way into Python and back.

use std::error::Error as StdError;
use std::{fmt, io};

use pyo3::prelude::*;
use tailrace::{Error, ErrorKind};

/// An exception from a Python file object, carried through the library to be raised again.
#[derive(Debug)]
struct Raised {
    /// Made beforehand, since the library shows errors on threads that may not take the GIL.
    message: String,
    exception: Py<PyAny>,
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Raised {}

pub(crate) fn carry(exception: Bound<'_, PyAny>) -> Error {
    let message = PyErr::from_value(exception.clone()).to_string();
    Error::wrap(
        ErrorKind::External,
        Raised {
            message,
            exception: exception.unbind(),
        },
    )
}

pub(crate) fn usage(message: impl fmt::Display) -> PyErr {
    raise(Error::new(ErrorKind::Usage, message))
}

/// The exception for an error of the library or of Arrow.
pub(crate) fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    Python::attach(|py| exception(py, &error).map_or_else(|failure| failure, PyErr::from_value))
}

pub(crate) fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    if let Some(raised) = error
        .source()
        .and_then(|source| source.downcast_ref::<Raised>())
    {
        return Ok(raised.exception.bind(py).clone());
    }
    let class = match error.kind() {
        ErrorKind::Io | ErrorKind::Changed => "IoError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::AlreadyExists => "AlreadyExistsError",
        ErrorKind::PermissionDenied => "PermissionDeniedError",
        ErrorKind::Corrupt | ErrorKind::Limit | ErrorKind::Value => "DataError",
        ErrorKind::Truncated => "TruncatedError",
        ErrorKind::Schema => "SchemaError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Usage => "UsageError",
        _ => "Error",
    };
    let exception = py
        .import("tailrace._errors")?
        .call_method1(class, (error.to_string(),))?;
    exception.setattr("file", error.file())?;
    exception.setattr("offset", error.offset())?;
    exception.setattr("column", error.column())?;
    exception.setattr("line", error.line())?;
    exception.setattr("row", error.row())?;
    let system = error
        .source()
        .and_then(|source| source.downcast_ref::<io::Error>());
    if let Some(code) = system.and_then(io::Error::raw_os_error) {
        exception.setattr("errno", code)?;
    }
    Ok(exception)
}

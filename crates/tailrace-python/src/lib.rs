//! The native half of the `tailrace` Python package, whose source is in `python/tailrace`.
//!
//! No thread of the library ever runs Python. Whatever takes time is a [`call::Call`] that Python
//! waits for or awaits, and Python's own file objects are served through a [`file_bridge::FileBridge`].

mod arrow;
mod call;
mod clean;
mod dataset;
mod error;
mod file_bridge;
mod filter;
mod location;
mod options;
mod prepared;
mod reader;
mod records;
mod split;
mod wait;
mod wakes;
mod writer;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        arrow::batch::Batch, arrow::copy::Copier, arrow::schema::Schema, arrow::stream::Batches,
        call::Call, clean::clean, dataset::Dataset, dataset::open_dataset, file_bridge::FileBridge,
        filter::Filter, filter::Literal, filter::literals, options::Budget, options::option_keys,
        options::option_table, prepared::commit, prepared::discard, reader::Reader,
        reader::inspect, reader::open, split::Split, split::splits, wakes::Wakes, writer::Writer,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        tailrace_cli::use_ring();
        // By default a freed block of 32 MiB goes back to the system at once, which then has to
        // clear fresh pages for the next large batch.
        const MAX_REUSED_KIB: std::ffi::c_long = 256 << 10;
        mimalloc::option_set(
            mimalloc::sys::mi_option_arena_purge_immediate_size,
            MAX_REUSED_KIB,
        );
        let at_exit = wrap_pyfunction!(crate::arrow::exit::stop_releasing, module)?;
        module
            .py()
            .import("atexit")?
            .call_method1("register", (at_exit,))?;
        Ok(())
    }

    /// Runs the `tailrace` command and returns its exit status.
    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| tailrace_cli::run(arguments))
    }
}

//! The module `rollcage._native`. The package's Python checks shapes and types, and is all that users call.

mod chunker;
mod columns;
mod linger;
mod pilot;
mod view;
mod worlds;

use std::ffi::OsString;

use pyo3::prelude::*;
use rollcage::embed;

pyo3::create_exception!(
    rollcage,
    Error,
    pyo3::exceptions::PyRuntimeError,
    "A scenario, a run or a device failed."
);

fn failure(error: &miette::Report) -> PyErr {
    Error::new_err(embed::describe(error))
}

fn fault(error: impl ToString) -> PyErr {
    Error::new_err(error.to_string())
}

/// Runs the command line, and returns its exit code.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| embed::command(arguments))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    embed::enter_python();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<worlds::Worlds>()?;
    module.add_class::<view::View>()?;
    module.add_class::<chunker::Chunker>()?;
    module.add_class::<pilot::Pilot>()?;
    module.add_function(wrap_pyfunction!(command, module)?)
}

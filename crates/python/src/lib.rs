//! The native half of the Python package: blocking calls that release the GIL.

mod searcher;
mod study;
mod trials;
mod working;

use std::ffi::OsString;

use krige_client::{Error, Kind};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(krige, KrigeError, PyRuntimeError, "krige could not do what was asked.");

fn raise(error: Error) -> PyErr {
    match error.kind {
        Kind::Input | Kind::Missing => PyValueError::new_err(error.message),
        Kind::Unavailable | Kind::Other => KrigeError::new_err(error.message),
    }
}

fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    let logger = py.import("logging")?.call_method1("getLogger", ("krige",))?;
    logger.call_method1("warning", ("%s", message)).map(drop)
}

#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| krige::cli::main(words))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("KrigeError", module.py().get_type::<KrigeError>())?;
    module.add_class::<study::Study>()?;
    module.add_class::<searcher::Searcher>()?;
    module.add_class::<working::Working>()?;
    module.add_class::<working::Job>()?;
    module.add_function(wrap_pyfunction!(main, module)?)
}

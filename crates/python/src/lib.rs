//! The extension module `windrow._native`, which is also a plugin for Polars. The package's public
//! face is in `python/windrow`.
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

// Each module uses only those listed after it.
mod plugin;

mod operator;

mod live;

mod direct;

mod job;

mod numpy;

mod query;

mod expr;

mod window;

mod settings;

mod cache_key;

mod column;

mod buffers;

mod capsules;

mod workers;

mod allocator;

mod error;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    allocator::keep_freed_pages();
    // A panic becomes an exception with its message. The hook is this module's own, since each
    // extension has its copy of Rust's standard library.
    std::panic::set_hook(Box::new(|_| {}));
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<column::Column>()?;
    module.add_class::<direct::DirectJob>()?;
    module.add_class::<expr::Expr>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<live::BatchLayout>()?;
    module.add_class::<live::Live>()?;
    module.add_class::<operator::Operator>()?;
    module.add_class::<query::ColumnUse>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<query::Statement>()?;
    module.add_function(wrap_pyfunction!(buffers::flatten, module)?)?;
    module.add_function(wrap_pyfunction!(cache_key::cache_key, module)?)?;
    module.add_function(wrap_pyfunction!(numpy::code_addresses, module)?)?;
    module.add_function(wrap_pyfunction!(numpy::repeat_each, module)?)?;
    module.add_function(wrap_pyfunction!(numpy::mark_missing, module)?)?;
    module.add_function(wrap_pyfunction!(numpy::into_array, module)?)?;
    module.add_function(wrap_pyfunction!(window::own_name, module)?)?;
    module.add_function(wrap_pyfunction!(settings::parse_size, module)?)
}

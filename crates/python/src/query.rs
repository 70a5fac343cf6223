//! SQL text, as windows and a select list.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field, Fields, Schema};
use pyo3::prelude::*;
use windrow::sql;

use crate::error::Result;
use crate::window::Window;

#[pyclass(module = "windrow._native", frozen)]
pub struct Query(sql::Query);

#[pymethods]
impl Query {
    #[new]
    fn new(text: &str) -> Result<Self> {
        Ok(Self(sql::Query::parse_on_table(text)?))
    }

    #[getter]
    fn source(&self) -> &str {
        self.0.source()
    }

    /// Only names are needed, so no column has to be converted first.
    fn bind(&self, names: Vec<String>) -> Result<BoundQuery> {
        let fields = names.into_iter().map(|name| Field::new(name, DataType::Null, true));
        Ok(BoundQuery(self.0.bind(&Schema::new(fields.collect::<Fields>()))?))
    }
}

#[pyclass(module = "windrow._native", frozen)]
pub struct BoundQuery(sql::BoundQuery);

#[pymethods]
impl BoundQuery {
    #[getter]
    fn windows(&self) -> Vec<Window> {
        self.0.select.windows.iter().cloned().map(Window).collect()
    }

    /// Each result's name and position, counting the input's columns and then the windows.
    #[getter]
    fn items(&self) -> Vec<(&str, usize)> {
        self.0.select.items.iter().map(|item| (item.name.as_str(), item.column)).collect()
    }

    /// The columns that windows read, each with the name of its most demanding `Use`.
    #[getter]
    fn columns_read(&self) -> BTreeMap<usize, &'static str> {
        let name = |usage: &sql::Usage| match usage {
            sql::Usage::Value => "EQUAL",
            sql::Usage::Order => "SORT",
            _ => "COMPUTE",
        };
        self.0.select.usage.iter().map(|(&position, usage)| (position, name(usage))).collect()
    }

    /// A window's position, and the first and the last rank that are kept.
    #[getter]
    fn qualify(&self) -> Option<(usize, u64, u64)> {
        self.0.qualify.as_ref().map(|it| (it.window, *it.ranks.start(), *it.ranks.end()))
    }

    #[getter]
    fn limit(&self) -> Option<u64> {
        self.0.limit
    }
}

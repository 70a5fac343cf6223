//! SQL text, as a statement that an operator can run.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use pyo3::prelude::*;
use windrow::sql::{self, Usage};

use crate::error::Result;
use crate::expr::Expr;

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

    #[getter]
    fn joined_sources(&self) -> Vec<String> {
        self.0.joined_sources().to_vec()
    }

    /// Only names are needed, so no column has to be converted first. `reads` says what to read for
    /// each of the uses that a statement without it has. `joined` has the names in each joined source.
    #[pyo3(signature = (names, reads=Vec::new(), joined=Vec::new()))]
    fn bind(
        &self,
        names: Vec<String>,
        reads: Vec<(ColumnUse, Expr)>,
        joined: Vec<Vec<String>>,
    ) -> Result<Statement> {
        let joined = Vec::from_iter(joined.into_iter().map(untyped));
        let reads: HashMap<_, _> = reads.into_iter().map(|(used, read)| (used.0, read.0)).collect();
        Ok(Statement(
            self.0.prepare_joined(&untyped(names), &joined, |used| reads.get(used).cloned())?,
        ))
    }
}

fn untyped(names: Vec<String>) -> SchemaRef {
    let fields = names.into_iter().map(|name| Field::new(name, DataType::Null, true));
    Schema::new(fields.collect::<Fields>()).into()
}

#[pyclass(module = "windrow._native", frozen)]
pub struct Statement(pub sql::Statement);

#[pymethods]
impl Statement {
    /// The computed items: windows, or other expressions.
    #[getter]
    fn windows(&self) -> Vec<Expr> {
        self.0.exprs.iter().cloned().map(Expr).collect()
    }

    /// Each result's name and position, counting the input's columns and then the computed items.
    #[getter]
    fn items(&self) -> Vec<(&str, usize)> {
        self.0.items.iter().map(|item| (item.name.as_str(), item.column)).collect()
    }

    #[getter]
    fn uses(&self) -> Vec<ColumnUse> {
        self.0.uses.iter().copied().map(ColumnUse).collect()
    }

    #[getter]
    fn filters_rows(&self) -> bool {
        self.0.filters_rows()
    }

    #[getter]
    fn limit(&self) -> Option<u64> {
        self.0.limit
    }
}

#[pyclass(module = "windrow._native", frozen, from_py_object)]
#[derive(Clone)]
pub struct ColumnUse(sql::ColumnUse);

#[pymethods]
impl ColumnUse {
    /// 0 for the statement's source, and from 1 on for its joined ones.
    #[getter]
    fn table(&self) -> usize {
        self.0.table
    }

    #[getter]
    fn column(&self) -> usize {
        self.0.column
    }

    /// The name of a `windrow._uses.Use`.
    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.usage {
            Usage::Value if self.0.is_equated => "EQUAL",
            Usage::Value => "COPY",
            Usage::Order if self.0.is_picked || self.0.needs_values => "COMPARE",
            Usage::Order => "SORT",
            _ => "COMPUTE",
        }
    }

    /// Whether codes can't stand for the values.
    #[getter]
    fn needs_values(&self) -> bool {
        self.0.needs_values
    }
}

//! The library's expressions, which Python builds one step at a time.

use arrow_array::{ArrayRef, new_empty_array};
use pyo3::prelude::*;
use windrow::{Arg, Op, Options, Plan};

use crate::capsules::import_batches;
use crate::column::Column;
use crate::error::Result;
use crate::window::{CallSpec, unknown};

#[pyclass(module = "windrow._native", frozen, from_py_object)]
#[derive(Clone)]
pub struct Expr(pub windrow::Expr);

#[pymethods]
impl Expr {
    #[staticmethod]
    fn column(position: usize) -> Self {
        Self(windrow::Column::at(position).into())
    }

    /// From a column of one value.
    #[staticmethod]
    fn literal(value: Column) -> Result<Self> {
        Ok(Self(Arg::Literal(value.plain_values()?).into()))
    }

    #[staticmethod]
    fn integer(value: i64) -> Self {
        Self(Arg::from(value).into())
    }

    #[staticmethod]
    fn apply(op: &str, operands: Vec<Self>) -> PyResult<Self> {
        let op = Op::from_name(op).ok_or_else(|| unknown("operator", op))?;
        Ok(Self(op.apply(operands.into_iter().map(|operand| operand.0))))
    }

    /// `missing` is as in `windrow._spec.Missing`.
    #[staticmethod]
    #[pyo3(signature = (call, operands, missing=0))]
    fn window(call: CallSpec, operands: Vec<Self>, missing: u8) -> PyResult<Self> {
        Ok(Self(call.window(&mut operands.into_iter().map(|operand| operand.0), missing)?.into()))
    }

    /// A window as one of a join, with the left table's partition keys and then its order keys.
    fn joined(&self, left_keys: Vec<Self>, has_exact_matches: bool) -> PyResult<Self> {
        let window = self.0.get_window().ok_or_else(|| unknown("window", &self.0.name()))?;
        let over = window.get_over().clone().left_keys(left_keys.into_iter().map(|key| key.0));
        let over = if has_exact_matches { over } else { over.without_exact_matches() };
        Ok(Self(windrow::Expr::from(window.get_call().clone().over(over)).alias(self.0.name())))
    }

    fn alias(&self, name: String) -> Self {
        Self(self.0.clone().alias(name))
    }

    /// To the type of a column.
    fn cast(&self, like: Column) -> Result<Self> {
        Ok(Self(self.0.clone().cast(like.plain_values()?.data_type().clone())))
    }

    /// The same values, which no longer compare in the order of their categories. They must have
    /// the column's type.
    fn without_category_order(&self, like: Column) -> Result<Self> {
        let data_type = like.plain_values()?.data_type().clone();
        Ok(Self(self.0.clone().cast_with(data_type, |values| Ok(values.clone()))))
    }

    /// Decodes codes, which are positions in a column.
    fn look_up(&self, entries: Column) -> Result<Self> {
        let entries = entries.plain_values()?;
        let data_type = entries.data_type().clone();
        let decode = move |codes: &ArrayRef| arrow_select::take::take(&entries, codes, None);
        Ok(Self(self.0.clone().cast_with(data_type, decode)))
    }

    /// A column of its type without rows, or `None` if it doesn't fit the table's schema.
    fn empty_result(&self, table: &Bound<PyAny>) -> Result<Option<Column>> {
        let (schema, _) = import_batches(table)?;
        let plan = Plan::from_exprs(schema, std::slice::from_ref(&self.0), &Options::default());
        let empty = |plan: Plan| Column::of_array(new_empty_array(plan.fields()[0].data_type()));
        Ok(plan.ok().map(empty))
    }

    /// If it is only windows around a column, each the first argument of the next: the column's
    /// position, and the functions' own names.
    #[getter]
    fn source(&self) -> Option<(usize, Vec<&'static str>)> {
        let mut functions = Vec::new();
        let mut expr = self.0.clone();
        while let Some(window) = expr.get_window() {
            functions.push(window.get_call().get_function()?.name());
            expr = window.get_call().get_args().first()?.clone().into();
        }
        Some((windrow::Column::from(expr).get_index()?, functions))
    }

    /// The joined source that has the column of `source`, if it isn't the statement's own.
    #[getter]
    fn table(&self) -> Option<String> {
        let mut expr = self.0.clone();
        loop {
            let window = expr.get_window()?;
            if let Some(table) = window.get_over().get_table() {
                return Some(table.to_owned());
            }
            expr = window.get_call().get_args().first()?.clone().into();
        }
    }
}

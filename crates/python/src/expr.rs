//! The library's expressions, which Python builds one step at a time.

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::DataType;
use pyo3::prelude::*;
use windrow::{Arg, Column, Op, Options, Plan};

use crate::batches::Batches;
use crate::error::Result;
use crate::window::{CallSpec, unknown};

#[pyclass(module = "windrow._native", frozen, from_py_object)]
#[derive(Clone)]
pub struct Expr(pub windrow::Expr);

#[pymethods]
impl Expr {
    #[staticmethod]
    fn column(position: usize) -> Self {
        Self(Column::at(position).into())
    }

    /// From a table of one value.
    #[staticmethod]
    fn literal(table: &Bound<PyAny>) -> Result<Self> {
        Ok(Self(Arg::Literal(plain_values(table)?).into()))
    }

    #[staticmethod]
    fn apply(op: &str, operands: Vec<Self>) -> PyResult<Self> {
        let op = Op::from_name(op).ok_or_else(|| unknown("operator", op))?;
        Ok(Self(op.apply(operands.into_iter().map(|operand| operand.0))))
    }

    #[staticmethod]
    fn window(call: CallSpec, operands: Vec<Self>) -> PyResult<Self> {
        Ok(Self(call.window(&mut operands.into_iter().map(|operand| operand.0))?.into()))
    }

    fn alias(&self, name: String) -> Self {
        Self(self.0.clone().alias(name))
    }

    /// To the type of the table's one column.
    fn cast(&self, like: &Bound<PyAny>) -> Result<Self> {
        Ok(Self(self.0.clone().cast(plain_values(like)?.data_type().clone())))
    }

    /// The same values, which no longer compare in the order of their categories. They must have
    /// the type of the table's one column.
    fn without_category_order(&self, like: &Bound<PyAny>) -> Result<Self> {
        let data_type = plain_values(like)?.data_type().clone();
        Ok(Self(self.0.clone().cast_with(data_type, |values| Ok(values.clone()))))
    }

    /// Decodes codes, which are positions in the table's one column.
    fn look_up(&self, table: &Bound<PyAny>) -> Result<Self> {
        let entries = plain_values(table)?;
        let data_type = entries.data_type().clone();
        let decode = move |codes: &ArrayRef| arrow_select::take::take(&entries, codes, None);
        Ok(Self(self.0.clone().cast_with(data_type, decode)))
    }

    /// A column of its type without rows, or `None` if it doesn't fit the table's schema.
    fn empty_result(&self, table: &Bound<PyAny>) -> Result<Option<Batches>> {
        let schema = Batches::import(table)?.schema;
        let plan = Plan::from_exprs(schema, std::slice::from_ref(&self.0), &Options::default());
        let empty = |plan: Plan| Batches::of_array(new_empty_array(plan.fields()[0].data_type()));
        plan.ok().map(empty).transpose()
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
        Some((Column::from(expr).get_index()?, functions))
    }
}

/// A table's first column as one array that is no dictionary.
fn plain_values(table: &Bound<PyAny>) -> Result<ArrayRef> {
    let Batches { schema, batches } = Batches::import(table)?;
    let values = arrow_select::concat::concat_batches(&schema, &batches)?.column(0).clone();
    Ok(match values.data_type() {
        DataType::Dictionary(_, plain) => arrow_cast::cast(&values, plain)?,
        _ => values,
    })
}

//! Expressions, one node and one row at a time.
//!
//! A node's type is given. Its values are worked out exactly, and must fit that type without rounding.
//! A row that fails holds an error in place of a value, which counts only where something reads it.

mod arithmetic;
mod casts;
mod operators;
mod times;

use arrow_schema::DataType;
use windrow::{Function, Options};

use super::{Expected, Oracle, Outcome};
use crate::model::{Column, Expressions, Node, Query, Table, Term, Value, types};

/// What a node gives in each row.
#[derive(Clone)]
pub(crate) struct Answers {
    pub rows: Vec<Outcome<Expected>>,
    /// Whether every row is known to the bit, so that another node may read it.
    pub is_exact: bool,
    /// A window is evaluated over all rows, so this is an error whichever rows are read.
    pub has_failed_window: bool,
}

impl Answers {
    pub fn has_failure(&self) -> bool {
        self.has_failed_window || self.rows.iter().any(Result::is_err)
    }

    pub fn is_true(&self, row: usize) -> bool {
        matches!(
            self.rows[row],
            Ok(Expected::Exactly(Value::Bool(true)) | Expected::TiedWith(Value::Bool(true)))
        )
    }
}

/// The first nodes of some expressions, over some rows.
pub(crate) struct Evaluation<'a> {
    pub expressions: &'a Expressions,
    pub options: &'a Options,
    /// Each node's values, as other nodes read them.
    pub table: &'a Table,
    pub answers: &'a [Answers],
}

/// A value with its type.
#[derive(Clone, Copy)]
struct Scalar<'a> {
    value: &'a Value,
    data_type: &'a DataType,
    is_literal: bool,
}

/// All nodes over these input rows. Those that the roots don't need are null.
///
/// `None` if the semantics leave the answer of a node open.
pub(crate) fn evaluate_expressions(
    expressions: &Expressions,
    roots: &[usize],
    rows: &[usize],
    options: &Options,
) -> Option<(Table, Vec<Answers>)> {
    let needed = expressions.reachable(roots);
    let unused = Node { term: Term::Literal(Value::Null), data_type: DataType::Null };
    let mut table = Table { rows: rows.len(), columns: Vec::new() };
    let mut answers = Vec::new();
    for (position, node) in expressions.nodes.iter().enumerate() {
        let node = if needed.contains(&position) { node } else { &unused };
        let evaluation = Evaluation { expressions, options, table: &table, answers: &answers };
        let (column, next) = evaluation.next(node, rows)?;
        table.columns.push(column);
        answers.push(next);
    }
    Some((table, answers))
}

impl Evaluation<'_> {
    /// One more node, whose inputs are these rows of the input table.
    pub fn next(&self, node: &Node, input_rows: &[usize]) -> Option<(Column, Answers)> {
        let operands = node.term.operands();
        let read = || operands.iter().map(|&it| &self.answers[it]);
        // Beside the null type, a plan may know the result without evaluating the other operand.
        let has_null_type = operands.iter().any(|&it| self.table.columns[it].data_type.is_null());
        if !read().all(|it| it.is_exact) || (has_null_type && read().any(Answers::has_failure)) {
            return None;
        }
        let to = &node.data_type;
        let each_row = 0..self.table.rows;
        let exactly = |value: &Value| Ok(Expected::Exactly(value.clone()));
        let rows: Vec<Outcome<Expected>> = match &node.term {
            Term::Input(position) => {
                let values = &self.expressions.inputs.columns[*position].values;
                input_rows.iter().map(|&row| exactly(&values[row])).collect()
            }
            Term::Literal(value) => each_row.map(|_| exactly(value)).collect(),
            Term::Apply(op, _) => {
                let apply = |row| {
                    let scalars = Vec::from_iter(operands.iter().map(|&it| self.scalar(it, row)));
                    operators::apply(*op, &scalars, to, self.options)
                };
                each_row.map(|row| apply(row).map(|it| self.as_computed(it))).collect()
            }
            Term::Cast(value) => {
                let cast = |row| casts::cast(self.scalar(*value, row)?, to).map(Expected::Exactly);
                each_row.map(|row| cast(row).map(|it| self.as_computed(it))).collect()
            }
            Term::Window(query) => self.window(query),
        };
        let is_window = node.term.as_window().is_some();
        let as_read = |answer: &Outcome<Expected>| match answer.clone() {
            Ok(expected) if is_window => exact_value(self.as_computed(expected), to),
            Ok(expected) => exact_value(expected, to),
            Err(_) => Some(Value::Null),
        };
        let values = Vec::from_iter(rows.iter().map(as_read));
        let answers = Answers {
            is_exact: values.iter().all(Option::is_some),
            has_failed_window: read().any(|it| it.has_failed_window)
                || (is_window && rows.iter().any(Result::is_err)),
            rows,
        };
        let values = values.into_iter().map(|value| value.unwrap_or(Value::Null));
        Some((Column::plain(to.clone(), values.collect()), answers))
    }

    fn scalar(&self, node: usize, row: usize) -> Outcome<Scalar<'_>> {
        self.answers[node].rows[row].as_ref().map_err(|kind| *kind)?;
        let column = &self.table.columns[node];
        let is_literal = self.expressions.nodes[node].term.is_literal();
        Ok(Scalar { value: &column.values[row], data_type: &column.data_type, is_literal })
    }

    fn window(&self, query: &Query) -> Vec<Outcome<Expected>> {
        let passes = |row| query.filter.is_none_or(|filter| self.answers[filter].is_true(row));
        let everywhere = Term::Window(Box::new(without_filtered_operands(query))).operands();
        let where_passing = Term::Window(Box::new(query.clone())).operands();
        for row in 0..self.table.rows {
            let read = if passes(row) { &where_passing } else { &everywhere };
            if let Some(failure) =
                read.iter().map(|&it| &self.answers[it].rows[row]).find(|it| it.is_err())
            {
                return vec![failure.clone(); self.table.rows];
            }
        }
        let oracle = Oracle::new(self.table, query, self.options);
        (0..self.table.rows).map(|row| oracle.evaluate(row)).collect()
    }

    fn as_computed(&self, expected: Expected) -> Expected {
        let is_nan = match &expected {
            Expected::Exactly(value) | Expected::TiedWith(value) => value.is_nan(),
            other => matches!(other, Expected::NaN),
        };
        if is_nan && self.options.computed_nan_as_null { Expected::NULL } else { expected }
    }
}

/// The query without what it reads only in the rows that pass its FILTER. The `n` of `nth_value` belongs
/// to the current row.
fn without_filtered_operands(query: &Query) -> Query {
    let args =
        if query.is_any_of(&[Function::NthValue]) { query.args[1..].to_vec() } else { Vec::new() };
    Query { args, call_order_by: Vec::new(), ..query.clone() }
}

/// The only value that is right, if there is just one and its type has it.
fn exact_value(expected: Expected, data_type: &DataType) -> Option<Value> {
    let value = match expected {
        Expected::Exactly(value) => value,
        Expected::TiedWith(Value::Float(float)) if float == 0.0 || float.is_nan() => return None,
        Expected::TiedWith(Value::List(_) | Value::Interval(_)) => return None,
        Expected::TiedWith(value) => value,
        _ => return None,
    };
    // A decimal that has wrapped may have more digits than its precision.
    if let (Value::Int(digits), Some(_)) = (&value, types::digits(data_type)) {
        let (least, greatest) = types::limits(data_type);
        return (least..=greatest).contains(digits).then_some(value);
    }
    Some(value)
}

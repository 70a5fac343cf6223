//! The oracle: each row's result from the SQL definitions, in exact arithmetic.
//!
//! A *row* is a row of the table. A *place* is a position in the window's order.

mod aggregates;
mod calendar;
mod changes;
mod expected;
mod exponential;
mod expressions;
mod fill;
mod frames;
mod frequencies;
mod joins;
mod moments;
mod numbers;
mod offsets;
mod ordered;
mod positions;
mod quantiles;
mod readiness;
mod result_type;
mod retention;
mod sequences;
mod statistics;
mod sums;
mod time_weighted;

use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use arrow_schema::DataType;
use windrow::{ErrorKind, Options};

use crate::model::{Key, Query, Table, Value};
pub(crate) use expected::Expected;
pub(crate) use expressions::{Answers, Evaluation, evaluate_expressions};
pub(crate) use joins::JoinedTables;
use joins::LeftRow;

/// A result, or the kind of error that windrow must give.
pub(crate) type Outcome<T> = Result<T, ErrorKind>;

/// One query over one table.
#[derive(Clone)]
pub(crate) struct Oracle<'a> {
    pub table: &'a Table,
    pub query: &'a Query,
    pub options: &'a Options,
    pub result_type: DataType,
    /// The row at each place.
    pub rows: Rc<[usize]>,
    /// The place of each row.
    pub places: Rc<[usize]>,
    /// The number of the partition at each place.
    pub partitions: Rc<[usize]>,
    /// The number of the peer group at each place, counted through all partitions.
    pub groups: Rc<[usize]>,
    /// In a window join: the left row that a result is for.
    left_row: Option<LeftRow>,
}

impl<'a> Oracle<'a> {
    pub fn new(table: &'a Table, query: &'a Query, options: &'a Options) -> Self {
        Self::of_sorted_rows(table, query, options, table.sorted_rows(&query.keys(), options))
    }

    /// The oracle of only some of the table's rows, which are in the window's order.
    fn of_sorted_rows(
        table: &'a Table,
        query: &'a Query,
        options: &'a Options,
        rows: Vec<usize>,
    ) -> Self {
        let mut places = vec![0; table.rows];
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        let number_by = |keys: &[Key]| {
            let mut numbers = vec![0; rows.len()];
            for place in 1..rows.len() {
                let order = table.compare_rows(rows[place - 1], rows[place], keys, options);
                numbers[place] = numbers[place - 1] + usize::from(order.is_ne());
            }
            numbers.into()
        };
        Self {
            table,
            query,
            options,
            result_type: result_type::of(query, table, options),
            partitions: number_by(&query.partition_by),
            groups: number_by(&query.keys()),
            rows: rows.into(),
            places: places.into(),
            left_row: None,
        }
    }

    /// The oracle of another query without a second sort, if that query has the same keys.
    pub fn for_same_keys(&self, query: &'a Query) -> Option<Self> {
        let has_same_keys =
            query.partition_by == self.query.partition_by && query.order_by == self.query.order_by;
        let result_type = result_type::of(query, self.table, self.options);
        has_same_keys.then(|| Self { query, result_type, ..self.clone() })
    }

    /// Whether a bad literal makes the window invalid before any data.
    pub fn is_refused(&self) -> bool {
        let offsets = self.query.frame_or_default().offsets();
        offsets.filter(|offset| offset.is_literal()).any(|offset| self.offset(offset, 0).is_err())
            || self.count_operand().is_some_and(|n| n.is_literal() && self.count(0).is_err())
            || self.has_bad_literal_gap()
    }

    /// What the window gives for a row.
    pub fn evaluate(&self, row: usize) -> Outcome<Expected> {
        let place = self.places[row];
        let result = if self.query.uses_frame() {
            self.over_rows(self.frame_rows(place)?, row)
        } else if self.query.follows_partition() {
            self.along_partition(place)
        } else if self.query.is_ranking() {
            self.rank(place)
        } else {
            self.shift(place).map(Expected::Exactly)
        };
        result.map(|result| self.as_given(result))
    }

    pub fn partition(&self, place: usize) -> Range<usize> {
        same_number(&self.partitions, place)
    }

    fn peers(&self, place: usize) -> Range<usize> {
        same_number(&self.groups, place)
    }

    fn arg(&self, index: usize, row: usize) -> &'a Value {
        self.as_read(self.query.args[index].value(self.table, row))
    }

    /// A value of an argument or of a key inside the call, as the function sees it.
    fn as_read(&self, value: &'a Value) -> &'a Value {
        let is_null = match value {
            Value::Float(float) if self.query.non_finite_as_null => !float.is_finite(),
            _ => self.query.nan_as_null && value.is_nan(),
        };
        if is_null { &Value::Null } else { value }
    }

    /// A function's result, as the call gives it.
    pub fn as_given(&self, result: Expected) -> Expected {
        let is_float = matches!(self.result_type, DataType::Float32 | DataType::Float64);
        match result {
            Expected::Exactly(Value::Null) | Expected::TiedWith(Value::Null)
                if self.query.null_as_nan && is_float =>
            {
                Expected::NaN
            }
            other => other,
        }
    }

    /// Compares two rows by the ORDER BY inside the call.
    fn compare_in_call_order(&self, a: usize, b: usize) -> Ordering {
        let by_key = |key: &Key| {
            let values = &self.table.columns[key.column].values;
            key.compare(self.as_read(&values[a]), self.as_read(&values[b]), self.options)
        };
        self.query.call_order_by.iter().map(by_key).fold(Ordering::Equal, Ordering::then)
    }

    fn has_null_in_call_order(&self, row: usize) -> bool {
        let value = |key: &Key| self.as_read(&self.table.columns[key.column].values[row]);
        self.query.call_order_by.iter().any(|key| value(key).is_null())
    }

    fn arg_type(&self, index: usize) -> &'a DataType {
        self.query.args[index].data_type(self.table)
    }
}

fn same_number(numbers: &[usize], place: usize) -> Range<usize> {
    let own = numbers[place];
    numbers.partition_point(|&it| it < own)..numbers.partition_point(|&it| it <= own)
}

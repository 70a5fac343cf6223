//! The oracle: each row's result from the SQL definitions, in exact arithmetic.
//!
//! A *row* is a row of the table. A *place* is a position in the window's order.

mod aggregates;
mod calendar;
mod expected;
mod frames;
mod moments;
mod numbers;
mod offsets;
mod positions;
mod readiness;
mod result_type;
mod sums;

use std::ops::Range;

use arrow_schema::DataType;
use windrow::{ErrorKind, Options};

use crate::model::{Key, Query, Table, Value};
pub(crate) use expected::Expected;

/// A result, or the kind of error that windrow must give.
pub(crate) type Outcome<T> = Result<T, ErrorKind>;

/// One query over one table.
pub(crate) struct Oracle<'a> {
    pub table: &'a Table,
    pub query: &'a Query,
    pub options: &'a Options,
    pub result_type: DataType,
    /// The row at each place.
    pub rows: Vec<usize>,
    /// The place of each row.
    pub places: Vec<usize>,
    /// The number of the partition at each place.
    pub partitions: Vec<usize>,
    /// The number of the peer group at each place, counted through all partitions.
    pub groups: Vec<usize>,
}

impl<'a> Oracle<'a> {
    pub fn new(table: &'a Table, query: &'a Query, options: &'a Options) -> Self {
        let rows = table.sorted_rows(&query.keys(), options);
        let mut places = vec![0; rows.len()];
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        let number_by = |keys: &[Key]| {
            let mut numbers = vec![0; rows.len()];
            for place in 1..rows.len() {
                let order = table.compare_rows(rows[place - 1], rows[place], keys, options);
                numbers[place] = numbers[place - 1] + usize::from(order.is_ne());
            }
            numbers
        };
        let (partitions, groups) = (number_by(&query.partition_by), number_by(&query.keys()));
        let result_type = result_type::of(query, table, options);
        Self { table, query, options, result_type, rows, places, partitions, groups }
    }

    /// Whether a bad literal makes the window invalid before any data.
    pub fn is_refused(&self) -> bool {
        let offsets = self.query.frame_or_default().offsets();
        offsets.filter(|offset| offset.is_literal()).any(|offset| self.offset(offset, 0).is_err())
            || self.count_operand().is_some_and(|n| n.is_literal() && self.count(0).is_err())
    }

    /// What the window gives for a row.
    pub fn evaluate(&self, row: usize) -> Outcome<Expected> {
        let place = self.places[row];
        if self.query.is_ranking() {
            self.rank(place)
        } else if self.query.uses_frame() {
            self.over_rows(self.frame_rows(place)?, row)
        } else {
            self.shift(place).map(Expected::Exactly)
        }
    }

    fn partition(&self, place: usize) -> Range<usize> {
        same_number(&self.partitions, place)
    }

    fn peers(&self, place: usize) -> Range<usize> {
        same_number(&self.groups, place)
    }

    fn arg(&self, index: usize, row: usize) -> &'a Value {
        self.query.args[index].value(self.table, row)
    }

    fn arg_type(&self, index: usize) -> &'a DataType {
        self.query.args[index].data_type(self.table)
    }
}

fn same_number(numbers: &[usize], place: usize) -> Range<usize> {
    let own = numbers[place];
    numbers.partition_point(|&it| it < own)..numbers.partition_point(|&it| it <= own)
}

//! A table's columns in a window's order.

use std::collections::HashMap;

use arrow_array::ArrayRef;

use crate::arrange::{Permutation, Table};
use crate::columns::decode::{Read, repeat};
use crate::columns::fit::{Fit, fits, with_context};
use crate::spec::{Operand, Result, Source};

/// Each column is moved once, however many calls read it.
pub struct SortedColumns<'a> {
    table: &'a Table,
    permutation: &'a Permutation,
    /// By their position in the table. It stays empty if no row moves.
    moved: HashMap<usize, ArrayRef>,
}

impl<'a> SortedColumns<'a> {
    pub fn new(table: &'a Table, permutation: &'a Permutation) -> Self {
        Self { table, permutation, moved: HashMap::new() }
    }

    /// Gets these operands ready to be read.
    pub fn prepare<'b>(
        &mut self,
        operands: impl IntoIterator<Item = &'b Operand>,
        max_bytes: usize,
    ) -> Result<Fit<()>> {
        if !self.permutation.moves_rows() {
            return Ok(Fit::Fits(()));
        }
        for operand in operands {
            let Some(index) = operand.index().filter(|it| !self.moved.contains_key(it)) else {
                continue;
            };
            let column = self.permutation.to_sorted(&self.table.chunks(index));
            let array = column.and_then(|column| column.rows(0..self.table.rows(), max_bytes));
            self.moved
                .insert(index, fits!(with_context(array, |error| operand.with_column(error))?));
        }
        Ok(Fit::Fits(()))
    }

    /// As [`Table::for_each_batch`]. Rows that were moved are one batch.
    pub fn for_each_batch(&self, mut visit: impl FnMut(&Read, usize) -> Result<()>) -> Result<()> {
        if !self.permutation.moves_rows() {
            return self.table.for_each_batch(visit);
        }
        let rows = self.table.rows();
        let read = |operand: &Operand| match &operand.source {
            Source::Column { index, .. } => Ok(self.moved[index].clone()),
            Source::Literal(value) => repeat(value, rows),
        };
        visit(&read, rows)
    }
}

//! Errors that wait until it is known whether their rows count.
//!
//! Every branch of a CASE is computed for all rows, so that equal subexpressions can be shared. A row
//! that fails becomes null and is marked. The marks travel with the value, a choice drops those of the
//! rows that it doesn't take, and only a mark that reaches a result is an error.

use arrow_buffer::BooleanBuffer;

use super::kernels::Value;

/// The rows of a block in which one step failed.
#[derive(Clone)]
pub struct Failure {
    pub step: usize,
    pub rows: BooleanBuffer,
    /// The step's first operand, for the message.
    pub operand: Value,
}

/// At most one for each step, and none without a row.
#[derive(Clone, Default)]
pub struct Failures(Vec<Failure>);

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, failure: Failure) {
        match self.0.iter_mut().find(|known| known.step == failure.step) {
            Some(known) => known.rows = &known.rows | &failure.rows,
            None if failure.rows.count_set_bits() > 0 => self.0.push(failure),
            None => {}
        }
    }

    /// Takes over an operand's failures: in the rows that `count`, or else in all.
    pub fn inherit(&mut self, operand: &Self, count: Option<&BooleanBuffer>) {
        for failure in &operand.0 {
            let rows = count.map_or_else(|| failure.rows.clone(), |count| &failure.rows & count);
            self.add(Failure { rows, ..failure.clone() });
        }
    }

    /// Those of these rows that haven't failed.
    pub fn sound_among(&self, rows: BooleanBuffer) -> BooleanBuffer {
        self.0.iter().fold(rows, |rows, failure| &rows & &!&failure.rows)
    }

    /// The failure of the earliest row, and that row.
    pub fn first(&self) -> Option<(&Failure, usize)> {
        let each =
            self.0.iter().filter_map(|failure| Some((failure, failure.rows.set_indices().next()?)));
        each.min_by_key(|&(_, row)| row)
    }
}

//! The row numbers of one batch, in the order of some keys.

use arrow_array::RecordBatch;

use super::arranger::Arranger;
use super::table::Table;
use crate::spec::{Options, OrderKey, Result};

/// `None` if the rows are in that order. Rows that tie keep theirs.
pub fn sort_order(
    batch: &RecordBatch,
    keys: &[OrderKey],
    options: &Options,
) -> Result<Option<Vec<u32>>> {
    if batch.num_rows() < 2 {
        return Ok(None);
    }
    let mut table = Table::new(std::slice::from_ref(batch), batch.num_columns())?;
    let arranger = Arranger::new(&mut table, &[], options)?;
    let permutation = arranger.ordered_by(&mut table, keys, false)?.arrange().permutation;
    let sorted = || permutation.numbers_to_sorted(&Vec::from_iter(0..batch.num_rows() as u32));
    Ok(permutation.moves_rows().then(|| sorted().to_vec()))
}

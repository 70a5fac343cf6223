//! Cases whose rows come in batches, with their keys interleaved.

use std::ops::Range;

use arbitrary::{Arbitrary, Unstructured};
use arrow_schema::DataType;
use fastrand::Rng;

use super::key_shapes::KeyShape;
use super::unsorted::{Layout, Trend};
use super::{Case, Dice, Size};
use crate::model::{Column, Value};

/// A case whose table is in the order of arrival. Its last column numbers the rows.
///
/// No row is late for the first window. For one with other keys, some may be.
#[derive(Debug)]
pub struct Arriving {
    pub(crate) case: Case,
    pub(crate) batches: Vec<Range<usize>>,
}

impl<'a> Arbitrary<'a> for Arriving {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let size = if Dice(input).percent(10) { Size::Medium } else { Size::Small };
        Self::generate(input, size)
    }
}

impl Arriving {
    /// Any windows, with keys of any shape.
    pub fn generate(input: &mut Unstructured, size: Size) -> arbitrary::Result<Self> {
        let rng = &mut Rng::with_seed(Dice(input).bits());
        let mut case = Case::generate(input, size)?;
        if rng.bool() {
            case = case.with_other_keys(rng);
        }
        if case.queries.len() > 1 && rng.u8(..3) == 0 {
            let key = case.add_key(KeyShape::Tens.column(&DataType::Int64, case.table.rows, rng));
            case.queries[1].partition_by = vec![key];
        }
        Ok(Self::of(case))
    }

    /// The same windows and rows.
    pub fn of(case: Case) -> Self {
        let rng = &mut Rng::with_seed(case.seed);
        let layout = if rng.u8(..4) == 0 { Layout::InPartitions } else { Layout::InInput };
        let mut case = case.laid_out(layout(Trend::Rising), rng);
        let mut rows = Vec::from_iter(0..case.table.rows);
        let mut batches: Vec<Range<usize>> = Vec::new();
        for size in batch_sizes(rows.len(), rng) {
            let start = batches.last().map_or(0, |last| last.end);
            batches.push(start..start + size);
            if rng.u8(..4) == 0 {
                rng.shuffle(&mut rows[start..start + size]);
            }
        }
        case.table.columns.iter_mut().for_each(|column| column.values = column.pick(&rows));
        let numbers = (0..rows.len()).map(Value::int).collect();
        case.table.columns.push(Column::plain(DataType::Int64, numbers));
        Self { case, batches }
    }
}

/// Cuts so many rows into batches, of which some have one row or none.
pub(crate) fn batch_sizes(rows: usize, rng: &mut Rng) -> Vec<usize> {
    let most = [1, 3, rows / 4, rows][rng.usize(..4)].max(1 + rows / 24);
    let mut sizes = Vec::new();
    let mut left = rows;
    while left > 0 || rng.u8(..4) == 0 {
        sizes.push(if rng.u8(..8) == 0 { rng.usize(..2) } else { rng.usize(1..=most) }.min(left));
        left -= sizes[sizes.len() - 1];
    }
    sizes
}

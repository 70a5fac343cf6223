//! An upper estimate of the memory that windows take to evaluate rows in any order.

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use arrow_schema::DataType;

use crate::columns::decode::decoded_bytes;
use crate::columns::footprint::own_bytes;
use crate::frames::FrameResolver;
use crate::functions::{self, Work};
use crate::spec::{CheckedWindow, Operand, Options};
use crate::spill::ROW_WORK_BYTES;

/// What each batch takes for each column that is read: its slices, keys and places in lists.
const CHUNK_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Cost {
    /// For each row.
    pub row_bytes: usize,
    /// The columns that are read.
    pub columns: Vec<usize>,
    /// Those of them whose text may be copied: into hash tables, or into the window's order.
    copied: Vec<usize>,
    /// Those whose text is hashed, which copies it once more.
    hashed: Vec<usize>,
    windows: usize,
}

pub fn work_of(window: &CheckedWindow, options: &Options) -> Work {
    let resolver = FrameResolver::new(&window.frame, options);
    resolver.map_or(Work::default(), |resolver| functions::work(window, resolver.motion()))
}

fn positions<'a>(operands: impl Iterator<Item = &'a Operand>) -> Vec<usize> {
    operands.filter_map(Operand::index).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Cost {
    pub fn of(windows: &[CheckedWindow], options: &Options) -> Self {
        let works = windows.iter().map(|window| work_of(window, options));
        let kernels: usize = works.map(|work| work.for_each_result + work.for_each_held).sum();
        let operands = || windows.iter().flat_map(CheckedWindow::operands);
        let is_text = |operand: &&Operand| operand.data_type.primitive_width().is_none();
        let copied = positions(operands().filter(is_text));
        let hashed = positions(
            windows
                .iter()
                .flat_map(|it| {
                    it.keys.partition.iter().chain(it.keys.order.iter().map(|key| &key.operand))
                })
                .filter(is_text),
        );
        let has_keys =
            windows.iter().any(|it| !it.keys.partition.is_empty() || !it.keys.order.is_empty());
        let max_keys = windows.iter().map(|it| it.keys.partition.len() + it.keys.order.len()).max();
        // Each further key may take a word of its own, twice, and each text column ids and ranks.
        let keys = 16 * max_keys.unwrap_or(0).saturating_sub(1) + 8 * copied.len();
        let arranging = if has_keys || !copied.is_empty() { ROW_WORK_BYTES + keys } else { 8 };
        Self {
            row_bytes: kernels + arranging,
            columns: positions(operands()),
            copied,
            hashed,
            windows: windows.len(),
        }
    }

    /// The work on one batch, besides the batch itself.
    pub fn of_batch(&self, batch: &RecordBatch) -> usize {
        let copy = |&index: &usize| match batch.column(index).data_type() {
            // Rows refer to a dictionary's entries, and those are far fewer or else about as many.
            DataType::Dictionary(..) => {
                own_bytes(batch.column(index)).min(decoded_bytes(batch.column(index)))
            }
            _ => decoded_bytes(batch.column(index)),
        };
        let copies =
            self.copied.iter().chain(&self.hashed).map(copy).fold(0, usize::saturating_add);
        let chunks = CHUNK_BYTES * (self.columns.len() + self.windows);
        self.row_bytes
            .saturating_mul(batch.num_rows())
            .saturating_add(copies)
            .saturating_add(chunks)
    }

    /// All that decoded rows take, with the work on them.
    pub fn of_rows(&self, rows: u64, bytes: u64) -> u64 {
        let copies = u64::from(!self.copied.is_empty()) + u64::from(!self.hashed.is_empty());
        rows * self.row_bytes as u64 + bytes * (1 + copies)
    }
}

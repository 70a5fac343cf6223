//! An upper estimate of the peak memory that evaluating a table takes, besides the table itself.
//!
//! Stages run one after another, so the peak is that of the costliest stage, with the results of those
//! before it. At first every key and value is taken to be distinct. A caller for whom that is too much
//! can have them counted.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::shares::Share;
use crate::columns::decode::{decode, decoded_bytes};
use crate::columns::footprint::own_bytes;
use crate::execute::{ArgumentForm, argument_form};
use crate::functions::{Cardinality, KernelEstimate, Shortcut, VARYING_VALUE_BYTES, shortcut};
use crate::keys::distinct_count::DistinctCounter;
use crate::keys::sortable::Sortable;
use crate::plan::{OrderStage, Stages};
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{CheckedWindow, FrameUnit, Operand, Options, Result};

/// Each row's key word, its slot and its sorted place, which stay while its stage is evaluated.
const PERMUTATION_BYTES_PER_ROW: usize = 16;
/// The same while they are sorted, if one bucket of the radix sort gets all rows.
const ONE_WORD_SORT_BYTES_PER_ROW: usize = 40;
/// A sort by keys that aren't known here, which may be text or take several words.
pub const SORT_BYTES_PER_ROW: usize = 72;
/// Each row's entry and codes in the shards of a hash table.
const HASH_BYTES_PER_ROW: usize = 24;
/// With more keys than so many blocks have rows, a hash table is sharded, and a sort by partition
/// takes two passes.
const MAX_BLOCKS_OF_FEW_KEYS: usize = 12;
/// An entry in one thread's own hash table.
const HASH_BYTES_PER_KEY: usize = 96;
/// Each row's id, rank and dictionary position, which stay for a text column that is a key.
const TEXT_KEY_BYTES_PER_ROW: usize = 12;
/// Each batch's slices and keys, for each column and window.
const BYTES_PER_CHUNK: usize = 512;
/// One thread's index vectors and scans, for each row of a block.
const SCRATCH_BYTES_PER_BLOCK_ROW: usize = 512;
/// One thread's hash table or sort items, for each row of a task.
const SCRATCH_BYTES_PER_TASK_ROW: usize = 24;

/// The scratch of the threads that share so many rows.
pub fn block_scratch_bytes(rows: usize, options: &Options) -> usize {
    let schedule = options.schedule();
    // Kernels cut more than half a task in two.
    let threads = schedule.threads(rows.saturating_mul(2));
    SCRATCH_BYTES_PER_BLOCK_ROW * rows.min(schedule.block) * threads
}

/// How many threads' scratch fits in its share of so many bytes. It is one at least.
pub fn max_threads(bytes: usize, options: &Options) -> usize {
    let schedule = options.schedule();
    let per_thread = SCRATCH_BYTES_PER_BLOCK_ROW * schedule.block
        + SCRATCH_BYTES_PER_TASK_ROW * schedule.task_rows();
    (Share::ThreadScratch.of(bytes) / per_thread).clamp(1, options.max_threads)
}

/// What an estimate needs to know of some rows.
#[derive(Clone, Default)]
pub struct InputSize {
    pub rows: usize,
    pub batches: usize,
    /// All copies that are made of text and nested values.
    pub copied_bytes: usize,
    /// Absent until a caller needs a tighter estimate.
    statistics: Option<Arc<ColumnStatistics>>,
}

/// Each map is by column position, and has only the columns that the estimate depends on.
#[derive(Clone, Default)]
struct ColumnStatistics {
    distinct: BTreeMap<usize, DistinctCounter>,
    /// Of the offsets of ROWS frames.
    largest: BTreeMap<usize, usize>,
}

impl InputSize {
    /// The size of some of these rows.
    pub fn subset(&self, rows: usize, batches: usize, copied_bytes: usize) -> Self {
        Self { rows, batches, copied_bytes, statistics: self.statistics.clone() }
    }

    /// An upper bound on the distinct combinations of values in these columns.
    pub fn distinct<'a>(&self, columns: impl IntoIterator<Item = &'a Operand>) -> usize {
        let of_column = |index: usize| {
            let counter = self.statistics.as_ref().and_then(|it| it.distinct.get(&index));
            counter.map_or(usize::MAX, DistinctCounter::upper_bound)
        };
        let each = columns.into_iter().filter_map(Operand::index).map(of_column);
        each.fold(1, usize::saturating_mul).min(self.rows)
    }

    /// An upper bound on the sum of a row's values in these offset columns.
    fn largest_sum<'a>(&self, columns: impl IntoIterator<Item = &'a Operand>) -> usize {
        let of_column = |index: usize| {
            let largest = self.statistics.as_ref().and_then(|it| it.largest.get(&index));
            largest.copied().unwrap_or(usize::MAX)
        };
        columns.into_iter().filter_map(Operand::index).map(of_column).fold(0, usize::saturating_add)
    }
}

#[derive(Clone)]
pub struct TableEstimate {
    stages: Arc<Stages>,
    /// For each window.
    kernels: Vec<KernelEstimate>,
    /// The columns that are read, in ascending order.
    columns: Vec<usize>,
    /// Text and nested columns that are hashed or ranked. A hash table copies them up to twice.
    hashed: Vec<usize>,
    /// Those that are decoded and moved into the window's order.
    moved: Vec<usize>,
    /// A window join takes no [`shortcut`], and counts its keys itself.
    is_join: bool,
    options: Options,
}

fn is_varying(operand: &Operand) -> bool {
    let data_type = &operand.data_type;
    data_type.primitive_width().is_none()
        && !matches!(data_type, DataType::Null | DataType::Boolean)
}

fn positions<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> Vec<usize> {
    let mut positions = Vec::from_iter(operands.into_iter().filter_map(Operand::index));
    positions.sort_unstable();
    positions.dedup();
    positions
}

fn key_operands(stage: &OrderStage) -> impl Iterator<Item = &Operand> {
    stage.keys.partition.iter().chain(stage.keys.order.iter().map(|key| &key.operand))
}

impl TableEstimate {
    pub fn new(stages: &Arc<Stages>, options: &Options) -> Self {
        Self::hashing(stages.orders().flat_map(key_operands).collect(), stages, options)
    }

    /// For a window join, which has a hash table of its own for the partition keys.
    #[cfg(feature = "expr")]
    pub fn of_join(stages: &Arc<Stages>, options: &Options) -> Self {
        let order_keys =
            stages.orders().flat_map(|stage| &stage.keys.order).map(|key| &key.operand);
        let kernel = |window| KernelEstimate::with_shortcut(window, None, options);
        let kernels = stages.windows.iter().map(kernel).collect();
        Self { is_join: true, kernels, ..Self::hashing(order_keys.collect(), stages, options) }
    }

    fn hashing<'a>(
        mut hashed: Vec<&'a Operand>,
        stages: &'a Arc<Stages>,
        options: &Options,
    ) -> Self {
        let mut moved = Vec::new();
        for window in &stages.windows {
            let call = &window.call;
            moved.extend(call.order_by.iter().map(|key| &key.operand));
            for (position, arg) in call.args.iter().enumerate() {
                match argument_form(call, position) {
                    ArgumentForm::Values => moved.push(arg),
                    ArgumentForm::Codes => hashed.push(arg),
                    ArgumentForm::Positions => {}
                }
            }
        }
        Self {
            stages: stages.clone(),
            kernels: stages.windows.iter().map(|it| KernelEstimate::of(it, options)).collect(),
            columns: positions(stages.windows.iter().flat_map(CheckedWindow::operands)),
            hashed: positions(hashed.into_iter().filter(|it| is_varying(it))),
            moved: positions(moved.into_iter().filter(|it| is_varying(it))),
            is_join: false,
            options: options.clone(),
        }
    }

    fn shortcut(&self, window: &CheckedWindow) -> Option<Shortcut> {
        shortcut(window).filter(|_| !self.is_join)
    }

    pub fn with_options(&self, options: &Options) -> Self {
        Self { options: options.clone(), ..self.clone() }
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The most copies that are made of any one text.
    pub fn max_copies(&self) -> usize {
        if self.hashed.is_empty() && self.moved.is_empty() { 0 } else { 2 }
    }

    pub fn add(&self, size: &mut InputSize, batch: &RecordBatch) -> Result<()> {
        let hashed = self.hashed.iter().map(|&index| match batch.column(index).data_type() {
            // A dictionary's entries are hashed, unless they are far more than its rows.
            DataType::Dictionary(..) => {
                own_bytes(batch.column(index)).min(decoded_bytes(batch.column(index)))
            }
            _ => decoded_bytes(batch.column(index)),
        });
        let moved = self.moved.iter().map(|&index| decoded_bytes(batch.column(index)));
        let copies = hashed.chain(moved).fold(0, usize::saturating_add).saturating_mul(2);
        size.rows += batch.num_rows();
        size.batches += 1;
        size.copied_bytes = size.copied_bytes.saturating_add(copies);
        self.add_statistics(size, batch)
    }

    /// Finds the distinct counts and largest offsets that the estimate depends on, in the `batches` that
    /// `size` has so far and in all that are added later. It takes a pass over those columns.
    pub fn collect_statistics<'a>(
        &self,
        size: &mut InputSize,
        batches: impl IntoIterator<Item = &'a RecordBatch>,
    ) -> Result<()> {
        if size.statistics.is_some() {
            return Ok(());
        }
        let mut counted = Vec::new();
        let mut statistics = ColumnStatistics::default();
        for stage in self.stages.orders() {
            for position in stage.windows() {
                let window = &self.stages.windows[position];
                if stage.keys.order.is_empty() || self.shortcut(window).is_some() {
                    counted.extend(&stage.keys.partition);
                }
                if window.frame.unit == FrameUnit::Rows {
                    for index in positions(window.frame.operands()) {
                        statistics.largest.insert(index, 0);
                    }
                }
                if self.kernels[position].counts_values() {
                    counted.extend(window.call.args.first());
                }
            }
        }
        for index in positions(counted) {
            statistics.distinct.insert(index, DistinctCounter::default());
        }
        size.statistics = Some(Arc::new(statistics));
        batches.into_iter().try_for_each(|batch| self.add_statistics(size, batch))
    }

    fn add_statistics(&self, size: &mut InputSize, batch: &RecordBatch) -> Result<()> {
        let Some(statistics) = size.statistics.as_mut().map(Arc::make_mut) else { return Ok(()) };
        let task_rows = self.options.schedule().task_rows();
        // A column may have to be decoded, so a large batch is read in slices.
        for rows in chunk_ranges(0..batch.num_rows(), task_rows) {
            let slice = |index: usize| batch.column(index).slice(rows.start, rows.len());
            for (&index, counter) in &mut statistics.distinct {
                counter.add(&Sortable::new(&slice(index), &self.options)?);
            }
            for (&index, largest) in &mut statistics.largest {
                // A float holds an offset of any type, closely enough.
                let offsets = arrow_cast::cast(&decode(&slice(index))?, &DataType::Float64)?;
                let offsets = offsets.as_primitive::<Float64Type>().iter().flatten();
                *largest = offsets.fold(*largest, |largest, offset| largest.max(offset as usize));
            }
        }
        Ok(())
    }

    pub fn bytes(&self, size: &InputSize) -> usize {
        self.bytes_with_results(size, size.rows)
    }

    /// The same if only so many of the rows get results, as the left rows of a window join do.
    pub fn bytes_with_results(&self, size: &InputSize, result_rows: usize) -> usize {
        // No count of rows that can be stored overflows the products below.
        let size = &InputSize { rows: size.rows.min(1 << 40), ..size.clone() };
        let result_rows = result_rows.min(size.rows);
        let mut results = 0;
        let mut peak = 0;
        for stage in self.stages.orders() {
            let own_results =
                result_rows * stage.windows().map(|it| self.result_bytes(it)).sum::<usize>();
            let StagePeak { arranging, evaluating } = self.stage_peak(stage, size, result_rows);
            peak = peak.max(results + arranging.max(evaluating + own_results));
            results += own_results;
        }
        let threads = self.options.schedule().threads(size.rows);
        let running_rows = size.rows.min(threads * self.options.schedule().task_rows());
        let chunks = size.batches * (self.columns.len() + self.kernels.len());
        let besides = size.rows * (1 + TEXT_KEY_BYTES_PER_ROW * self.hashed.len())
            + SCRATCH_BYTES_PER_TASK_ROW * running_rows
            + BYTES_PER_CHUNK * chunks;
        (peak + besides).saturating_add(size.copied_bytes)
    }

    /// For one row of a window's finished result.
    fn result_bytes(&self, window: usize) -> usize {
        let call = &self.stages.windows[window].call;
        let is_deferred = !call.args.is_empty() && argument_form(call, 0) != ArgumentForm::Values;
        // The positions of its input and of its results, or else a count.
        if is_deferred { 12 } else { self.kernels[window].result_bytes_per_row }
    }

    fn stage_peak(&self, stage: &OrderStage, size: &InputSize, result_rows: usize) -> StagePeak {
        let rows = size.rows;
        let partitions = size.distinct(&stage.keys.partition);
        let windows = || stage.windows().map(|position| &self.stages.windows[position]);
        let has_keys = key_operands(stage).next().is_some();
        let has_few_partitions =
            stage.keys.order.is_empty() && partitions <= self.max_few_keys().min(rows / 16);
        let is_fold = |window: &CheckedWindow| self.shortcut(window).is_some_and(Shortcut::is_fold);
        let moves_rows = has_keys && !(has_few_partitions && windows().all(is_fold));

        let ids = if stage.keys.partition.is_empty() { 0 } else { 4 * rows };
        let mut arranging = match (has_keys, has_few_partitions) {
            (false, _) => 0,
            (true, true) => 4 * rows + self.hash_bytes(partitions, rows),
            (true, false) => sort_bytes_per_row(stage) * rows,
        };
        let mut evaluating = 0;
        for frame in &stage.frames {
            let mut of_frame = 0;
            for &position in &frame.windows {
                let window = &self.stages.windows[position];
                let kernel = &self.kernels[position];
                if self.shortcut(window) == Some(Shortcut::DistinctFold) {
                    let pairs =
                        size.distinct(stage.keys.partition.iter().chain(window.call.operands()));
                    arranging = arranging.max(12 * rows + 4 * pairs + self.hash_bytes(pairs, rows));
                } else {
                    let values = size.distinct(window.call.args.first());
                    let column_offsets = size.largest_sum(window.frame.operands());
                    let cardinality = Cardinality { rows, partitions, values, column_offsets };
                    of_frame += kernel.state_bytes(cardinality, self.options.schedule());
                }
                if is_fold(window) && has_keys {
                    // A hash aggregation has a table for each range of four rows a partition.
                    let states = (kernel.fold_state_bytes + 16) * partitions.max(rows / 4);
                    arranging = arranging.max(
                        states + rows * (kernel.input_bytes_per_row + kernel.result_bytes_per_row),
                    );
                }
                // A result that must move back exists in both orders.
                let sorted_result = if moves_rows { self.result_bytes(position) } else { 0 };
                of_frame += rows * self.converted_bytes(window, kernel, moves_rows)
                    + result_rows * sorted_result;
            }
            evaluating = evaluating.max(of_frame);
        }
        if moves_rows {
            let inputs = windows().flat_map(|it| it.call.operands().chain(it.frame.operands()));
            let mut widths = BTreeMap::new();
            for input in inputs {
                widths.extend(input.index().map(|index| (index, moved_width(input))));
            }
            evaluating += rows * (PERMUTATION_BYTES_PER_ROW + widths.values().sum::<usize>());
        }
        StagePeak { arranging: ids + arranging, evaluating: ids + evaluating }
    }

    /// For one row of a window's inputs, if the kernel can't read them where they lie.
    fn converted_bytes(
        &self,
        window: &CheckedWindow,
        kernel: &KernelEstimate,
        is_moved: bool,
    ) -> usize {
        let is_native = |it: &Operand| {
            it.index().is_some() && matches!(it.data_type, DataType::Int64 | DataType::Float64)
        };
        // A join counts its order key once, and a constant offset along a narrow one takes no memory.
        let is_narrow_key = |it: &Operand| {
            moved_width(it) <= 8 && window.keys.order.iter().any(|key| key.operand == *it)
        };
        let frame_operands = || window.frame.operands();
        let has_free_frame =
            self.is_join && frame_operands().all(|it| it.index().is_none() || is_narrow_key(it));
        let free_bytes =
            frame_operands().filter(|_| has_free_frame).map(|it| moved_width(it).max(8));
        let reads_in_place = window.call.operands().all(is_native)
            && (has_free_frame || frame_operands().all(is_native));
        // Of an argument that is materialized late, the kernel reads only a number.
        let call = &window.call;
        let is_late = |&arg: &usize| {
            is_varying(&call.args[arg]) && argument_form(call, arg) != ArgumentForm::Values
        };
        let late_args = (0..call.args.len()).filter(is_late).count();
        let bytes = kernel
            .input_bytes_per_row
            .saturating_sub(late_args * (VARYING_VALUE_BYTES - size_of::<u64>()))
            .saturating_sub(free_bytes.sum());
        match (reads_in_place, is_moved) {
            (true, true) => 0,
            (true, false) if self.shortcut(window).is_some() => bytes,
            (false, true) => bytes,
            // Batches are joined in a buffer that doubles as it grows.
            (true | false, false) => 3 * bytes,
        }
    }

    fn max_few_keys(&self) -> usize {
        MAX_BLOCKS_OF_FEW_KEYS * self.options.block_rows
    }

    /// For numbering the distinct keys of some rows, besides the ids themselves.
    fn hash_bytes(&self, keys: usize, rows: usize) -> usize {
        let threads = self.options.schedule().threads(rows);
        let own_tables = HASH_BYTES_PER_KEY * rows.min(threads * keys.min(2 * self.max_few_keys()));
        own_tables + if keys > self.max_few_keys() { HASH_BYTES_PER_ROW * rows } else { 0 }
    }
}

/// The two peaks of one order stage.
struct StagePeak {
    arranging: usize,
    /// Without its finished results.
    evaluating: usize,
}

/// A text's position or code is moved, and its offset is rebuilt.
fn moved_width(operand: &Operand) -> usize {
    operand.data_type.primitive_width().unwrap_or(8)
}

fn sort_bytes_per_row(stage: &OrderStage) -> usize {
    let bits = |key: &Operand| key.data_type.primitive_width().map_or(32, |bytes| 8 * bytes);
    let words = key_operands(stage).map(bits).sum::<usize>().div_ceil(64);
    ONE_WORD_SORT_BYTES_PER_ROW + 8 * words.saturating_sub(1)
}

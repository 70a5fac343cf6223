//! Evaluates sorted input: each window holds only the rows that later ones can reach.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;

use super::one_batch::reader;
use super::window_buffer::{WindowBuffer, buffer_groups};
use crate::columns::batches::split;
use crate::columns::bytes::is_bytes;
use crate::columns::decode::decoded_bytes;
use crate::frames::BoundaryFinder;
use crate::functions::{Cardinality, KernelEstimate};
use crate::keys::order_check::CheckedStarts;
use crate::keys::starts::Starts;
use crate::plan::Stages;
use crate::spec::{CheckedWindow, Operand, Options, Result, check_row_limit};

type Job<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// Finds the boundaries of one order stage.
struct StageBoundaries {
    finder: BoundaryFinder,
    /// The positions of the stage's buffers.
    buffers: Range<usize>,
    /// The starts of the pending rows, if an order check finds them. Otherwise it stays empty.
    checked: VecDeque<Starts>,
    /// How many rows of the first of those have been taken in.
    taken: usize,
}

impl StageBoundaries {
    fn take_checked(&mut self, rows: usize) -> Starts {
        if self.taken == 0 && self.checked[0].len() == rows {
            return self.checked.pop_front().unwrap_or_default();
        }
        let mut starts = Starts::default();
        while starts.len() < rows {
            let first = &self.checked[0];
            let end = first.len().min(self.taken + rows - starts.len());
            starts.extend_from(first, self.taken..end);
            self.taken = end % first.len();
            if self.taken == 0 {
                self.checked.pop_front();
            }
        }
        starts
    }
}

pub struct IncrementalEvaluator {
    finders: Vec<StageBoundaries>,
    buffers: Vec<WindowBuffer>,
    stages: Arc<Stages>,
    /// For each window.
    estimates: Vec<KernelEstimate>,
    /// The columns that windows read.
    columns: Vec<usize>,
    /// Those that calls and frames read. The others are only keys.
    argument_columns: BTreeSet<usize>,
    options: Options,
    /// What was pushed, but not yet taken in. The caller counts its bytes.
    pending: VecDeque<RecordBatch>,
    pending_rows: usize,
}

impl IncrementalEvaluator {
    pub fn new(stages: &Arc<Stages>, options: &Options) -> Result<Self> {
        let windows = &stages.windows;
        let mut finders = Vec::new();
        let mut buffers = Vec::new();
        for order in stages.orders() {
            let first_buffer = buffers.len();
            for frame in &order.frames {
                for group in buffer_groups(windows, &frame.windows) {
                    buffers.push(WindowBuffer::new(windows, group, options)?);
                }
            }
            let finder = BoundaryFinder::new(&order.keys, order.needs_peers);
            let buffers = first_buffer..buffers.len();
            finders.push(StageBoundaries { finder, buffers, checked: VecDeque::new(), taken: 0 });
        }
        let columns = windows.iter().flat_map(CheckedWindow::operands).filter_map(Operand::index);
        let arguments = windows.iter().flat_map(|it| it.frame.operands().chain(it.call.operands()));
        Ok(Self {
            argument_columns: arguments.filter_map(Operand::index).collect(),
            finders,
            buffers,
            stages: stages.clone(),
            estimates: windows.iter().map(|window| KernelEstimate::of(window, options)).collect(),
            columns: BTreeSet::from_iter(columns).into_iter().collect(),
            options: options.clone(),
            pending: VecDeque::new(),
            pending_rows: 0,
        })
    }

    pub fn buffers(&self) -> &[WindowBuffer] {
        &self.buffers
    }

    pub fn pending_rows(&self) -> usize {
        self.pending_rows
    }

    pub fn push(&mut self, batch: RecordBatch) {
        self.pending_rows += batch.num_rows();
        self.pending.push_back(batch);
    }

    /// Takes what checks have found of the batch that was pushed last.
    pub fn add_starts(&mut self, checked: &[CheckedStarts]) {
        self.finders.iter_mut().for_each(|stage| stage.checked.extend(stage.finder.among(checked)));
    }

    /// Takes the pending rows from copies of them, which are the last rows of `batches`.
    pub fn replace_pending(&mut self, batches: &[RecordBatch]) {
        self.pending.clear();
        let mut left = self.pending_rows;
        for batch in batches.iter().rev() {
            let rows = left.min(batch.num_rows());
            if rows == 0 {
                break;
            }
            self.pending.push_front(batch.slice(batch.num_rows() - rows, rows));
            left -= rows;
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.buffers.iter().any(WindowBuffer::has_backlog)
    }

    /// What it may allocate, besides what it holds, to take in so many rows and evaluate them.
    /// `max_distinct` bounds the distinct values of a window's argument.
    pub fn work_bytes(&self, new_rows: usize, max_distinct: &dyn Fn(usize) -> usize) -> usize {
        let of_buffer = |buffer: &WindowBuffer| {
            let rows = new_rows + buffer.boundaries.len();
            let partitions = new_rows + buffer.boundaries.partitions.ones();
            let of_call = |(call, &window): (usize, &usize)| {
                let estimate = &self.estimates[window];
                let cardinality = Cardinality {
                    rows,
                    partitions,
                    values: max_distinct(window),
                    column_offsets: usize::MAX,
                };
                // A buffer that grows is there twice for a moment.
                buffer.bytes_of_call(call, &|_| true)
                    + 2 * estimate.input_bytes_per_row * new_rows
                    + estimate.result_bytes_per_row * (2 * new_rows + buffer.waiting_rows())
                    + estimate.state_bytes(cardinality, self.options.schedule())
            };
            buffer.windows.iter().enumerate().map(of_call).sum::<usize>()
        };
        self.buffers.iter().map(of_buffer).sum()
    }

    /// The next pending rows: up to `max_rows`, and no more than decode to `max_bytes`, or one.
    fn take_pending(&mut self, max_rows: usize, max_bytes: usize) -> Vec<RecordBatch> {
        let decoded = |batch: &RecordBatch| {
            let is_decoded = |&&index: &&usize| match batch.column(index).data_type() {
                // Keys of text are compared by their codes.
                DataType::Dictionary(_, values) => {
                    !is_bytes(values) || self.argument_columns.contains(&index)
                }
                other => matches!(other, DataType::RunEndEncoded(..)),
            };
            let encoded = self.columns.iter().filter(is_decoded).map(|&index| batch.column(index));
            encoded.map(decoded_bytes).fold(0, usize::saturating_add)
        };
        let mut batches = Vec::new();
        let mut rows = 0;
        let mut bytes = 0;
        while rows < max_rows
            && bytes < max_bytes.max(1)
            && let Some(batch) = self.pending.pop_front()
        {
            let mut count = batch.num_rows().min(max_rows - rows);
            let mut size = decoded(&split(batch.clone(), count).0);
            while size > max_bytes && count > 1 {
                count = (count / size.div_ceil(max_bytes.max(1)).max(2)).max(1);
                size = decoded(&batch.slice(0, count));
            }
            let (taken, rest) = split(batch, count);
            rows += count;
            bytes += size;
            batches.push(taken);
            if let Some(rest) = rest {
                self.pending.push_front(rest);
                break;
            }
        }
        self.pending_rows -= rows;
        batches
    }

    /// Takes in pending rows, and finds those that are then ready. `is_end` says that no more will
    /// be pushed. There must be no backlog.
    pub fn advance(&mut self, max_rows: usize, max_bytes: usize, is_end: bool) -> Result<()> {
        let batches = self.take_pending(max_rows, max_bytes);
        self.append(&batches)?;
        self.buffers
            .iter_mut()
            .for_each(|buffer| buffer.find_ready(is_end && self.pending.is_empty()));
        Ok(())
    }

    /// Threads share the frames, the arguments and parts of the keys.
    fn append(&mut self, batches: &[RecordBatch]) -> Result<()> {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let stages = &self.stages;
        let mut found: Vec<Vec<_>> =
            self.finders.iter().map(|_| batches.iter().map(|_| None).collect()).collect();
        let options = &self.options;
        let mut jobs = Vec::<(usize, Job)>::new();

        let first_windows: Vec<usize> =
            self.buffers.iter().map(|buffer| buffer.windows[0]).collect();
        for WindowBuffer { windows, boundaries, resolver, calls, .. } in &mut self.buffers {
            check_row_limit(boundaries.len() + rows)
                .map_err(|error| stages.with_window_name(windows[0], error))?;
            for (&index, call) in windows.iter().zip(calls) {
                let arguments = move || {
                    batches
                        .iter()
                        .try_for_each(|batch| call.append(&reader(batch), batch.num_rows()))
                };
                jobs.push((index, Box::new(arguments)));
            }
            let frames = move || {
                batches.iter().try_for_each(|batch| resolver.append(&reader(batch), options))
            };
            jobs.push((windows[0], Box::new(frames)));
        }
        let part_len =
            batches.len().div_ceil(rows.div_ceil(options.schedule().task_rows()).max(1)).max(1);
        for (stage, found) in self.finders.iter().zip(&mut found) {
            if !stage.checked.is_empty() {
                continue;
            }
            let finder = &stage.finder;
            for (batches, found) in batches.chunks(part_len).zip(found.chunks_mut(part_len)) {
                let search = move || {
                    for (batch, found) in batches.iter().zip(found) {
                        *found = Some(finder.search(batch.columns(), batch.num_rows(), options)?);
                    }
                    Ok(())
                };
                jobs.push((first_windows[stage.buffers.start], Box::new(search)));
            }
        }
        // A large batch is split by rows, inside each job.
        let schedule = options.schedule().for_rows(rows);
        let schedule = if batches.len() > 1 { schedule } else { schedule.serial() };
        let outcomes = schedule
            .map(jobs, |(index, job)| job().map_err(|error| stages.with_window_name(index, error)));
        outcomes.into_iter().collect::<Result<()>>()?;
        for (stage, found) in self.finders.iter_mut().zip(found) {
            let checked = (!stage.checked.is_empty()).then(|| stage.take_checked(rows));
            let searched = found.into_iter().flatten().map(|inner| stage.finder.follow(inner));
            for starts in checked.into_iter().chain(searched) {
                let buffers = &mut self.buffers[stage.buffers.clone()];
                buffers.iter_mut().for_each(|buffer| buffer.boundaries.append(&starts));
            }
        }
        Ok(())
    }

    /// One buffer's next results, each with its window's position.
    pub fn evaluate(&mut self, buffer: usize, max_bytes: usize) -> Result<Vec<(usize, ArrayRef)>> {
        let buffer = &mut self.buffers[buffer];
        let results = buffer.evaluate(max_bytes).into_iter().zip(&buffer.windows);
        results
            .map(|(result, &window)| {
                Ok((window, result.map_err(|error| self.stages.with_window_name(window, error))?))
            })
            .collect()
    }

    /// As [`WindowBuffer::skip_open_partition`].
    pub fn skip_open_partition(&mut self, buffer: usize) -> usize {
        self.buffers[buffer].skip_open_partition()
    }

    /// Lets each buffer that has no backlog drop the rows that nothing can reach.
    pub fn evict(&mut self) -> Result<()> {
        for buffer in
            self.buffers.iter_mut().filter(|it| !it.has_backlog() && it.boundaries.len() > 0)
        {
            buffer
                .evict()
                .map_err(|error| self.stages.with_window_name(buffer.windows[0], error))?;
        }
        Ok(())
    }

    /// Each window's position, with the bytes that it holds.
    pub fn bytes_by_window<'a>(
        &'a self,
        is_held_elsewhere: &'a dyn Fn(&Operand) -> bool,
    ) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.buffers.iter().flat_map(move |buffer| {
            buffer
                .windows
                .iter()
                .enumerate()
                .map(move |(call, &window)| (window, buffer.bytes_of_call(call, is_held_elsewhere)))
        })
    }
}

//! Streams sorted input: each window holds only the rows that later ones can reach.

use arrow_array::{ArrayRef, RecordBatch};

use super::Plan;
use super::batch::{group_by, reader};
use super::queue::Queue;
use crate::frames::{Boundaries, BoundaryFinder, Bounds, Frames};
use crate::functions::Evaluation;
use crate::kernels::pace::Pace;
use crate::spec::{CheckedWindow, Options, Result, check_row_limit};

type Job<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

pub struct Sorted {
    /// For each set of keys, the positions of the windows that have it.
    finders: Vec<(BoundaryFinder, Vec<usize>)>,
    tails: Vec<Tail>,
    /// What was pushed since the last evaluation. The queue counts its bytes.
    new_batches: Vec<RecordBatch>,
    pub new_rows: usize,
}

/// The last rows of the input, as far back as one window needs them.
struct Tail {
    boundaries: Boundaries,
    bounds: Bounds,
    evaluation: Evaluation,
    /// The held rows that have their results.
    done: usize,
    /// The leading rows that stand in for retired ones.
    stand_ins: usize,
}

impl Sorted {
    pub fn new(plan: &Plan) -> Result<Self> {
        let windows = &plan.windows;
        let finders =
            group_by(0..windows.len(), |index| &windows[index].keys).into_iter().map(|same_keys| {
                let with_peers = same_keys.iter().any(|&index| windows[index].uses_peers());
                (BoundaryFinder::new(&windows[same_keys[0]].keys, with_peers), same_keys)
            });
        let tails = windows.iter().map(|window| Tail::new(window, &plan.options));
        Ok(Self {
            finders: finders.collect(),
            tails: tails.collect::<Result<_>>()?,
            new_batches: Vec::new(),
            new_rows: 0,
        })
    }

    pub fn push(&mut self, batch: &RecordBatch) {
        self.new_rows += batch.num_rows();
        self.new_batches.push(batch.clone());
    }

    /// Takes in the new batches. Threads share the frames, the arguments and parts of the keys.
    fn append(&mut self, plan: &Plan) -> Result<()> {
        let (batches, rows) =
            (&std::mem::take(&mut self.new_batches), std::mem::take(&mut self.new_rows));
        let mut found: Vec<Vec<_>> =
            self.finders.iter().map(|_| batches.iter().map(|_| None).collect()).collect();
        let (options, mut jobs) = (&plan.options, Vec::<(usize, Job)>::new());
        let read = |batch| reader(RecordBatch::columns(batch), batch.num_rows(), None);
        for (index, Tail { boundaries, bounds, evaluation, .. }) in
            self.tails.iter_mut().enumerate()
        {
            check_row_limit(boundaries.len() + rows)
                .map_err(|error| error.in_window(&plan.windows[index].name))?;
            let arguments = move || {
                batches
                    .iter()
                    .try_for_each(|batch| evaluation.append(&read(batch), batch.num_rows()))
            };
            let frames =
                move || batches.iter().try_for_each(|batch| bounds.append(&read(batch), options));
            jobs.extend([(index, Box::new(arguments) as Job), (index, Box::new(frames))]);
        }
        let part_len =
            batches.len().div_ceil(rows.div_ceil(options.pace().task_rows()).max(1)).max(1);
        for ((finder, same_keys), found) in self.finders.iter().zip(&mut found) {
            for (batches, found) in batches.chunks(part_len).zip(found.chunks_mut(part_len)) {
                let search = move || {
                    for (batch, found) in batches.iter().zip(found) {
                        *found = Some(finder.search(batch.columns(), batch.num_rows(), options)?);
                    }
                    Ok(())
                };
                jobs.push((same_keys[0], Box::new(search)));
            }
        }
        // A large batch is split by rows, inside each job.
        let pace = Pace {
            parallel: options.parallel && batches.len() > 1 && rows > options.pace().task_rows(),
            ..options.pace()
        };
        let outcomes = pace.map(jobs, |(index, job)| {
            job().map_err(|error| error.in_window(&plan.windows[index].name))
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        for ((finder, same_keys), found) in self.finders.iter_mut().zip(found) {
            for starts in found.into_iter().flatten().map(|inner| finder.follow(inner)) {
                same_keys.iter().for_each(|&index| self.tails[index].boundaries.append(&starts));
            }
        }
        Ok(())
    }

    /// Computes the results that the new rows make final or, at the input's end, all that are left.
    pub fn evaluate(&mut self, plan: &Plan, is_end: bool, queue: &mut Queue) -> Result<()> {
        if self.new_rows == 0 && !is_end {
            return Ok(());
        }
        self.append(plan)?;
        for (index, tail) in self.tails.iter_mut().enumerate() {
            let result =
                if is_end { tail.evaluate_until(tail.boundaries.len()) } else { tail.advance() };
            queue.push_result(
                index,
                result.map_err(|error| error.in_window(&plan.windows[index].name))?,
            );
        }
        Ok(())
    }

    pub fn bytes_of_window(&self, index: usize) -> usize {
        self.tails.get(index).map_or(0, |tail| {
            tail.boundaries.bytes() + tail.bounds.bytes() + tail.evaluation.bytes()
        })
    }
}

impl Tail {
    fn new(window: &CheckedWindow, options: &Options) -> Result<Self> {
        let (bounds, evaluation) =
            (Bounds::new(&window.frame, options)?, Evaluation::new(&window.call, options)?);
        Ok(Self { boundaries: Boundaries::default(), bounds, evaluation, done: 0, stand_ins: 0 })
    }

    /// Gives the results that are now final. It must hold a row.
    fn advance(&mut self) -> Result<ArrayRef> {
        let len = self.boundaries.len();
        let open = self.boundaries.partitions.last_one(len - 1).max(self.done);
        let framed = self.bounds.first_incomplete(&self.boundaries, open..len);
        let ready = self
            .evaluation
            .first_incomplete(Frames::new(&self.boundaries, &self.bounds), open..framed);
        let result = self.evaluate_until(ready)?;
        self.retire()?;
        Ok(result)
    }

    fn evaluate_until(&mut self, end: usize) -> Result<ArrayRef> {
        let rows = std::mem::replace(&mut self.done, end)..end;
        self.evaluation.evaluate(Frames::new(&self.boundaries, &self.bounds), rows)
    }

    /// Drops the rows that nothing can reach, once they are as many as those that must stay.
    /// Between two such moves, row numbers and all that kernels built on them stay valid, and so
    /// copying and rebuilding cost O(1) a row at any frame width.
    fn retire(&mut self) -> Result<()> {
        let (len, frames) = (self.boundaries.len(), Frames::new(&self.boundaries, &self.bounds));
        let next = self.done.min(len - 1);
        let partition_start = self.boundaries.partitions.last_one(next);
        let needed = self
            .bounds
            .first_needed(&self.boundaries, next)
            .min(self.evaluation.first_needed(frames, next));
        let cut = needed.clamp(partition_start, next);
        let stand_ins = if partition_start == 0 { self.stand_ins } else { 0 };
        if cut < 2 * stand_ins + (len - cut) {
            self.evaluation.own_rows();
            return Ok(());
        }
        let kept = self.evaluation.retire(frames, partition_start..cut)?;
        self.bounds.keep(&kept)?;
        self.boundaries.keep(&kept);
        self.stand_ins = self.boundaries.len() - (len - cut);
        self.done = self.done - cut + self.stand_ins;
        Ok(())
    }
}

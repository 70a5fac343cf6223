//! Streams sorted input: each window holds only the rows that later ones can reach.

use arrow_array::{ArrayRef, RecordBatch};

use super::Plan;
use super::batch::{group_by, reader};
use super::queue::Queue;
use crate::columns::decode::Read;
use crate::frames::{Boundaries, BoundaryFinder, Bounds, Frames, Starts};
use crate::functions::Evaluation;
use crate::spec::{CheckedWindow, Options, Result, check_row_limit};

pub struct Sorted {
    /// For each set of keys, the positions of the windows that have it.
    finders: Vec<(BoundaryFinder, Vec<usize>)>,
    tails: Vec<Tail>,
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
        Ok(Self { finders: finders.collect(), tails: tails.collect::<Result<_>>()? })
    }

    pub fn push(&mut self, plan: &Plan, batch: &RecordBatch, queue: &mut Queue) -> Result<()> {
        let read = reader(batch.columns(), batch.num_rows(), None);
        for (finder, same_keys) in &mut self.finders {
            let starts = finder.next(batch.columns(), batch.num_rows(), &plan.options);
            let starts =
                starts.map_err(|error| error.in_window(&plan.windows[same_keys[0]].name))?;
            for &index in same_keys.iter() {
                let result = self.tails[index].push(&starts, &read, &plan.options);
                queue.push_result(
                    index,
                    result.map_err(|error| error.in_window(&plan.windows[index].name))?,
                );
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, plan: &Plan, queue: &mut Queue) -> Result<()> {
        for (index, mut tail) in self.tails.drain(..).enumerate() {
            let result = tail.evaluate_until(tail.boundaries.len());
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

    /// Takes in at least one row, and gives the results that are now final.
    fn push(&mut self, starts: &Starts, read: &Read, options: &Options) -> Result<ArrayRef> {
        let len = self.boundaries.len() + starts.partitions.len();
        check_row_limit(len)?;
        self.boundaries.append(starts);
        self.bounds.append(read, options)?;
        self.evaluation.append(read, starts.partitions.len())?;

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

//! session_number, conditional_true_event, conditional_change_event and streak.
//!
//! Each marks its events (a new session, a true condition, a changed value) in a bitmap. An event
//! count is then a difference of two ranks, and a streak is the distance to the last mark, so a
//! task can start at any row.

use std::ops::Range;

use crate::eval::{EvalContext, FillBlock, Form, Inputs, Kernel, Layout, conditions};
use crate::frames::{BlockFrames, RankScratch};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::keyed::{KeyStates, KeyedColumn};
use crate::keys::comparable::ComparableColumn;
use crate::runtime::simd::vectorized;
use crate::spec::CheckedCall;
use crate::spec::catalog::RunCount;

pub fn kernel(member: RunCount, call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    match member {
        // The gap argument has already become the frame's start offset, so there is no input.
        RunCount::Sessions => {}
        RunCount::TrueEvents => inputs.require_where(&call.args[0], conditions::is_true),
        RunCount::ChangeEvents | RunCount::Streak => inputs.add(&call.args[0], Form::Comparable),
    }
    Box::new(Runs { member, marks: Bitmap::default(), evicted: KeyedColumn::new(0) })
}

struct Runs {
    member: RunCount,
    /// Only `conditional_true_event` reads the mark of a partition's first row.
    marks: Bitmap,
    /// For each key, what evicted rows add to the result of its first buffered row.
    evicted: KeyedColumn<u64>,
}

#[derive(Default)]
struct RunScratch {
    starts: Vec<u32>,
    results: Vec<u32>,
    table: Vec<u32>,
}

impl Runs {
    /// Extends `marks` to the rows that arrived since the last call. The row before them is still
    /// buffered.
    fn catch_up(&mut self, context: EvalContext) {
        let schedule = context.schedule();
        let tasks = schedule.tasks(self.marks.len()..context.inputs.mask.len());
        let mark = |rows| match self.member {
            RunCount::Sessions => alone_in_frame(context, rows),
            RunCount::TrueEvents => counting(context, rows),
            RunCount::ChangeEvents => differing(context, rows, false),
            RunCount::Streak => differing(context, rows, true),
        };
        self.marks.append(&Bits::concat(&schedule.map(tasks, mark)));
    }

    /// Leaves each row's result in `scratch.results`, as if no row had been evicted.
    fn find(&self, context: EvalContext, rows: Range<usize>, scratch: &mut RunScratch) {
        let RunScratch { starts, results, table } = scratch;
        context.frames.boundaries.partitions.segment_starts(rows.clone(), starts);
        if self.member == RunCount::Streak {
            self.marks.segment_starts(rows.clone(), results);
            let triples =
                results.iter_mut().zip(starts.iter()).zip(rows.start as u32..rows.end as u32);
            return vectorized!(
                triples.for_each(|((mark, &start), row)| *mark = row + 1 - start.max(*mark))
            );
        }
        if self.member != RunCount::TrueEvents {
            starts.iter_mut().for_each(|start| *start += 1);
        }
        self.marks.rank_each(starts, table);
        self.marks.ranks(rows.start + 1..rows.end + 1, results);
        let first = u32::from(self.member == RunCount::Sessions);
        let pairs = results.iter_mut().zip(starts.iter());
        vectorized!(pairs.for_each(|(result, before)| *result = *result - before + first));
    }

    /// How many of `rows`, which lie in one partition, have results that include its evicted rows.
    fn reached_by_evicted(&self, context: EvalContext, rows: Range<usize>) -> usize {
        match self.member {
            RunCount::Streak => {
                let first_change = self.marks.next_one(context.partition_start(rows.start) + 1);
                first_change.clamp(rows.start, rows.end) - rows.start
            }
            RunCount::Sessions | RunCount::TrueEvents | RunCount::ChangeEvents => rows.len(),
        }
    }
}

fn alone_in_frame(context: EvalContext, rows: Range<usize>) -> Bits {
    let mut block = BlockFrames::new(context.frames);
    let mut scratch = RankScratch::default();
    let mut widths = Vec::new();
    let mut marks = Bits::default();
    for rows in context.schedule().blocks(rows) {
        block.move_to(rows);
        let (starts, ends) = &block.ranked(&context.inputs.mask, &mut scratch)[0];
        widths.clear();
        widths.extend(starts.iter().zip(ends).map(|(start, end)| end - start));
        marks.extend_where(&widths, |&width| width <= 1);
    }
    marks
}

fn counting(context: EvalContext, rows: Range<usize>) -> Bits {
    let mut marks = Bits::default();
    match context.inputs.mask.bitmap() {
        Some(bitmap) => marks.extend_from(bitmap.bits(), rows),
        None => marks.extend_with(true, rows.len()),
    }
    marks
}

/// The rows whose value differs from the one before. Two nulls never do.
fn differing(context: EvalContext, rows: Range<usize>, null_differs_from_value: bool) -> Bits {
    let column = context.inputs.column(0);
    let mut marks = Bits::default();
    marks.extend_with(false, usize::from(rows.start == 0));
    let compared = rows.start.saturating_sub(1)..rows.end;
    let mut differs = Bits::default();
    match ComparableColumn::of(column) {
        ComparableColumn::Narrow(keys) => {
            let keys = &keys[compared.clone()];
            let differs = &mut differs;
            vectorized!(differs.extend_pairs(keys, |a, b| a != b));
        }
        keys => {
            let differ = |&a: &usize, &b: &usize| keys.break_tie(a, b).is_ne();
            differs.extend_pairs(&Vec::from_iter(compared.clone()), differ);
        }
    }
    for place in (0..differs.len()).step_by(64) {
        let [before, own] = [0, 1].map(|step| {
            column.valid.bitmap().map_or(!0, |it| it.bits().word_at(compared.start + place + step))
        });
        let by_nulls = if null_differs_from_value { before ^ own } else { 0 };
        let count = (differs.len() - place).min(64);
        marks.push_word((differs.word_at(place) & before & own) | by_nulls, count);
    }
    marks
}

impl Kernel for Runs {
    fn prepare(&mut self, context: EvalContext, _: &Range<usize>) -> Layout {
        self.catch_up(context);
        Layout::Blocks(context.schedule().block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mut scratch = RunScratch::default();
        Box::new(move |block, writer| {
            let rows = block.rows();
            self.find(context, rows.clone(), &mut scratch);
            for (places, key) in context.carried_parts(rows.clone()) {
                let part = rows.start + places.start..rows.start + places.end;
                let evicted = key.map_or(0, |key| *self.evicted.get(key));
                let reached = if evicted == 0 { 0 } else { self.reached_by_evicted(context, part) };
                let (continuing, others) = scratch.results[places].split_at(reached);
                let values = &mut *writer.values;
                vectorized!(for (results, evicted) in [(continuing, evicted), (others, 0)] {
                    values.extend(results.iter().map(|&result| u64::from(result) + evicted));
                });
            }
            Ok(())
        })
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        self.catch_up(context);
        let first_kept = history.end;
        let mut scratch = RunScratch::default();
        self.find(context, first_kept..first_kept + 1, &mut scratch);
        let is_reached = self.reached_by_evicted(context, first_kept..first_kept + 1) == 1;
        let key = context.key_at(first_kept).filter(|_| is_reached);
        let earlier = key.map_or(0, |key| *self.evicted.get(key));
        let on_its_own = match self.member {
            RunCount::Sessions | RunCount::Streak => 1,
            RunCount::TrueEvents => u64::from(self.marks.bits().get(first_kept)),
            RunCount::ChangeEvents => 0,
        };
        let evicted = earlier + u64::from(scratch.results[0]) - on_its_own;
        self.evicted.set(context.key_for(&history), evicted);
        Vec::new()
    }

    fn renumber(&mut self, kept: &[Range<usize>]) {
        self.marks = Bitmap::new(self.marks.pick(kept));
    }

    fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        vec![&mut self.evicted]
    }

    fn bytes(&self) -> usize {
        self.marks.bytes()
    }
}

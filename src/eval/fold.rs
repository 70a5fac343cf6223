//! Evaluates any monoid aggregate over any frames. Handles FILTER, EXCLUDE, and the state that a
//! stream carries over from evicted rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::carry::{Carry, CarryBounds};
use super::context::EvalContext;
use super::counter::{CountScratch, count_values, values_in};
use super::fold_aggregate::{CountPolicy, FoldAggregate, RangeTotal, WriteStripes, input};
use super::in_place::{KeyedRows, fold_in_place};
use super::kernel::{FillBlock, Kernel, Layout, Output};
use super::reduce::fold_partitions;
use crate::columns::output::Writer;
use crate::frames::{Block, BlockFrames, Motion, TrailingFrame};
use crate::kernels::fold::{DisjointSparseTable, Fold, FoldInput, ForwardFolder, LazySegmentTree};
use crate::kernels::keyed::{Codec, Counted, FieldCodec, KeyStates, Persist};
use crate::kernels::run::Run;
use crate::kernels::strategy::{
    ForwardShape, FrameShape, MAX_BLOCKS_AT_ANCHOR, Properties, Strategy,
};
use crate::keys::ids::Ids;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;
use crate::spec::{Options, Result};

pub struct FoldKernel<A: FoldAggregate> {
    aggregate: A,
    tree: LazySegmentTree<A::State>,
    carry: Carry<A::State>,
    /// The fold of the history that is about to be evicted.
    summary: Option<A::State>,
    /// The most rows that a scattered frame extends before and after its own row. Set only if that
    /// is small enough to bound a task's span without listing its frames.
    reach: Option<(usize, usize)>,
}

/// How one task folds its frames.
enum Folder<'a, F: Fold> {
    Forward(Box<ForwardFolder<'a, F>>),
    Table(DisjointSparseTable<F>),
    Tree(Vec<F::Value>),
}

impl<A: FoldAggregate> FoldKernel<A> {
    pub fn boxed(aggregate: A, options: &Options) -> Box<dyn Kernel>
    where
        A::State: Persist,
    {
        Self::with_codec(aggregate, Arc::new(FieldCodec), options)
    }

    pub fn with_codec(
        aggregate: A,
        codec: Arc<dyn Codec<A::State>>,
        options: &Options,
    ) -> Box<dyn Kernel> {
        Self::resuming(aggregate, Carry::new(Some(codec)), options)
    }

    /// For an aggregate that has [`FoldAggregate::retain_rows`].
    pub fn retaining_rows(aggregate: A, options: &Options) -> Box<dyn Kernel> {
        Self::resuming(aggregate, Carry::new(None), options)
    }

    pub fn resuming(aggregate: A, carry: Carry<A::State>, options: &Options) -> Box<dyn Kernel> {
        let tree = LazySegmentTree::new(options.block_rows);
        Box::new(Self { aggregate, tree, carry, summary: None, reach: None })
    }

    #[inline(never)]
    fn range_total<'a>(&'a self, context: EvalContext<'a>) -> RangeTotal<'a, A::State> {
        let column = input(&self.aggregate, context);
        let mut scratch = Vec::new();
        Box::new(move |rows| {
            let total = self.tree.total(&column, rows.clone(), &mut scratch);
            match self.carried_before(context, rows.start) {
                Some(carried) => column.fold.settle(column.fold.combine(&carried.state, &total)),
                None => total,
            }
        })
    }

    /// The fold of the evicted rows that come just before `row`, which must start its partition.
    #[inline(never)]
    fn carried_before(&self, context: EvalContext, row: usize) -> Option<&Counted<A::State>> {
        let totals = self.carry.totals.as_ref()?;
        let is_start = row == 0 || context.frames.boundaries.partitions.bits().get(row);
        Some(totals.get(context.key_at(row).filter(|_| is_start)?))
    }

    /// The fold of a partition's rows so far, on all cores.
    fn history_total(&self, context: EvalContext, history: Range<usize>) -> A::State {
        let schedule = context.schedule();
        let task_rows = schedule.task_rows();
        let mut total = self.range_total(context);
        if history.len() > 2 * task_rows {
            let earlier = history.start..(history.end / task_rows - 1) * task_rows;
            let later = total(earlier.end..history.end);
            if self.aggregate.forgets(context, earlier.clone(), &later) {
                return later;
            }
            // Computes the tree's nodes in parallel. The tree caches them for the call below.
            let whole_tasks = earlier.start.next_multiple_of(task_rows)..earlier.end;
            schedule.for_each_task(whole_tasks, &|rows| {
                self.tree.total(&input(&self.aggregate, context), rows, &mut Vec::new());
            });
        }
        total(history)
    }

    fn folder<'a, F: Fold<State = A::State>>(
        &'a self,
        column: &FoldInput<F>,
        context: EvalContext<'a>,
        task: Range<usize>,
    ) -> Folder<'a, F> {
        if context.frames.motion != Motion::Scattered {
            let folder = ForwardFolder::new(&self.tree, context.chooser, context.schedule().block);
            return Folder::Forward(Box::new(folder));
        }
        let span = scattered_span(context, &task, self.reach);
        let shape = FrameShape::Scattered { frames: task.len(), span: span.len() };
        if context.chooser.choose(&shape) == Strategy::SegmentTree {
            Folder::Tree(Vec::new())
        } else {
            Folder::Table(DisjointSparseTable::new(column, span))
        }
    }

    fn fold_piece<F: Fold<State = A::State>>(
        &self,
        column: &FoldInput<F>,
        folder: &mut Folder<F>,
        block: &Block,
        piece: usize,
        out: &mut [A::State],
    ) {
        match folder {
            Folder::Forward(folder) => {
                block.for_each_run(piece, !block.moves_forward, &mut |places, run| {
                    folder.fold(column, run, &mut out[places])
                })
            }
            Folder::Table(table) => {
                let (starts, ends) = &block.pieces[piece];
                table.fold(&column.fold, starts, ends, out);
            }
            Folder::Tree(scratch) => {
                let (starts, ends) = &block.pieces[piece];
                for frame in 0..out.len() {
                    let rows = starts[frame] as usize..ends[frame] as usize;
                    out[frame] = self.tree.total(column, rows, scratch);
                }
            }
        }
    }

    /// Writes a block of sliding frames run by run, in anchored stripes where those are chosen.
    fn write_runs<F: Fold<State = A::State>>(
        &self,
        context: EvalContext,
        task: &mut FoldTask<F>,
        runs: &[Run],
        writer: &mut Writer,
    ) -> Result<()> {
        let FoldTask {
            column, folder: Folder::Forward(folder), states, stripes, core_scratch, ..
        } = task
        else {
            unreachable!("frames that are runs move forward")
        };
        let properties = Properties { has_anchored_stripes: true, ..F::PROPERTIES };
        for &run in runs {
            let shape = ForwardShape::new(run, properties, context.schedule().block);
            let striped = run.slice(0..run.len - run.len % 4);
            let is_written = match context.chooser.choose(&FrameShape::Forward(&shape)) {
                Strategy::AnchoredStripes => stripes(striped, None, writer),
                Strategy::WideCore if shape.slides() && run.width(0) > run.len => {
                    let Range { start, end } = striped.span();
                    let core = self.tree.total(
                        column,
                        start + striped.len..end - striped.len,
                        core_scratch,
                    );
                    stripes(striped, Some(&core), writer)
                }
                _ => false,
            };
            let done = if is_written { striped.len } else { 0 };
            if done < run.len {
                let states = scratch_slice(states, run.len - done, column.fold.identity());
                folder.fold(column, run.slice(done..run.len), states);
                self.aggregate.write(context, states, None, writer)?;
            }
        }
        Ok(())
    }

    fn write_block<F: Fold<State = A::State>>(
        &self,
        context: EvalContext,
        task: &mut FoldTask<F>,
        frames: &mut BlockFrames,
        writer: &mut Writer,
    ) -> Result<()> {
        let rows = frames.rows();
        let block = frames.compact();
        let FoldTask { column, folder, states, more_states, count_scratch, .. } = task;
        let fold = &column.fold;
        let states = scratch_slice(states, block.frame_count(), fold.identity());
        self.fold_piece(column, folder, block, 0, states);
        for piece in 1..block.piece_count() {
            let later = scratch_slice(more_states, rows.len(), fold.identity());
            self.fold_piece(column, folder, block, piece, later);
            let pairs = states.iter_mut().zip(later.iter());
            vectorized!(only_if F::GAINS_FROM_AVX2 => for (state, later) in pairs {
                *state = fold.combine(state, later);
            });
        }
        let totals = self.carry.totals.as_ref();
        if let Some(totals) = totals {
            for (places, key) in context.carried_parts(rows.clone()) {
                let Some(carried) = key.map(|key| &totals.get(key).state) else { continue };
                let continuing = &mut states[block.frames_of(places)];
                vectorized!(only_if F::GAINS_FROM_AVX2 => for state in continuing {
                    *state = fold.combine(carried, state);
                });
            }
        }
        let carried_count = |key| totals.map_or(0, |totals| totals.get(key).count);
        let carried_count = totals.map(|_| &carried_count as &dyn Fn(u32) -> u64);
        let needs_counts = self.aggregate.count_policy().needs_counts(context);
        let counts =
            needs_counts.then(|| count_values(context, &rows, block, carried_count, count_scratch));
        let states = block.spread(states, more_states);
        self.aggregate.write_block(context, frames, states, counts, writer)
    }
}

/// One task's scratch.
struct FoldTask<'a, F: Fold> {
    column: FoldInput<'a, F>,
    folder: Folder<'a, F>,
    states: Vec<F::State>,
    more_states: Vec<F::State>,
    count_scratch: CountScratch,
    stripes: WriteStripes<'a, F::State>,
    core_scratch: Vec<F::Value>,
}

/// How far back and forth scattered frames reach, if that is near enough to need no list.
#[inline(never)]
fn near_reach(context: EvalContext, rows: &Range<usize>) -> Option<(usize, usize)> {
    let near = rows.len().min(4 * context.schedule().block);
    context.frames.reach().filter(|(back, forth)| back.saturating_add(*forth) <= near)
}

#[inline(never)]
fn layout(context: EvalContext, has_near_reach: bool, has_anchored_stripes: bool) -> Layout {
    let block = context.schedule().block;
    let width = context.frames.widest();
    match context.frames.motion {
        Motion::Scattered if has_near_reach => Layout::ShortTasks,
        Motion::Scattered => Layout::Spans,
        // Stripes need a block that is several frames long.
        Motion::Forward if has_anchored_stripes && width <= MAX_BLOCKS_AT_ANCHOR * block => {
            Layout::Blocks((4 * width).clamp(block, 8 * block))
        }
        Motion::Forward | Motion::Drifting => Layout::Blocks(block),
    }
}

/// The rows that a task's scattered frames lie in.
#[inline(never)]
fn scattered_span(
    context: EvalContext,
    task: &Range<usize>,
    reach: Option<(usize, usize)>,
) -> Range<usize> {
    match reach {
        Some((back, forth)) => {
            task.start.saturating_sub(back)..context.inputs.mask.len().min(task.end + forth)
        }
        None => context.frames.span(task.clone()),
    }
}

impl<A: FoldAggregate> Kernel for FoldKernel<A> {
    fn prepare(&mut self, context: EvalContext, rows: &Range<usize>) -> Layout {
        self.tree.grow(context.inputs.mask.len());
        self.reach = near_reach(context, rows);
        layout(context, self.reach.is_some(), A::HAS_ANCHORED_STRIPES)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, task: Range<usize>) -> FillBlock<'a> {
        let frames = context.frames;
        if frames.starts_unbounded()
            && !frames.excludes()
            && frames.motion == Motion::Forward
            && context.resumed.is_empty()
            && frames.joined.is_none()
            && let Some(fill) =
                self.aggregate.running_task(context, &task, self.range_total(context))
        {
            return fill;
        }
        let column = input(&self.aggregate, context);
        let mut task = FoldTask {
            folder: self.folder(&column, context, task),
            column,
            states: Vec::new(),
            more_states: Vec::new(),
            count_scratch: CountScratch::default(),
            stripes: self.aggregate.anchored_stripes(context),
            core_scratch: Vec::new(),
        };
        let may_stripe = !context.frames.starts_unbounded();
        Box::new(move |frames, writer| {
            let block = frames.compact();
            if const { A::HAS_ANCHORED_STRIPES } && may_stripe && !block.runs().is_empty() {
                self.write_runs(context, &mut task, block.runs(), writer)
            } else {
                self.write_block(context, &mut task, frames, writer)
            }
        })
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        self.aggregate.output(context)
    }

    fn is_too_narrow(&self, context: EvalContext) -> bool {
        self.aggregate.is_too_narrow(context, self.carry.bounds)
    }

    fn forget_magnitudes(&mut self) {
        self.aggregate.forget_magnitudes();
    }

    fn widened(&self, context: EvalContext) -> Option<Box<dyn Kernel>> {
        self.aggregate.widened(context, &self.carry)
    }

    fn state_bytes(&self) -> Option<usize> {
        self.carry.can_keep_states().then_some(size_of::<Counted<A::State>>())
    }

    fn keep_by_key(&mut self, context: EvalContext, in_place: Option<TrailingFrame>) {
        let carries = context.frames.starts_unbounded() && self.carry.can_keep_states();
        if let Some(frame) = in_place.or(carries.then_some(TrailingFrame::RUNNING)) {
            self.carry.start(frame, Counted::empty(&self.aggregate.fold(context)));
        }
    }

    fn fold_in_place(&mut self, context: EvalContext, rows: &KeyedRows) -> Result<ArrayRef> {
        let results = fold_in_place(&self.aggregate, &mut self.carry, context, rows);
        let values = self.carry.bounds.values + rows.keys.len() as u64;
        let magnitude_bits = self.aggregate.magnitude_bits();
        self.carry.bounds.raise(CarryBounds { values, magnitude_bits });
        results
    }

    fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        [&mut self.carry as _].into_iter().chain(self.aggregate.key_states()).collect()
    }

    fn reduce(&self, context: EvalContext, partitions: &Ids) -> Option<Result<ArrayRef>> {
        if const { !A::CAN_REDUCE } {
            return None;
        }
        let output = self.aggregate.output(context);
        let wants_counts = self.aggregate.count_policy() != CountPolicy::Never;
        let write = |states: &[A::State], counts: &[u64], writer: &mut Writer| {
            self.aggregate.write(context, states, wants_counts.then_some(counts), writer)
        };
        let column = input(&self.aggregate, context);
        let mask = &context.inputs.mask;
        Some(fold_partitions(&column, mask, partitions, output, &write, context.schedule()))
    }

    fn summarize(&mut self, context: EvalContext, history: Range<usize>) {
        self.tree.grow(context.inputs.mask.len());
        self.summary =
            context.frames.starts_unbounded().then(|| self.history_total(context, history));
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        let summary = self.summary.take();
        if let Some(rows) = self.aggregate.retain_rows(context, history.clone(), summary.as_ref()) {
            return rows;
        }
        let Some(state) = summary else { return Vec::new() };
        let earlier = self.carried_before(context, history.start).map_or(0, |it| it.count);
        let count = earlier + values_in(context, &history);
        let magnitude_bits = self.aggregate.magnitude_bits();
        self.carry.bounds.raise(CarryBounds { values: count, magnitude_bits });
        self.keep_by_key(context, None);
        if let Some(totals) = &mut self.carry.totals {
            totals.set(context.key_for(&history), Counted { state, count });
        }
        Vec::new()
    }

    fn renumber(&mut self, _: &[Range<usize>]) {
        self.tree.clear();
    }

    fn bytes(&self) -> usize {
        self.tree.bytes()
    }
}

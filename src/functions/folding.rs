//! Runs any associative operation over any frames, with FILTER, EXCLUDE and a stream's carry.

use std::ops::Range;

use super::answers::{Answers, Emit};
use super::count::{CountScratch, Counter};
use super::{Evaluator, View};
use crate::frames::{Block, Motion};
use crate::kernels::fold::{Fold, Folded, ForwardFolder, RangeTable, Summaries};
use crate::kernels::pace::{cut, room};
use crate::kernels::simd::vectorized;
use crate::spec::{Options, Result};

/// What a fold remembers from one evaluation to the next.
pub struct Folding<S> {
    summaries: Summaries<S>,
    /// The fold of the first partition's retired rows, if frames start unbounded.
    pub carried: Option<S>,
    pub counter: Counter,
}

/// Whether answers come with their counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    Never,
    /// Only if a frame may have no values.
    ForNulls,
    Always,
}

/// How one task folds its frames.
enum Folder<'a, F: Fold> {
    Forward(ForwardFolder<'a, F>),
    Table(RangeTable<F>),
    /// For a few frames scattered over many rows, as a stream's small batches have them.
    OneByOne(Vec<F::Value>),
}

impl<S: Clone + Send + Sync> Folding<S> {
    pub fn new(options: &Options) -> Self {
        Self {
            summaries: Summaries::new(options.block_rows),
            carried: None,
            counter: Counter::default(),
        }
    }

    pub fn answers<'a, F: Fold<State = S>>(
        &'a mut self,
        column: &'a Folded<F>,
        view: View<'a>,
        rows: Range<usize>,
        counting: Counting,
    ) -> Answers<'a, S> {
        self.summaries.grow(view.inputs.mask.len());
        let (folding, pace) = (&*self, view.pace());
        let may_be_empty = view.inputs.mask.bitmap().is_some() || !view.frames.never_empty();
        let counts =
            counting == Counting::Always || (counting == Counting::ForNulls && may_be_empty);
        // Scattered frames that stay near their rows need no list to show their span.
        let reach = view
            .frames
            .reach()
            .filter(|(back, forth)| back.saturating_add(*forth) <= rows.len().min(4 * pace.block));
        let (listed, tasks) = match (view.frames.motion, reach) {
            (Motion::Scattered, Some(_)) => (None, cut(rows, 8 * pace.block).collect()),
            (Motion::Scattered, None) => {
                let listed = view.frames.list_for_spans(rows.clone(), pace);
                let frames = view.frames.reading(listed.as_ref());
                let tasks = frames.tasks_for_spans(rows, 8 * pace.block);
                (listed, tasks)
            }
            _ => (None, pace.tasks(rows)),
        };
        Answers::new(pace, tasks, move |task, emit| {
            let view = View { frames: view.frames.reading(listed.as_ref()), ..view };
            let folder = folding.folder(column, view, &task, reach);
            folding.run(column, folder, view, (task, counts), emit)
        })
    }

    fn folder<'a, F: Fold<State = S>>(
        &'a self,
        column: &'a Folded<F>,
        view: View,
        task: &Range<usize>,
        reach: Option<(usize, usize)>,
    ) -> Folder<'a, F> {
        if view.frames.motion != Motion::Scattered {
            return Folder::Forward(ForwardFolder::new(column, &self.summaries, view.pace().block));
        }
        let span = match reach {
            Some((back, forth)) => {
                task.start.saturating_sub(back)..view.inputs.mask.len().min(task.end + forth)
            }
            None => view.frames.span(task.clone()),
        };
        if span.len() > 32 * task.len() {
            return Folder::OneByOne(Vec::new());
        }
        Folder::Table(RangeTable::new(column, span))
    }

    fn run<F: Fold<State = S>>(
        &self,
        column: &Folded<F>,
        mut folder: Folder<F>,
        view: View,
        (task, counts): (Range<usize>, bool),
        emit: &mut Emit<S>,
    ) -> Result<()> {
        let fold = column.fold;
        let (mut block, mut count_scratch) = (Block::default(), CountScratch::default());
        let (mut states, mut later_states) = (Vec::new(), Vec::new());
        for rows in view.pace().blocks(task) {
            view.frames.fill_runs(rows.clone(), &mut block);
            let states = room(&mut states, block.frame_count(), || fold.identity());
            self.fold_piece(column, &mut folder, &block, 0, states);
            for piece in 1..block.piece_count() {
                let later = room(&mut later_states, rows.len(), || fold.identity());
                self.fold_piece(column, &mut folder, &block, piece, later);
                let pairs = states.iter_mut().zip(later.iter());
                vectorized!(pairs.for_each(|(state, later)| *state = fold.combine(state, later)));
            }
            if let Some(carried) = &self.carried {
                let continuing = states[..block.frames_of_first(view.continuing(&rows))].iter_mut();
                vectorized!(continuing.for_each(|state| *state = fold.combine(carried, state)));
            }
            emit(
                block.spread(states, &mut later_states),
                counts.then(|| self.counter.count(view, &rows, &block, &mut count_scratch)),
            )?;
        }
        Ok(())
    }

    fn fold_piece<F: Fold<State = S>>(
        &self,
        column: &Folded<F>,
        folder: &mut Folder<F>,
        block: &Block,
        piece: usize,
        out: &mut [S],
    ) {
        match folder {
            Folder::Forward(folder) => {
                block.for_each_run(piece, !block.moves_forward, |places, run| {
                    folder.fold(run, &mut out[places])
                })
            }
            Folder::Table(table) => {
                table.fold(column.fold, &block.pieces[piece].0, &block.pieces[piece].1, out)
            }
            Folder::OneByOne(scratch) => {
                let (starts, ends) = &block.pieces[piece];
                for (state, (&start, &end)) in out.iter_mut().zip(starts.iter().zip(ends)) {
                    *state = self.summaries.total(column, start as usize..end as usize, scratch);
                }
            }
        }
    }

    /// The fold of a partition's history, those rows that were retired before included. Absent if
    /// no frame reaches back to it.
    pub fn history<F: Fold<State = S>>(
        &mut self,
        column: &Folded<F>,
        view: View,
        history: Range<usize>,
    ) -> Option<S> {
        self.summaries.grow(view.inputs.mask.len());
        view.frames.starts_unbounded().then(|| {
            let total = self.summaries.total(column, history.clone(), &mut Vec::new());
            match self.carried.as_ref().filter(|_| history.start == 0) {
                Some(carried) => column.fold.settle(column.fold.combine(carried, &total)),
                None => total,
            }
        })
    }

    /// Retires rows, and carries `state` in their place.
    pub fn carry(
        &mut self,
        state: Option<S>,
        view: View,
        history: Range<usize>,
    ) -> Vec<Range<usize>> {
        self.carried = state;
        self.summaries.clear();
        self.counter.retire(view, history)
    }

    pub fn retire<F: Fold<State = S>>(
        &mut self,
        column: &Folded<F>,
        view: View,
        history: Range<usize>,
    ) -> Vec<Range<usize>> {
        let state = self.history(column, view, history.clone());
        self.carry(state, view, history)
    }

    pub fn bytes(&self) -> usize {
        self.summaries.bytes()
    }
}

//! Evaluates a plan's stages over a table whose rows are in any order.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, new_empty_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::late_materialization::RewrittenWindow;
use super::one_batch::with_first_rows;
use super::running_folds::running_folds;
use super::sorted_columns::SortedColumns;
use crate::arrange::{
    Arranged, Arrangement, Arranger, Calls, Permutation, RunningStates, Table, broadcast,
};
use crate::columns::fit::{Fit, fit_bytes, fits, with_context};
use crate::columns::result_batches::ResultBatches;
use crate::columns::source::ResultColumn;
use crate::columns::take::concat;
use crate::eval::{self, Evaluation};
use crate::frames::{Boundaries, FrameResolver, Frames};
use crate::functions::{self, Shortcut};
use crate::kernels::strategy::Strategy;
use crate::plan::{OrderStage, Stages};
use crate::spec::{CheckedCall, CheckedWindow, Operand, Options, Result};

/// One window's results, and how they were made.
pub struct Evaluated {
    pub column: ResultColumn,
    /// Absent if there are no rows.
    pub arrangement: Option<Arrangement>,
    /// Whether an earlier level of the plan had arranged the rows.
    pub is_order_reused: bool,
    pub strategies: Vec<Strategy>,
}

/// How results will be taken.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// As one array for each batch.
    Whole,
    /// In batches of any size. A column that can't be made batch by batch may take `max_bytes`.
    InBatches { max_bytes: usize },
}

/// One result for each window, in the order of the table's rows.
pub fn evaluate_table(
    stages: &Stages,
    table: &mut Table,
    delivery: Delivery,
    options: &Options,
) -> Result<Fit<Vec<Evaluated>>> {
    let empty = |window: &CheckedWindow| Evaluated {
        column: ResultColumn::Whole(new_empty_array(&window.call.result_type)),
        arrangement: None,
        is_order_reused: false,
        strategies: Vec::new(),
    };
    let results = stages.windows.iter().map(empty).collect();
    if table.rows() == 0 {
        return Ok(Fit::Fits(results));
    }
    // Encoded columns can have far more rows than bytes.
    let widths = stages.windows.iter().map(|it| it.call.result_type.primitive_width().unwrap_or(4));
    let fit = fit_bytes(widths.sum::<usize>() * table.rows(), usize::MAX);
    fits!(with_context(Ok(fit), |error| stages.with_window_name(0, error))?);

    let first_rows = stages.fused.as_ref().filter(|_| table.batch_count() == 1).and_then(|fused| {
        let call = &stages.windows[0].call;
        fused.evaluate(call, &table.chunks(call.args[0].index()?).parts()[0], options)
    });
    if let Some(all) = first_rows.as_ref().filter(|first| first.len() == table.rows()) {
        return Ok(Fit::Fits(vec![Evaluated {
            column: ResultColumn::Whole(all.clone()),
            arrangement: Some(Arrangement::Presorted),
            is_order_reused: false,
            strategies: vec![Strategy::Fused],
        }]));
    }

    let mut evaluator = TableEvaluator { stages, table, delivery, options, results };
    for partition in &stages.partitions {
        let mut orders = partition.orders_with_calls().peekable();
        let Some(first_window) = orders.peek().map(|stage| stage.first_window()) else { continue };
        let arranger = Arranger::new(evaluator.table, &partition.keys, options);
        let arranger = arranger.map_err(|error| stages.with_window_name(first_window, error))?;
        let cache = evaluator.table.cache.clone().zip(partition.cached_ids);
        if let Some(ids) = cache.as_ref().and_then(|(cache, slot)| cache.take_ids(*slot)) {
            arranger.reuse_ids(ids);
        }
        for order in orders {
            let named = |error| stages.with_window_name(order.first_window(), error);
            fits!(with_context(evaluator.run_order_stage(order, &arranger), named)?);
        }
        if let Some(((cache, slot), ids)) = cache.zip(arranger.known_ids()) {
            cache.keep_ids(slot, ids);
        }
    }
    let mut results = evaluator.results;
    if first_rows.is_some() {
        let general = fits!(results[0].column.rows(0..table.rows(), usize::MAX)?);
        results[0].column = ResultColumn::Whole(with_first_rows(first_rows, general)?);
    }
    Ok(Fit::Fits(results))
}

/// The same results as batches that end where the table's do, or sooner. Those that are held at once
/// take `batch_bytes`, and a column that must be made whole takes up to `column_bytes`.
pub fn evaluate_in_batches(
    stages: &Arc<Stages>,
    table: &mut Table,
    column_bytes: usize,
    batch_bytes: usize,
    options: &Options,
) -> Result<Fit<ResultBatches>> {
    let delivery = Delivery::InBatches { max_bytes: column_bytes };
    let results = fits!(evaluate_table(stages, table, delivery, options)?);
    let columns = results.into_iter().map(|result| result.column).collect();
    let batches =
        ResultBatches::new(columns, table.batch_ranges(), batch_bytes, options.schedule());
    let stages = stages.clone();
    Ok(Fit::Fits(batches.with_column_names(Box::new(move |position, error| {
        stages.with_window_name(position, stages.windows[position].call.with_column(error))
    }))))
}

/// The filter under which a plain aggregate is a DISTINCT one. `first` marks the first row with each
/// value and each outcome of the call's own `filter`.
pub fn first_occurrence_filter(first: BooleanBuffer, filter: Option<ArrayRef>) -> Result<ArrayRef> {
    let Some(filter) = filter else { return Ok(Arc::new(BooleanArray::new(first, None))) };
    let filter = arrow_cast::cast(&filter, &DataType::Boolean)?;
    let passes = &first & filter.as_boolean().values();
    Ok(Arc::new(BooleanArray::new(passes, filter.nulls().cloned())))
}

struct TableEvaluator<'a> {
    stages: &'a Stages,
    table: &'a mut Table,
    delivery: Delivery,
    options: &'a Options,
    results: Vec<Evaluated>,
}

impl TableEvaluator<'_> {
    fn run_order_stage(&mut self, stage: &OrderStage, arranger: &Arranger) -> Result<Fit<()>> {
        let rows = arranger.ordered_by(self.table, &stage.keys.order, stage.needs_peers)?;
        let mut frames = Vec::new();
        for frame in &stage.frames {
            let mut framed = Vec::new();
            for &position in &frame.windows {
                let window = self.stages.windows[position].clone();
                let shortcut = functions::shortcut(&window);
                let mut window = RewrittenWindow::new(position, window);
                if shortcut == Some(Shortcut::DistinctFold) {
                    let filtered = self.filter_first_occurrences(&mut window.window.call, arranger);
                    filtered.map_err(|error| window.with_name(error))?;
                }
                let is_fold = shortcut.is_some_and(Shortcut::is_fold);
                if is_fold && rows.choose(Calls::WholePartitionFolds) == Arrangement::InPlace {
                    self.fold_in_place(window, arranger)?;
                } else {
                    framed.push(window);
                }
            }
            frames.extend((!framed.is_empty()).then_some(framed));
        }
        if frames.is_empty() {
            return Ok(Fit::Fits(()));
        }
        let cache = self.table.cache.clone().zip(stage.cached_order);
        // An order that other levels share is made only once.
        if cache.is_none()
            && !arranger.has_one_partition()
            && let Some(calls) =
                running_folds(frames.iter().flatten().map(|it| &it.window), self.options)?
            && let Some(states) = calls.iter().map(|call| call.states).reduce(RunningStates::with)
            && rows.choose(Calls::RunningFolds(states)) == Arrangement::ByKey
        {
            for (window, call) in frames.iter().flatten().zip(calls) {
                let column = call.evaluate(self.table, arranger.ids(), self.options.schedule());
                let result = &mut self.results[window.position];
                result.column =
                    ResultColumn::Whole(column.map_err(|error| window.with_name(error))?);
                result.arrangement = Some(Arrangement::ByKey);
            }
            return Ok(Fit::Fits(()));
        }
        let reused = cache.as_ref().and_then(|(cache, slot)| cache.take_order(*slot));
        for window in frames.iter().flatten() {
            self.results[window.position].is_order_reused = reused.is_some();
        }
        let Arranged { permutation, starts, arrangement } =
            reused.unwrap_or_else(|| rows.arrange());
        let kept = cache
            .filter(|(_, slot)| slot.is_read_later)
            .map(|(cache, slot)| (cache, slot, starts.clone()));
        fits!(self.run_frame_stages(frames, &permutation, starts.into(), arrangement)?);
        if let Some((cache, slot, starts)) = kept {
            cache.keep_order(slot, Arranged { permutation, starts, arrangement });
        }
        Ok(Fit::Fits(()))
    }

    fn filter_first_occurrences(
        &mut self,
        call: &mut CheckedCall,
        arranger: &Arranger,
    ) -> Result<()> {
        let columns: Vec<_> = call.operands().filter(|it| it.index().is_some()).collect();
        let first = arranger.first_occurrences(self.table, &columns)?;
        let mut parts = Vec::new();
        if let Some(filter) = &call.filter {
            self.table.for_each_batch(|read, _| read(filter).map(|part| parts.push(part)))?;
        }
        let filter = call.filter.as_ref().map(|_| concat(&parts)).transpose()?;
        call.filter = Some(self.table.add(first_occurrence_filter(first, filter)?, ""));
        call.distinct = false;
        Ok(())
    }

    /// A hash aggregation: folds each row into its partition's state, and moves no row.
    fn fold_in_place(&mut self, mut window: RewrittenWindow, arranger: &Arranger) -> Result<()> {
        window.defer_values(self.table, self.options)?;
        let fold = || {
            let mut call = functions::for_reduction(&window.window.call, self.options)?;
            self.table.for_each_batch(|read, rows| call.append(read, rows))?;
            let ids = arranger.ids();
            let of_partitions = call.reduce(ids).expect("a fold's kernel can reduce")?;
            broadcast(of_partitions, &ids.of_row, self.options.schedule())
        };
        let column = window.materialized(fold(), self.table.rows())?;
        let result = &mut self.results[window.position];
        result.column = column;
        result.arrangement = Some(Arrangement::InPlace);
        Ok(())
    }

    /// Evaluates windows that have the same keys. Those of one inner list have the same frame.
    fn run_frame_stages(
        &mut self,
        mut frames: Vec<Vec<RewrittenWindow>>,
        permutation: &Permutation,
        boundaries: Boundaries,
        arrangement: Arrangement,
    ) -> Result<Fit<()>> {
        for window in frames.iter_mut().flatten() {
            if self.would_copy_values(&window.window.call, permutation) {
                window.defer_values(self.table, self.options)?;
            }
        }
        let max_bytes = match self.delivery {
            Delivery::Whole => usize::MAX,
            Delivery::InBatches { max_bytes } => max_bytes,
        };
        let rows = self.table.rows();
        let options = self.options;
        let mut columns = SortedColumns::new(self.table, permutation);
        for windows in frames {
            for window in &windows {
                let CheckedWindow { frame, call, .. } = &window.window;
                let moved = columns.prepare(frame.operands().chain(call.operands()), max_bytes);
                fits!(with_context(moved, |error| window.with_name(error))?);
            }
            let resolve = || {
                let mut resolver = FrameResolver::new(&windows[0].window.frame, options)?;
                columns.for_each_batch(|read, _| resolver.append(read, options))?;
                Ok(resolver)
            };
            let resolver = resolve().map_err(|error| windows[0].with_name(error))?;
            let load = |window: &CheckedWindow| -> Result<Evaluation> {
                let mut call = functions::for_window(window, options)?;
                columns.for_each_batch(|read, rows| call.append(read, rows))?;
                Ok(call)
            };
            let calls =
                windows.iter().map(|it| load(&it.window).map_err(|error| it.with_name(error)));
            let mut calls = calls.collect::<Result<Vec<_>>>()?;
            let frames = Frames::new(&boundaries, &resolver);
            let outcomes = eval::evaluate(&mut calls, frames, 0..rows, max_bytes);
            for ((window, outcome), call) in windows.iter().zip(outcomes).zip(calls) {
                let sorted = fits!(with_context(outcome, |error| window.with_name(error))?);
                let result = &mut self.results[window.position];
                result.column = window.materialized(permutation.to_input(sorted), rows)?;
                result.arrangement = Some(arrangement);
                result.strategies = call.strategies().collect();
            }
        }
        Ok(Fit::Fits(()))
    }

    /// Whether the call's values would be copied more than once without late materialization.
    fn would_copy_values(&self, call: &CheckedCall, permutation: &Permutation) -> bool {
        let is_encoded = |arg: &Operand| arg.index().is_some_and(|it| self.table.is_dictionary(it));
        matches!(self.delivery, Delivery::InBatches { .. })
            || permutation.moves_rows()
            || self.table.batch_count() > 1
            || call.args.iter().any(is_encoded)
    }
}

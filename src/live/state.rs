//! Runs a plan's levels and projections on one batch, as a transaction.

use std::panic::{self, AssertUnwindSafe};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::categories::InputCategories;
use super::level::{Event, LiveLevel, Step};
use super::watermark::{TimeKey, Watermark};
use crate::columns::batches::batch_with;
use crate::plan::Plan;
use crate::runtime::interrupt::interruptible;
use crate::spec::{Error, Result};

pub struct State {
    pub plan: Plan,
    pub schema: SchemaRef,
    /// Whether rows come out in the order in which they went in.
    keeps_order: bool,
    pub levels: Vec<LiveLevel>,
    pub categories: InputCategories,
    #[cfg(feature = "expr")]
    category_orders: crate::expr::CategoryOrders,
    /// The error is that of advancing time.
    pub time_key: Result<TimeKey>,
    pub progress: Progress,
    committed: Progress,
}

/// What the caller has promised of later rows.
#[derive(Clone, Default)]
pub struct Progress {
    pub watermark: Option<Watermark>,
    pub is_finished: bool,
}

impl Progress {
    /// An earlier time than the last one promises nothing new.
    pub fn advance(&mut self, watermark: Watermark) {
        if self.watermark.as_ref().is_none_or(|last| last.time < watermark.time) {
            self.watermark = Some(watermark);
        }
    }
}

impl State {
    pub fn new(plan: &Plan, keeps_order: bool) -> Result<Self> {
        // A row that waits holds up all later levels, so it waits as late as it can.
        #[cfg(feature = "expr")]
        let plan = &plan
            .deferring(&|window| crate::functions::keyed::looks_ahead(window, plan.options()))?;
        Self::with_levels_of(plan, keeps_order)
    }

    fn with_levels_of(plan: &Plan, keeps_order: bool) -> Result<Self> {
        let levels = (0..plan.levels.len()).map(|level| LiveLevel::new(plan, level, keeps_order));
        let levels = levels.collect::<Result<Vec<_>>>()?;
        let input = plan.input_schema();
        let held = match levels.iter().any(|level| level.waiting.is_some()) {
            true => (0..input.fields().len()).collect(),
            false => plan.columns_read(),
        };
        Ok(Self {
            schema: plan.output_schema(),
            keeps_order,
            levels,
            categories: InputCategories::new(input, held)?,
            #[cfg(feature = "expr")]
            category_orders: Default::default(),
            time_key: TimeKey::of(plan),
            progress: Progress::default(),
            committed: Progress::default(),
            plan: plan.clone(),
        })
    }

    /// One of the same plan that has had no rows.
    pub fn emptied(&self) -> Result<Self> {
        Self::with_levels_of(&self.plan, self.keeps_order)
    }

    /// Runs `work`, and keeps its changes only if it succeeds and they are to be kept. A panic in a user's
    /// aggregate undoes them too.
    pub fn transaction<R>(
        &mut self,
        keeps: bool,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| interruptible(|| work(self))));
        let is_committed = keeps && matches!(outcome, Ok(Ok(_)));
        self.levels.iter_mut().for_each(|level| level.end_transaction(is_committed));
        self.categories.end_transaction(is_committed);
        if is_committed {
            self.committed = self.progress.clone();
        } else {
            self.progress = self.committed.clone();
            #[cfg(feature = "expr")]
            std::mem::take(&mut self.category_orders);
        }
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Gives the rows that a batch or an event has made final. One result may take up to `max_bytes`.
    pub fn step(
        &mut self,
        batch: &RecordBatch,
        event: Event,
        max_bytes: usize,
    ) -> Result<RecordBatch> {
        self.plan.check_batch(batch)?;
        if self.progress.is_finished && event != Event::End {
            return Err(Error::invalid_data(
                "the rows have been finished, so nothing can follow them",
            ));
        }
        self.progress.is_finished = event == Event::End;
        let mut columns = batch.columns().to_vec();
        self.categories.complete(&mut columns)?;
        let batch = batch_with(self.plan.input_schema(), columns, batch.num_rows())?;
        let watermark = self.time_key.as_ref().ok().zip(self.progress.watermark.as_ref());
        let step = Step { watermark, event, has_callers_rows: true, max_bytes };

        #[cfg(feature = "expr")]
        if let Some(projections) = &self.plan.projections {
            let rows = RowSteps { categories: &self.category_orders, options: self.plan.options() };
            let step = Step { has_callers_rows: projections.filter.is_none(), ..step };
            let mut batch = rows.filter(projections.filter.as_deref(), batch)?;
            for (number, projection) in projections.before.iter().enumerate() {
                let (earlier, later) = self.levels.split_at_mut(number);
                batch = later[0].update(rows.project(projection, batch)?, step, earlier)?;
            }
            if let Some((window, ranks)) = &projections.rank_filter {
                batch = crate::execute::rows_with_rank(&batch, window.column, ranks)?;
            }
            return rows
                .project(&projections.output, rows.filter(projections.qualify.as_deref(), batch)?);
        }
        self.levels[0].update(batch, step, &[])
    }

    /// Whether any window isn't folded in place.
    pub fn keeps_rows(&self) -> bool {
        self.levels.iter().flat_map(|level| &level.stages).any(|stage| !stage.buffers.is_empty())
    }

    pub fn bytes(&mut self) -> usize {
        self.levels.iter_mut().map(LiveLevel::bytes).sum()
    }
}

#[cfg(feature = "expr")]
struct RowSteps<'a> {
    categories: &'a crate::expr::CategoryOrders,
    options: &'a crate::spec::Options,
}

#[cfg(feature = "expr")]
impl RowSteps<'_> {
    fn project(&self, program: &crate::expr::Program, batch: RecordBatch) -> Result<RecordBatch> {
        Ok(program.evaluate(&[batch], self.categories, self.options)?.remove(0))
    }

    fn filter(
        &self,
        condition: Option<&crate::expr::Program>,
        batch: RecordBatch,
    ) -> Result<RecordBatch> {
        match condition {
            Some(condition) => condition.filter(&batch, self.categories, self.options),
            None => Ok(batch),
        }
    }
}

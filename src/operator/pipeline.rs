//! The one function that picks the operators for a query.

use std::ops::RangeInclusive;

use super::adapters::{CategoryRanks, CheckedOrder, MaxBatchRows};
use super::filter::{Limit, QualifyFilter};
use super::grouped::Grouped;
use super::imported::CopyKeptBatches;
use super::input_order::{InputOrder, OrderedLevel};
use super::interface::Operator;
use super::keyed::Keyed;
use super::pruner::Pruner;
use super::queue::BatchQueue;
use super::sorted::Sorted;
use super::top_n_ranks::TopNRanks;
#[cfg(feature = "expr")]
use super::{chain::Chain, join::JoinSettings, projection::RowSteps};
use crate::arrange::ArrangementCache;
use crate::keys::order_check::OrderCheck;
use crate::memory::{Budget, MemoryContext, Share, max_threads};
use crate::plan::{Plan, WindowPosition};
use crate::spec::{CheckedWindow, Result, WindowKeys};

/// All that a stream was asked for.
#[derive(Debug)]
pub struct StreamSettings {
    pub plan: Plan,
    pub levels: Vec<OrderedLevel>,
    pub rows: RowSelection,
    pub limit: Option<u64>,
    pub max_batch_rows: Option<usize>,
    /// Whether the sizes of the input's buffers are hidden.
    pub is_imported: bool,
    /// Present if `plan` is the outer plan of a window join.
    #[cfg(feature = "expr")]
    pub joins: Option<Box<JoinSettings>>,
}

/// Which rows come out.
#[derive(Debug)]
pub enum RowSelection {
    All,
    /// Those in which this window gives one of these ranks.
    Qualify {
        window: WindowPosition,
        ranks: RangeInclusive<u64>,
    },
    /// At least those whose rank in the only window is at most `n`, and without that rank.
    PartialTopN {
        n: usize,
    },
}

impl StreamSettings {
    pub fn new(plan: &Plan, order: &InputOrder) -> Result<Self> {
        Ok(Self {
            plan: plan.clone(),
            levels: order.resolve(plan)?,
            rows: RowSelection::of(plan),
            limit: None,
            max_batch_rows: None,
            is_imported: false,
            #[cfg(feature = "expr")]
            joins: None,
        })
    }

    /// The plan that pushed batches go into.
    pub fn input_plan(&self) -> &Plan {
        #[cfg(feature = "expr")]
        if let Some(joins) = &self.joins {
            return joins.input_plan();
        }
        &self.plan
    }

    /// How many of its levels may hold rows at once.
    pub fn levels_at_once(&self) -> usize {
        let levels = self.levels.iter().filter(|it| !it.level.stages.windows.is_empty()).count();
        // A level that waits for all rows has ended before the one after the next begins.
        if self.levels[0].is_one_group() { levels.min(2) } else { levels }
    }

    /// The memory of its joins, and then that of each level.
    pub fn memory(&self, budget: Option<Budget>) -> Vec<MemoryContext> {
        #[cfg(feature = "expr")]
        let (contexts, at_once) = self.joins.as_ref().map_or((0, 0), |joins| joins.memory_parts());
        #[cfg(not(feature = "expr"))]
        let (contexts, at_once) = (0, 0);
        let at_once = (at_once + self.levels_at_once()).max(1);
        MemoryContext::for_levels(budget, contexts + self.levels.len(), at_once)
    }
}

impl RowSelection {
    #[cfg_attr(not(feature = "expr"), expect(unused_variables))]
    fn of(plan: &Plan) -> Self {
        #[cfg(feature = "expr")]
        if let Some((window, ranks)) =
            plan.projections.as_ref().and_then(|it| it.rank_filter.clone())
        {
            return Self::Qualify { window, ranks };
        }
        Self::All
    }
}

/// `memory` is as [`StreamSettings::memory`] gives it.
pub fn pipeline(settings: &StreamSettings, memory: &[MemoryContext]) -> Result<Box<dyn Operator>> {
    let mut operator = plan_pipeline(settings, &memory[memory.len() - settings.levels.len()..])?;
    #[cfg(feature = "expr")]
    if let Some(joins) = &settings.joins {
        operator = joins.before(operator, memory, settings.is_imported)?;
    }
    if settings.is_imported {
        operator = Box::new(CopyKeptBatches::new(operator, settings.input_plan()));
    }
    Ok(operator)
}

/// `memory` has a context for each level.
fn plan_pipeline(settings: &StreamSettings, memory: &[MemoryContext]) -> Result<Box<dyn Operator>> {
    let last = memory.len() - 1;
    let keep_ranks = |operator| -> Box<dyn Operator> {
        match &settings.rows {
            RowSelection::Qualify { window, ranks } => {
                Box::new(QualifyFilter::new(operator, window.column, ranks.clone()))
            }
            RowSelection::All | RowSelection::PartialTopN { .. } => operator,
        }
    };
    let limit = |operator| -> Box<dyn Operator> {
        match settings.limit {
            Some(rows) => Box::new(Limit::new(operator, rows)),
            None => operator,
        }
    };
    let cut_batches = |operator| -> Box<dyn Operator> {
        match settings.max_batch_rows {
            Some(rows) => Box::new(MaxBatchRows::new(operator, rows, &memory[last])),
            None => operator,
        }
    };
    #[cfg(feature = "expr")]
    if let Some(projections) = &settings.plan.projections {
        let step = RowSteps::new(settings.plan.options());
        let cache = (last > 0).then(ArrangementCache::default);
        let level = |position: usize| -> Result<_> {
            let windows = windows(settings, position, cache.clone(), &memory[position])?;
            Ok(step.project(&projections.before[position], &memory[position]).before(windows))
        };
        let mut operator = level(0)?;
        if let Some(filter) = &projections.filter {
            operator = step.filter(filter, &memory[0]).before(operator);
        }
        for (position, memory) in memory.iter().enumerate().skip(1) {
            operator = Box::new(Chain::new(operator, level(position)?, memory));
        }
        operator = keep_ranks(operator);
        if let Some(qualify) = &projections.qualify {
            operator = step.filter(qualify, &memory[last]).after(operator);
        }
        // Results are computed last, so that a row that is dropped raises no error.
        return Ok(cut_batches(
            step.project(&projections.output, &memory[last]).after(limit(operator)),
        ));
    }
    Ok(cut_batches(limit(keep_ranks(windows(settings, 0, None, &memory[0])?))))
}

/// The operators that add the results of one level's windows.
fn windows(
    settings: &StreamSettings,
    position: usize,
    cache: Option<ArrangementCache>,
    memory: &MemoryContext,
) -> Result<Box<dyn Operator>> {
    let ordered = &settings.levels[position];
    let mut level = ordered.level.clone();
    if let Some(limit) = memory.limit() {
        level.options.max_threads = max_threads(limit, &level.options);
    }
    let checks = order_checks(ordered);
    let upstream = checks.iter().any(OrderCheck::keeps_partitions).then_some(Share::OrderCheck);
    let window_count = level.stages.windows.len();
    // Any other window of this level or of a later one would need the rows that a top-N drops.
    let is_last_window = window_count == 1 && position + 1 == settings.levels.len();

    let mut operator: Box<dyn Operator> = match (&settings.rows, &ordered.grouped_by) {
        _ if window_count == 0 => Box::new(BatchQueue::new(memory)),
        (&RowSelection::PartialTopN { n }, _) => Box::new(Pruner::partial(&level, n, memory)),
        (RowSelection::Qualify { window, ranks }, Some(_))
            if is_last_window
                && window.level == position
                && ordered.is_one_group()
                && *ranks.end() < u64::MAX =>
        {
            let n = usize::try_from(*ranks.end()).unwrap_or(usize::MAX);
            Box::new(TopNRanks::new(&level, n, memory))
        }
        (RowSelection::All | RowSelection::Qualify { .. }, Some(keys))
            if ordered.is_interleaved =>
        {
            Box::new(Keyed::new(&level, keys, memory)?)
        }
        (RowSelection::All | RowSelection::Qualify { .. }, Some(keys)) => {
            let cache = cache.filter(|_| ordered.is_one_group());
            Box::new(Grouped::new(&level, keys, upstream, memory).with_cache(cache))
        }
        (RowSelection::All | RowSelection::Qualify { .. }, None) => {
            Box::new(Sorted::new(&level, upstream, memory)?)
        }
    };
    if !checks.is_empty() {
        operator = Box::new(CheckedOrder::new(operator, checks, &level, memory));
    }
    // A state for each key ranks its categories itself.
    if !level.ranked.columns.is_empty() && !ordered.is_interleaved {
        let has_results = !matches!(settings.rows, RowSelection::PartialTopN { .. });
        operator = Box::new(CategoryRanks::new(operator, &level, has_results)?);
    }
    Ok(operator)
}

fn order_checks(ordered: &OrderedLevel) -> Vec<OrderCheck> {
    let stages = &ordered.level.stages;
    let mut checks = Vec::new();
    match &ordered.grouped_by {
        // It finds a late row itself.
        Some(keys) if ordered.is_interleaved => {
            let groups = WindowKeys { partition: keys.partition.clone(), order: Vec::new() };
            checks.push(OrderCheck::new(groups, false, None));
        }
        Some(keys) => checks.push(OrderCheck::new(keys.clone(), !keys.order.is_empty(), None)),
        None => {
            let mut written = Vec::new();
            for stage in stages.partitions.iter().flat_map(|stage| &stage.orders) {
                written.extend(stage.written_by.map(|position| (position, stage.needs_peers)));
            }
            // Of several windows whose order is broken, the error names the first.
            written.sort_unstable();
            for (position, needs_peers) in written {
                let CheckedWindow { keys, name, .. } = &stages.windows[position];
                checks.push(OrderCheck::new(keys.clone(), needs_peers, Some(name.clone())));
            }
        }
    }
    checks.retain(|check| ordered.is_checked && check.has_keys());
    checks
}

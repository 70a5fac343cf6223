//! The one function that picks the operators for a query.

use std::ops::RangeInclusive;

use super::adapters::{CategoryRanks, CheckedOrder, MaxBatchRows};
use super::filter::{Limit, QualifyFilter};
use super::grouped::Grouped;
use super::input_order::ResolvedOrder;
use super::interface::Operator;
use super::pruner::Pruner;
use super::queue::BatchQueue;
use super::sorted::Sorted;
use super::top_n_ranks::TopNRanks;
use crate::keys::order_check::OrderCheck;
use crate::memory::{MemoryContext, Share, max_threads};
use crate::plan::Plan;
use crate::spec::Result;

/// All that a stream was asked for.
#[derive(Debug)]
pub struct StreamSettings {
    pub plan: Plan,
    pub order: ResolvedOrder,
    pub rows: RowSelection,
    pub limit: Option<u64>,
    pub max_batch_rows: Option<usize>,
}

/// Which rows come out.
#[derive(Debug)]
pub enum RowSelection {
    All,
    /// Those in which the window at this position gives one of these ranks.
    Qualify {
        window: usize,
        ranks: RangeInclusive<u64>,
    },
    /// At least those whose rank in the only window is at most `n`, and without that rank.
    PartialTopN {
        n: usize,
    },
}

pub fn pipeline(settings: &StreamSettings, memory: &MemoryContext) -> Result<Box<dyn Operator>> {
    let mut plan = settings.plan.clone();
    if let Some(limit) = memory.limit() {
        plan.options.max_threads = max_threads(limit, &plan.options);
    }
    let checks = order_checks(&plan, &settings.order);
    let upstream = checks.iter().any(OrderCheck::keeps_partitions).then_some(Share::OrderCheck);
    let window_count = plan.stages.windows.len();

    let mut operator: Box<dyn Operator> = match (&settings.rows, &settings.order.grouped_by) {
        _ if window_count == 0 => Box::new(BatchQueue::new(memory)),
        (&RowSelection::PartialTopN { n }, _) => Box::new(Pruner::partial(&plan, n, memory)),
        // Any other window would need the rows that a top-N drops.
        (RowSelection::Qualify { ranks, .. }, Some(keys))
            if window_count == 1 && keys.partition.is_empty() =>
        {
            let n = usize::try_from(*ranks.end()).unwrap_or(usize::MAX);
            Box::new(TopNRanks::new(&plan, n, memory))
        }
        (RowSelection::All | RowSelection::Qualify { .. }, Some(keys)) => {
            Box::new(Grouped::new(&plan, keys, upstream, memory))
        }
        (RowSelection::All | RowSelection::Qualify { .. }, None) => {
            Box::new(Sorted::new(&plan, upstream, memory)?)
        }
    };
    if !checks.is_empty() {
        operator = Box::new(CheckedOrder::new(operator, checks, &plan, memory));
    }
    if !plan.ranked.columns.is_empty() {
        let has_results = !matches!(settings.rows, RowSelection::PartialTopN { .. });
        operator = Box::new(CategoryRanks::new(operator, &plan, has_results)?);
    }
    if let RowSelection::Qualify { window, ranks } = &settings.rows {
        let column = plan.input_schema().fields().len() + window;
        operator = Box::new(QualifyFilter::new(operator, column, ranks.clone()));
    }
    if let Some(rows) = settings.limit {
        operator = Box::new(Limit::new(operator, rows));
    }
    if let Some(rows) = settings.max_batch_rows {
        operator = Box::new(MaxBatchRows::new(operator, rows, memory));
    }
    Ok(operator)
}

fn order_checks(plan: &Plan, order: &ResolvedOrder) -> Vec<OrderCheck> {
    let mut checks = Vec::new();
    match &order.grouped_by {
        Some(keys) => checks.push(OrderCheck::new(keys.clone(), None)),
        None => {
            let mut written = Vec::new();
            for stage in plan.stages.partitions.iter().flat_map(|stage| &stage.orders) {
                written.extend(stage.written_by);
            }
            // Of several windows whose order is broken, the error names the first.
            written.sort_unstable();
            for window in written.into_iter().map(|position| &plan.stages.windows[position]) {
                checks.push(OrderCheck::new(window.keys.clone(), Some(window.name.clone())));
            }
        }
    }
    checks.retain(|check| order.is_checked && check.has_keys());
    checks
}

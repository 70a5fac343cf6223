//! The windows that are evaluated together in one pass over the spilled rows.

use std::sync::Arc;

use crate::functions::{NeedsPartitionSize, Shortcut, mirrored, shortcut};
use crate::memory::TableEstimate;
use crate::plan::{Level, Stages};
use crate::spec::{CheckedWindow, Operand, WindowKeys};

/// How a partition that doesn't fit in memory is sorted, so that it needn't be held.
#[derive(Clone, PartialEq)]
pub enum PartitionOrder {
    /// By the window's order keys.
    Forward,
    /// Against them, for `cume_dist` and for frames that reach the partition's end.
    Backward,
    /// By these columns, for a DISTINCT aggregate of the whole partition.
    ByValue(Vec<Operand>),
}

impl PartitionOrder {
    pub fn of(window: &CheckedWindow) -> Self {
        if NeedsPartitionSize::of(&window.call) == Some(NeedsPartitionSize::CumeDist)
            || mirrored(window).is_some()
        {
            Self::Backward
        } else if shortcut(window) == Some(Shortcut::DistinctFold) {
            Self::ByValue(
                window.call.operands().filter(|it| it.index().is_some()).cloned().collect(),
            )
        } else {
            Self::Forward
        }
    }
}

/// The windows of one order stage that have the same [`PartitionOrder`].
#[derive(Clone)]
pub struct Pass {
    /// Their positions in the level.
    pub positions: Vec<usize>,
    /// Just these windows, over the plan's columns and with their stage's keys.
    pub stages: Arc<Stages>,
    pub estimate: TableEstimate,
}

impl Pass {
    pub fn all(level: &Level) -> Vec<Self> {
        let windows = &level.stages.windows;
        let mut passes = Vec::new();
        for stage in level.stages.orders() {
            let mut left: Vec<usize> = stage.windows().collect();
            while let Some(&first) = left.first() {
                let order = PartitionOrder::of(&windows[first]);
                let has_order = |window: &mut usize| PartitionOrder::of(&windows[*window]) == order;
                let positions: Vec<_> = left.extract_if(.., has_order).collect();
                let with_keys =
                    |&at: &usize| CheckedWindow { keys: stage.keys.clone(), ..windows[at].clone() };
                let stages = Arc::new(Stages::new(positions.iter().map(with_keys).collect()));
                let estimate = TableEstimate::new(&stages, &level.options);
                passes.push(Self { positions, stages, estimate });
            }
        }
        passes
    }

    pub fn keys(&self) -> &WindowKeys {
        &self.stages.windows[0].keys
    }

    /// The level's positions of the columns that it reads, in ascending order.
    pub fn columns(&self) -> &[usize] {
        self.estimate.columns()
    }
}

//! Decides when a level lets its finished rows go.
//!
//! Rows that wait finish out of order, and a later level must still get each of its own keys' rows in
//! order. That holds by itself if it has the keys of the windows that wait.

use std::collections::BTreeSet;

use crate::functions::keyed::looks_ahead;
use crate::plan::Plan;
use crate::spec::{CheckedWindow, Operand, OrderKey};

#[derive(Clone)]
pub enum Release {
    /// As soon as they are final.
    WhenFinal,
    /// In the order in which they came.
    InArrivalOrder,
    /// Once all earlier rows with the same values in `keys` are final. Those are the rows that are
    /// earlier in `order`, or without one, those of the same batch or an earlier one.
    InOrderWithin { keys: Vec<usize>, order: Option<Vec<OrderKey>> },
}

impl Release {
    pub fn of(plan: &Plan, level: usize) -> Self {
        let width = plan.input_schema().fields().len();
        // Only the input's columns have the same positions in every level.
        let input_column = |key: &Operand| key.index().filter(|&index| index < width);
        let is_input = |key: &Operand| input_column(key).is_some();
        let has_input_order =
            |window: &CheckedWindow| window.keys.order.iter().all(|key| is_input(&key.operand));
        let later = || plan.levels[level + 1..].iter().flat_map(|level| &level.stages.windows);
        let keeps_order_of = |waiting: &CheckedWindow, later: &CheckedWindow| {
            let has_key = |key: &Operand| is_input(key) && later.keys.partition.contains(key);
            waiting.keys.partition.iter().all(has_key)
                && has_input_order(waiting)
                && waiting.keys.order == later.keys.order
        };
        let windows = plan.levels[level].stages.windows.iter();
        let mut waiting = windows.filter(|window| looks_ahead(window, plan.options()));
        if waiting.all(|waiting| later().all(|later| keeps_order_of(waiting, later))) {
            return Self::WhenFinal;
        }
        let keys = later().map(|window| {
            BTreeSet::from_iter(window.keys.partition.iter().filter_map(input_column))
        });
        let keys = keys.reduce(|all, keys| &all & &keys).unwrap_or_default();
        let first = later().next().filter(|first| has_input_order(first));
        let order = first.map(|first| first.keys.order.clone());
        let order = order.filter(|order| later().all(|window| window.keys.order == *order));
        Self::InOrderWithin { keys: keys.into_iter().collect(), order }
    }
}

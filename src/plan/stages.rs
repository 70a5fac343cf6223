//! Groups windows by their partition keys, then by their order keys, then by their frame.

use crate::arrange::{ArrangementCache, CacheSlot};
use crate::functions::{FusedArray, Shortcut, shortcut};
use crate::spec::{CheckedFrame, CheckedWindow, Error, Operand, OrderKey, WindowKeys};

#[derive(Debug)]
pub struct Stages {
    /// Stages refer to these by position.
    pub windows: Vec<CheckedWindow>,
    pub partitions: Vec<PartitionStage>,
    /// The fused kernel of the only window, if that has no keys.
    pub fused: Option<FusedArray>,
}

/// The windows that have one set of partition keys.
#[derive(Debug)]
pub struct PartitionStage {
    pub keys: Vec<Operand>,
    pub orders: Vec<OrderStage>,
    /// Where other levels of the plan may share its partition ids.
    pub cached_ids: Option<CacheSlot>,
}

/// The windows that are evaluated in one order.
#[derive(Debug)]
pub struct OrderStage {
    pub keys: WindowKeys,
    /// The first window that was written with these keys. Sorted input must be in its order even if
    /// its result doesn't depend on that, and it is evaluated in the stage without order keys.
    pub written_by: Option<usize>,
    pub needs_peers: bool,
    pub frames: Vec<FrameStage>,
    /// Where other levels of the plan may share its permutation and its boundaries.
    pub cached_order: Option<CacheSlot>,
}

/// The calls that have one frame.
#[derive(Clone, Debug)]
pub struct FrameStage {
    pub frame: CheckedFrame,
    pub windows: Vec<usize>,
}

impl Stages {
    pub fn new(windows: Vec<CheckedWindow>) -> Self {
        let mut partitions = Vec::<PartitionStage>::new();
        for (position, window) in windows.iter().enumerate() {
            let keys = &window.keys.partition;
            let new_stage =
                || PartitionStage { keys: keys.clone(), orders: Vec::new(), cached_ids: None };
            let partition = find_or_add(&mut partitions, |stage| stage.keys == *keys, new_stage);
            partition.order_stage(&window.keys.order).written_by.get_or_insert(position);
            partition.order_stage(needed_order(window)).add(position, window);
        }
        Self { windows, partitions, fused: None }
    }

    /// The order stages that have calls to evaluate.
    pub fn orders(&self) -> impl Iterator<Item = &OrderStage> {
        self.partitions.iter().flat_map(PartitionStage::orders_with_calls)
    }

    /// An upper bound on what the cache holds for each row, while and after these stages run.
    pub fn cached_bytes_per_row(&self, cache: &ArrangementCache) -> usize {
        let is_kept = |slot: Option<CacheSlot>| slot.is_some_and(|slot| slot.is_read_later);
        let ids = self.partitions.iter().filter(|stage| is_kept(stage.cached_ids)).count();
        cache.bytes_per_row(ids, self.orders().filter(|stage| is_kept(stage.cached_order)).count())
    }

    /// Names a window in an error, unless the error names one already.
    pub fn with_window_name(&self, window: usize, error: Error) -> Error {
        match self.windows.get(window) {
            Some(window) => error.in_window(&window.name),
            None => error,
        }
    }
}

impl PartitionStage {
    pub fn orders_with_calls(&self) -> impl Iterator<Item = &OrderStage> {
        self.orders.iter().filter(|stage| !stage.frames.is_empty())
    }

    fn order_stage(&mut self, order: &[OrderKey]) -> &mut OrderStage {
        let new_stage = || OrderStage {
            keys: WindowKeys { partition: self.keys.clone(), order: order.to_vec() },
            written_by: None,
            needs_peers: false,
            frames: Vec::new(),
            cached_order: None,
        };
        find_or_add(&mut self.orders, |stage| stage.keys.order == order, new_stage)
    }
}

impl OrderStage {
    /// The positions of its windows.
    pub fn windows(&self) -> impl Iterator<Item = usize> {
        self.frames.iter().flat_map(|stage| stage.windows.iter().copied())
    }

    /// The window to name in an error that concerns all of them. The stage must have a call.
    pub fn first_window(&self) -> usize {
        self.frames[0].windows[0]
    }

    fn add(&mut self, position: usize, window: &CheckedWindow) {
        self.needs_peers |= window.uses_peers();
        let new_stage = || FrameStage { frame: window.frame.clone(), windows: Vec::new() };
        let stage = find_or_add(&mut self.frames, |stage| stage.frame == window.frame, new_stage);
        stage.windows.push(position);
    }
}

/// Most aggregates of a whole partition are the same in any order, and so need no sort.
fn needed_order(window: &CheckedWindow) -> &[OrderKey] {
    match shortcut(window) {
        Some(Shortcut::Fold | Shortcut::DistinctFold | Shortcut::Selection) => &[],
        Some(Shortcut::OrderedFold) | None => &window.keys.order,
    }
}

pub fn find_or_add<T>(
    items: &mut Vec<T>,
    is_wanted: impl Fn(&T) -> bool,
    new_item: impl FnOnce() -> T,
) -> &mut T {
    let position = items.iter().position(is_wanted).unwrap_or_else(|| {
        items.push(new_item());
        items.len() - 1
    });
    &mut items[position]
}

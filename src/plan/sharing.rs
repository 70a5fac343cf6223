//! Finds the stages of different levels that have the same keys, and so can share their arrangement.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use super::level::Level;
use crate::arrange::CacheSlot;
use crate::expr::NodeId;
use crate::spec::{Operand, RankedColumns};

/// A key in terms that hold in all levels.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SharedKey {
    node: NodeId,
    /// Whether it is read as the ranks of its ordered categories.
    is_ranked: bool,
    descending: bool,
    nulls_first: bool,
}

/// Gives each stage a slot of the cache. `columns` has the nodes of each level's input.
pub fn share_arrangements(levels: &mut [Level], columns: &[Vec<NodeId>]) {
    let mut id_slots = HashMap::new();
    let mut order_slots = HashMap::new();
    let mut needs_peers = HashMap::new();
    // From the last level on, so that a stage knows whether a later one wants what it makes.
    for (level, columns) in levels.iter_mut().zip(columns).rev() {
        let key = |operand: &Operand| shared_key(operand, &level.ranked, columns);
        let stages = Arc::get_mut(&mut level.stages).expect("the level has just been made");
        for partition in &mut stages.partitions {
            let partition_keys = Vec::from_iter(partition.keys.iter().map(key));
            partition.cached_ids = Some(slot_for(&mut id_slots, partition_keys.clone()));
            for stage in partition.orders.iter_mut().filter(|stage| !stage.frames.is_empty()) {
                let order_keys = Vec::from_iter(stage.keys.order.iter().map(|it| SharedKey {
                    descending: it.descending,
                    nulls_first: it.nulls_first,
                    ..key(&it.operand)
                }));
                let slot = slot_for(&mut order_slots, [partition_keys.clone(), order_keys]);
                let any_needs_peers = needs_peers.entry(slot.position).or_insert(false);
                *any_needs_peers |= stage.needs_peers;
                stage.needs_peers = *any_needs_peers;
                stage.cached_order = Some(slot);
            }
        }
    }
}

fn shared_key(operand: &Operand, ranked: &RankedColumns, columns: &[NodeId]) -> SharedKey {
    let index = ranked.input_index(operand).expect("a key is a column");
    SharedKey {
        node: columns[index],
        is_ranked: operand.index() != Some(index),
        descending: false,
        nulls_first: false,
    }
}

fn slot_for<K: Hash + Eq>(later_slots: &mut HashMap<K, usize>, keys: K) -> CacheSlot {
    let count = later_slots.len();
    let position = *later_slots.entry(keys).or_insert(count);
    CacheSlot { position, is_read_later: position < count }
}

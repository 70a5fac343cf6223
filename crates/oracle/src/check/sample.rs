//! Picks the rows that the oracle sees, where it can't see them all.

use std::collections::BTreeSet;

use fastrand::Rng;
use windrow::{Options, testing};

/// Up to this many rows are all seen.
const FEW_ROWS: usize = 48;
/// The oracle reads every row of a frame, so a sample ends once its frames hold this many.
const MAX_FRAME_ROWS: usize = 60_000;
/// The rows on both sides of a task's edge are seen, however wide their frames are.
const MIN_SAMPLED: usize = 2;

/// Some of the places below `len`: those on both sides of the edges of tasks, blocks and
/// partitions, the first and the last, and others by chance.
pub(super) fn places(
    len: usize,
    options: &Options,
    partition_start: impl Fn(usize) -> usize,
    frame_rows: impl Fn(usize) -> usize,
    rng: &mut Rng,
) -> BTreeSet<usize> {
    if len <= FEW_ROWS {
        return (0..len).collect();
    }
    let mut multiples_of = |rows: usize, count| {
        let mut edges = rng.choose_multiple((rows..len).step_by(rows), count);
        rng.shuffle(&mut edges);
        edges
    };
    let mut edges = multiples_of(testing::task_rows(options), 8);
    edges.extend(multiples_of(testing::block_rows(options), 4));
    edges.extend([len, 0, partition_start(len - 1)]);
    edges.extend((0..4).map(|_| partition_start(rng.usize(..len))));

    let beside_edges = edges.into_iter().flat_map(|edge| [edge.saturating_sub(1), edge]);
    let mut candidates: Vec<usize> = beside_edges.filter(|&place| place < len).collect();
    candidates.extend((0..FEW_ROWS / 2).map(|_| rng.usize(..len)));
    rng.shuffle(&mut candidates[MIN_SAMPLED..]);

    let mut sample = BTreeSet::new();
    let mut rows_read = 0;
    for place in candidates {
        let rows = frame_rows(place);
        let is_affordable = rows_read + rows <= MAX_FRAME_ROWS;
        if (is_affordable || sample.len() < MIN_SAMPLED) && sample.insert(place) {
            rows_read += rows;
        }
    }
    sample
}

//! Partitions a batch by ranges of key ids, so that threads can fold it without sharing a state.

use crate::kernels::keyed::Shard;
use crate::runtime::schedule::Schedule;

/// The keys of so many rows tell where to cut.
const SAMPLED_ROWS: usize = 1024;

/// Up to `count` shards with about as many rows each, and the row that belongs in each place of them.
pub fn shards(
    ids: &[u32],
    key_count: usize,
    count: usize,
    schedule: Schedule,
) -> (Vec<Shard>, Vec<u32>) {
    let mut sample = Vec::from_iter(ids.iter().step_by(ids.len().div_ceil(SAMPLED_ROWS)).copied());
    sample.sort_unstable();
    let cuts = (1..count).map(|shard| sample[shard * sample.len() / count]);
    let mut edges = Vec::from_iter([0].into_iter().chain(cuts).chain([key_count as u32]));
    edges.dedup();

    let ranges = Vec::from_iter(edges.windows(2).map(|edges| edges[0]..edges[1]));
    let rows = schedule.map(ranges.iter().collect(), |keys| {
        let mut own = Vec::new();
        let mut found = vec![0; schedule.block];
        for block in schedule.blocks(0..ids.len()) {
            // Every row is written, and only one of this shard's is kept, so no branch is mispredicted.
            let mut len = 0;
            for row in block {
                found[len] = row as u32;
                len += usize::from(keys.contains(&ids[row]));
            }
            own.extend_from_slice(&found[..len]);
        }
        own
    });
    let mut end = 0;
    let shard = |(keys, own): (std::ops::Range<u32>, &Vec<u32>)| {
        end += own.len();
        Shard { keys: keys.start as usize..keys.end as usize, rows: end - own.len()..end }
    };
    (ranges.into_iter().zip(&rows).map(shard).collect(), rows.concat())
}

//! A batch's rows by key, at a cost that doesn't depend on how many keys there are.

use std::ops::Range;

const UNSEEN: u32 = u32::MAX;

/// The keys that a batch has, in order of first appearance, which doesn't depend on their ids.
pub struct KeyGroups {
    pub keys: Vec<u32>,
    /// The rows of the first key in their order, then those of the second, and so on.
    pub rows: Vec<u32>,
    /// Where each key's rows end.
    ends: Vec<u32>,
}

/// For each key, its place among a batch's keys. Between batches all are [`UNSEEN`].
#[derive(Default)]
pub struct GroupScratch(Vec<u32>);

impl KeyGroups {
    /// A counting sort.
    pub fn new(ids: &[u32], key_count: usize, scratch: &mut GroupScratch) -> Self {
        let places = &mut scratch.0;
        places.resize(key_count, UNSEEN);
        let mut keys = Vec::new();
        let mut ends = Vec::new();
        for &id in ids {
            let place = &mut places[id as usize];
            if *place == UNSEEN {
                *place = keys.len() as u32;
                keys.push(id);
                ends.push(0);
            }
            ends[*place as usize] += 1;
        }
        // Each end starts as its key's start, and moves up as the key's rows are placed.
        let mut start = 0;
        for end in &mut ends {
            start += std::mem::replace(end, start);
        }
        let mut rows = vec![0; ids.len()];
        for (&id, row) in ids.iter().zip(0..) {
            let end = &mut ends[places[id as usize] as usize];
            rows[*end as usize] = row;
            *end += 1;
        }
        keys.iter().for_each(|&id| places[id as usize] = UNSEEN);
        Self { keys, rows, ends }
    }

    /// Each key, and where its rows are in `rows`.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let ranges = starts.zip(&self.ends).map(|(start, &end)| start as usize..end as usize);
        self.keys.iter().copied().zip(ranges)
    }
}

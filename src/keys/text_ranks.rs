//! Ranks byte strings by sorting their prefixes, most significant first.

use std::ops::Range;

use super::comparable::byte_prefix;
use super::ids::Ids;
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::sort::radix::{self, Keyed};
use crate::runtime::arch::prefetch;
use crate::runtime::buffers::{self, SharedSlots};
use crate::runtime::schedule::Schedule;

/// Runs of up to this many strings use a comparison sort instead of a radix sort.
const MAX_COMPARED: usize = 8;

/// Each string's rank among the distinct ones.
pub fn text_ranks(strings: &[&[u8]], schedule: Schedule) -> Ids {
    let mut items = buffers::zeroed::<Keyed>(strings.len(), schedule);
    items.iter_mut().zip(0..).for_each(|(item, row)| item.row = row);
    let mut starts = Bits::default();
    sort(&mut items, strings, 0, &mut starts, schedule);
    let starts = Bitmap::new(starts);
    let mut ranks = buffers::zeroed::<u32>(strings.len(), schedule);
    let slots = SharedSlots::new(&mut ranks);
    schedule.map(schedule.tasks(0..items.len()), |places| {
        places.for_each(|place| {
            slots.store(items[place].row as usize, starts.rank(place + 1) as u32 - 1)
        })
    });
    Ids { of_row: ranks.into(), count: starts.ones() }
}

/// Sorts strings that share their first `depth` bytes, and appends to `starts` whether each differs
/// from the previous one. A large input is radix sorted by prefix in parallel, and then the runs of
/// equal prefixes are divided among the threads.
fn sort(
    items: &mut [Keyed],
    strings: &[&[u8]],
    depth: usize,
    starts: &mut Bits,
    schedule: Schedule,
) {
    if items.len() <= schedule.task_rows() {
        return sort_serially(items, strings, depth, starts, schedule);
    }
    let depth = sort_by_prefix(items, strings, depth, &mut Vec::new(), schedule);
    let total = items.len();
    let mut parts = Vec::new();
    let mut rest = items;
    while !rest.is_empty() {
        let least = rest.len().min(schedule.task_rows());
        let last = rest[least - 1].key;
        let end = least + rest[least..].partition_point(|item| { item.key } == last);
        let part;
        (part, rest) = rest.split_at_mut(end);
        parts.push(part);
    }
    let parts = schedule.map(parts, |part| {
        let mut starts = Bits::default();
        for tied in part.chunk_by_mut(|a, b| { a.key } == { b.key }) {
            match tied.len() {
                _ if has_ended(tied[0]) || tied.len() == 1 => push_run(tied.len(), &mut starts),
                // Recurse only on runs of at most half the input, which bounds the stack depth.
                len if 2 * len <= total => sort(tied, strings, depth, &mut starts, schedule),
                _ => sort_serially(tied, strings, depth, &mut starts, schedule),
            }
        }
        starts
    });
    parts.iter().for_each(|part| starts.extend_from(part, 0..part.len()));
}

/// Like `sort`, on one thread. Uses an explicit stack, since common prefixes can be megabytes long.
fn sort_serially(
    items: &mut [Keyed],
    strings: &[&[u8]],
    depth: usize,
    starts: &mut Bits,
    schedule: Schedule,
) {
    let mut scratch = Vec::new();
    // Runs still to process, each with its known common prefix length, or `None` if it is all
    // equal.
    let mut pending: Vec<(Range<usize>, Option<usize>)> = vec![(0..items.len(), Some(depth))];
    while let Some((run, depth)) = pending.pop() {
        let tied = &mut items[run.clone()];
        let Some(depth) = depth else {
            push_run(tied.len(), starts);
            continue;
        };
        if tied.len() <= MAX_COMPARED {
            let rest = |item: &Keyed| &strings[item.row as usize][depth..];
            tied.sort_unstable_by_key(rest);
            tied.chunk_by(|a, b| rest(a) == rest(b))
                .for_each(|equal| push_run(equal.len(), starts));
            continue;
        }
        let depth = sort_by_prefix(tied, strings, depth, &mut scratch, schedule);
        let mut end = run.end;
        for tied in tied.chunk_by(|a, b| { a.key } == { b.key }).rev() {
            let may_differ = tied.len() > 1 && !has_ended(tied[0]);
            pending.push((end - tied.len()..end, may_differ.then_some(depth)));
            end -= tied.len();
        }
    }
}

fn push_run(len: usize, starts: &mut Bits) {
    starts.push_word(1, len.min(64));
    if len > 64 {
        starts.extend_with(false, len - 64);
    }
}

/// A sort prefix holds this many bytes of the string, then one byte for the remaining length,
/// capped at `PREFIX_BYTES + 1`.
const PREFIX_BYTES: usize = 7;

fn has_ended(item: Keyed) -> bool {
    usize::from(item.key as u8) <= PREFIX_BYTES
}

/// Skips the common prefix, radix sorts by the next `PREFIX_BYTES` bytes, and returns the depth
/// after them.
fn sort_by_prefix(
    items: &mut [Keyed],
    strings: &[&[u8]],
    depth: usize,
    scratch: &mut Vec<Keyed>,
    schedule: Schedule,
) -> usize {
    let rest = |item: &Keyed, depth: usize| &strings[item.row as usize][depth..];
    let first = rest(&items[0], depth);
    let shared = schedule.map(items.chunks(schedule.task_rows()).collect(), |items| {
        let mut shared = first;
        for item in items {
            let rest = rest(item, depth);
            if !rest.starts_with(shared) {
                shared = &shared[..shared.iter().zip(rest).take_while(|(a, b)| a == b).count()];
            }
            if shared.is_empty() {
                break;
            }
        }
        shared.len()
    });
    let depth = depth + shared.into_iter().min().unwrap_or(0);
    schedule.map(items.chunks_mut(schedule.task_rows()).collect(), |items| {
        for index in 0..items.len() {
            if let Some(later) = items.get(index + 16) {
                prefetch(strings[later.row as usize].as_ptr(), depth);
            }
            let rest = rest(&items[index], depth);
            items[index].key = byte_prefix(rest) & !0xff | rest.len().min(PREFIX_BYTES + 1) as u64;
        }
    });
    radix::sort(items, scratch, schedule);
    depth + PREFIX_BYTES
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn ranks_match_a_comparison_sort() {
        let mut rng = StdRng::seed_from_u64(1);
        for case in 0..40 {
            // Zero bytes and long common prefixes make strings that differ only late, or in length.
            let string = |_| {
                let mut bytes = vec![0; case % 5 * 6 + rng.random_range(0..=case)];
                for _ in 0..case % 3 {
                    if let Some(byte) = bytes.get_mut(rng.random_range(0..50)) {
                        *byte = [1, 255][rng.random_range(0..2)];
                    }
                }
                bytes
            };
            let owned: Vec<Vec<u8>> = (0..case * 20).map(string).collect();
            let strings: Vec<&[u8]> = owned.iter().map(Vec::as_slice).collect();
            let mut distinct = strings.clone();
            distinct.sort_unstable();
            distinct.dedup();
            let ranks = text_ranks(&strings, Schedule::with_block([4, 1024][case % 2]));
            assert_eq!(ranks.count, distinct.len());
            assert!(ranks.of_row.iter().map(|&rank| distinct[rank as usize]).eq(strings));
        }
    }
}

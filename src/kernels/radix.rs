//! A stable radix sort of rows by a 64-bit key, most significant digits first.

use super::pace::{Pace, room};

/// Packed, since sorting is bound by the bytes that it moves.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub struct Keyed {
    pub key: u64,
    pub row: u32,
}

/// Buckets up to this size are left to one insertion sort over all of them.
const SMALL: usize = 24;

/// Each pass spreads the keys' actual range over about as many buckets as there are keys, so
/// evenly spread keys take one pass, and skewed ones at most one for every five bits.
pub fn sort(items: &mut [Keyed], scratch: &mut Vec<Keyed>, pace: Pace) {
    if items.len() <= SMALL {
        return insertion_sort(items);
    }
    let (least, most) = items
        .iter()
        .fold((u64::MAX, 0), |(least, most), item| (least.min(item.key), most.max(item.key)));
    if least == most {
        return;
    }
    // More buckets than this thrash the cache, unless all items fit in it.
    let digit_bits = if items.len() > 1 << 15 { 11 } else { items.len().ilog2() + 1 };
    let shift = ((most - least).ilog2() + 1).saturating_sub(digit_bits);
    let bucket = |item: &Keyed| ((item.key - least) >> shift) as usize;

    let mut ends = vec![0_u32; ((most - least) >> shift) as usize + 1];
    let copy = room(scratch, items.len(), Keyed::default);
    copy.copy_from_slice(items);
    copy.iter().for_each(|item| ends[bucket(item)] += 1);
    let largest = ends.iter().copied().max().unwrap_or(0) as usize;
    let mut total = 0;
    for end in &mut ends {
        total += std::mem::replace(end, total);
    }
    for item in copy {
        let end = &mut ends[bucket(item)];
        items[*end as usize] = *item;
        *end += 1;
    }
    if shift == 0 {
        return;
    }
    if largest > SMALL {
        sort_large_buckets(items, &ends, scratch, pace);
    }
    insertion_sort(items);
}

fn sort_large_buckets(mut items: &mut [Keyed], ends: &[u32], scratch: &mut Vec<Keyed>, pace: Pace) {
    let is_worth_threads = items.len() > 4 * pace.task_rows();
    let (mut start, mut large) = (0, Vec::new());
    for &end in ends {
        let bucket;
        (bucket, items) = items.split_at_mut((end - start) as usize);
        large.extend((bucket.len() > SMALL).then_some(bucket));
        start = end;
    }
    if is_worth_threads {
        pace.map(large, |bucket| sort(bucket, &mut Vec::new(), pace));
    } else {
        large.into_iter().for_each(|bucket| sort(bucket, scratch, pace));
    }
}

fn insertion_sort(items: &mut [Keyed]) {
    for next in 1..items.len() {
        let item = items[next];
        if items[next - 1].key > item.key {
            let mut hole = next;
            while hole > 0 && items[hole - 1].key > item.key {
                items[hole] = items[hole - 1];
                hole -= 1;
            }
            items[hole] = item;
        }
    }
}

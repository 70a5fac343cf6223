//! Finds where targets fall among sorted keys.

use std::ops::Range;

use wide::i64x4;

use super::pace::room;
use super::read_ahead;

/// Targets that are placed at once.
const LANES: usize = 8;
const NARROW_LANES: usize = 16;
/// Keys that they are compared with at once.
const STRIDE: usize = 12;

/// For each of the rising `targets`, writes `base` plus the number of `keys` below it.
///
/// A two-pointer merge mispredicts a branch at every other step. This one compares eight targets
/// with the next twelve keys and adds up the outcomes, and looks further only if the last target
/// is past them all. No key before `from` may reach the first target. O(targets + keys).
#[inline(always)]
pub fn count_below(
    (keys, mut from): (&[i64], usize),
    targets: &[i64],
    base: usize,
    scratch: &mut Vec<i32>,
    out: &mut [u32],
) {
    if let (&[least, .., most], NARROW_LANES..) = (targets, targets.len())
        && most.abs_diff(least) < i32::MAX as u64
        && let from = gallop(keys, from, |key| *key < least)
        && let passed = &keys[from..]
        && let passed = &passed[..gallop(passed, targets.len(), |key| *key < most)]
        && passed.len() <= 4 * targets.len()
    {
        return count_narrow_below(passed, targets, base + from, scratch, out);
    }
    let (groups, rest) = targets.as_chunks::<LANES>();
    let (slots, rest_slots) = out.as_chunks_mut::<LANES>();
    for (targets, slots) in groups.iter().zip(slots) {
        let counts = place(keys, from, targets);
        *slots = counts.map(|count| (base as i64 + count) as u32);
        from = counts[LANES - 1] as usize;
    }
    if let Some(&last) = rest.last() {
        let padded = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(last));
        for (slot, count) in rest_slots.iter_mut().zip(place(keys, from, &padded)) {
            *slot = (base as i64 + count) as u32;
        }
    }
}

/// The same for keys that lie among targets that span less than 2^31, with twice the lanes.
#[inline(always)]
fn count_narrow_below(
    keys: &[i64],
    targets: &[i64],
    base: usize,
    scratch: &mut Vec<i32>,
    out: &mut [u32],
) {
    // The compiler must not see this number, or it vectorizes across the keys, at half the speed.
    let stride = std::hint::black_box(NARROW_LANES * 3 / 2);
    let narrow = |value: &i64| value.wrapping_sub(targets[0]) as i32;
    let padded = targets.len().next_multiple_of(NARROW_LANES);
    let scratch = room(scratch, 2 * padded + keys.len() + stride, || 0);
    let (narrow_targets, rest) = scratch.split_at_mut(padded);
    let (all_counts, narrow_keys) = rest.split_at_mut(padded);
    for (values, slots) in [(targets, &mut *narrow_targets), (keys, &mut *narrow_keys)] {
        slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = narrow(value));
        slots[values.len()..].fill(i32::MAX);
    }
    let (mut from, groups) = (0, narrow_targets.as_chunks::<NARROW_LANES>().0);
    for (&targets, slots) in groups.iter().zip(all_counts.as_chunks_mut().0) {
        read_ahead::fetch(NARROW_LANES);
        let (mut counts, surely) = ([from as i32; NARROW_LANES], from + stride);
        for four in narrow_keys[from..].as_chunks::<4>().0 {
            for &key in four {
                for lane in 0..NARROW_LANES {
                    counts[lane] += i32::from(key < targets[lane]);
                }
            }
            from += 4;
            if from >= surely && four[3] >= targets[NARROW_LANES - 1] {
                break;
            }
        }
        *slots = counts;
        from = counts[NARROW_LANES - 1] as usize;
    }
    out.iter_mut().zip(all_counts).for_each(|(slot, count)| *slot = base as u32 + *count as u32);
}

#[inline(always)]
fn place(keys: &[i64], mut from: usize, targets: &[i64; LANES]) -> [i64; LANES] {
    let halves: [i64x4; 2] = wide::bytemuck::cast(*targets);
    let mut counts = [i64x4::splat(from as i64); 2];
    // A comparison gives -1 where it holds.
    let mut compare =
        |key: i64| (0..2).for_each(|half| counts[half] -= halves[half].simd_gt(i64x4::splat(key)));
    while let Some(stride) = keys[from..].first_chunk::<STRIDE>() {
        for &key in stride {
            compare(key);
        }
        if stride[STRIDE - 1] >= targets[LANES - 1] {
            return wide::bytemuck::cast(counts);
        }
        from += STRIDE;
    }
    for &key in &keys[from..] {
        compare(key);
    }
    wide::bytemuck::cast(counts)
}

/// The number of sorted `keys` that are `below`, in O(log distance) steps from a guess.
#[inline(always)]
pub fn gallop<K>(keys: &[K], guess: usize, below: impl Fn(&K) -> bool) -> usize {
    let (mut low, mut high, mut step) = (guess.min(keys.len()), guess.min(keys.len()), 1);
    while high < keys.len() && below(&keys[high]) {
        (low, high, step) = (high + 1, keys.len().min(high + step), 2 * step);
    }
    if step == 1 {
        while low > 0 && !below(&keys[low - 1]) {
            (high, low, step) = (low - 1, low.saturating_sub(step), 2 * step);
        }
    }
    low + keys[low..high].partition_point(below)
}

/// The first of `rows` that passes a test which, once passed, all later rows pass too.
pub fn first_where(mut rows: Range<usize>, passes: impl Fn(usize) -> bool) -> usize {
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        if passes(middle) { rows.end = middle } else { rows.start = middle + 1 }
    }
    rows.start
}

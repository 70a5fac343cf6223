//! Finds where targets fall among sorted keys.
//!
//! A caller can promise an order that its keys don't have. The answers then mean nothing, but
//! every search here still ends and gives a position within its keys.

use std::hint::select_unpredictable;
use std::ops::Range;

use wide::i64x4;

use crate::runtime::read_ahead;
use crate::runtime::schedule::scratch_slice;

/// The number of 64-bit targets that are searched for at once.
const LANES: usize = 8;
/// The same for targets that are narrowed to 32 bits.
const NARROW_LANES: usize = 16;
/// The number of keys that 64-bit targets are compared with between two branches.
const STRIDE: usize = 12;

/// For each of the ascending `targets`, writes `base` plus the number of `keys` below it. All keys
/// before `from` must be below the first target. O(targets + keys passed).
///
/// In scalar form this is a two-pointer merge:
///
/// ```text
/// for target in targets { while keys[from] < target { from += 1 }  write(base + from) }
/// ```
///
/// That mispredicts a branch at every other step. This version compares eight targets with each of
/// the next twelve keys and sums the outcomes, and reads more keys only if all twelve are below the
/// last target.
#[inline(always)]
pub fn count_below(
    keys: &[i64],
    mut from: usize,
    targets: &[i64],
    base: usize,
    scratch: &mut Vec<i32>,
    out: &mut [u32],
) {
    debug_assert!(from <= keys.len() && out.len() == targets.len());
    // Narrowing copies the keys, so it pays only if there are few of them for each target.
    if targets.len() >= NARROW_LANES
        && let &[least, .., most] = targets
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
        let counts = count_group(keys, from, targets);
        *slots = counts.map(|count| (base as i64 + count) as u32);
        from = counts[LANES - 1] as usize;
    }
    if let Some(&last) = rest.last() {
        let padded = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(last));
        for (slot, count) in rest_slots.iter_mut().zip(count_group(keys, from, &padded)) {
            *slot = (base as i64 + count) as u32;
        }
    }
    debug_assert!(out.iter().all(|&slot| (base..=base + keys.len()).contains(&(slot as usize))));
}

/// [`count_below`] for targets that span less than 2^31, and keys that lie within that span.
///
/// It subtracts the first target from all values. They then fit 32 bits, which doubles the lanes.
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
    let scratch = scratch_slice(scratch, 2 * padded + keys.len() + stride, 0);
    let (narrow_targets, rest) = scratch.split_at_mut(padded);
    let (all_counts, narrow_keys) = rest.split_at_mut(padded);
    // No target exceeds the padding, so it is never counted, and it ends the search.
    for (values, slots) in [(targets, &mut *narrow_targets), (keys, &mut *narrow_keys)] {
        slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = narrow(value));
        slots[values.len()..].fill(i32::MAX);
    }
    let mut from = 0;
    let groups = narrow_targets.as_chunks::<NARROW_LANES>().0;
    for (&targets, slots) in groups.iter().zip(all_counts.as_chunks_mut().0) {
        read_ahead::fetch(NARROW_LANES);
        let mut counts = [from as i32; NARROW_LANES];
        // Reading at least `stride` keys makes the exit from the loop predictable.
        let earliest_exit = from + stride;
        for four in narrow_keys[from..].as_chunks::<4>().0 {
            for &key in four {
                for lane in 0..NARROW_LANES {
                    counts[lane] += i32::from(key < targets[lane]);
                }
            }
            from += 4;
            if from >= earliest_exit && four[3] >= targets[NARROW_LANES - 1] {
                break;
            }
        }
        *slots = counts;
        from = counts[NARROW_LANES - 1] as usize;
        debug_assert!(from <= keys.len());
    }
    out.iter_mut().zip(all_counts).for_each(|(slot, count)| *slot = base as u32 + *count as u32);
}

/// The number of keys below each of eight targets, given that the first `from` keys are.
#[inline(always)]
fn count_group(keys: &[i64], mut from: usize, targets: &[i64; LANES]) -> [i64; LANES] {
    let halves: [i64x4; 2] = wide::bytemuck::cast(*targets);
    let mut counts = [i64x4::splat(from as i64); 2];
    // A vector comparison gives -1 in each lane where it holds, so subtracting it counts up.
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

/// Moves each start past those `keys` before its end that are below its target. All the binary searches
/// take each step together, without a branch, so their cache misses overlap. O(targets log longest range).
#[inline(always)]
pub fn bisect_each(keys: &[i64], targets: &[i64], starts: &mut [u32], ends: &[u32]) {
    let Some(last) = keys.len().checked_sub(1) else { return };
    let longest = starts.iter().zip(ends).map(|(start, end)| end - start).max().unwrap_or(0);
    for step in (0..u32::BITS - longest.leading_zeros()).rev().map(|bit| 1_usize << bit) {
        for ((start, &end), &target) in starts.iter_mut().zip(ends).zip(targets) {
            let next = *start as usize + step;
            let is_below = (next <= end as usize) & (keys[last.min(next - 1)] < target);
            *start = select_unpredictable(is_below, next as u32, *start);
        }
    }
}

/// The number of leading `keys` that are `below`, like `partition_point`.
///
/// This is an exponential search: it steps away from `guess`, doubling each step until it has
/// passed the answer, and then bisects the last step. O(log distance from the guess).
#[inline(always)]
pub fn gallop<K>(keys: &[K], guess: usize, below: impl Fn(&K) -> bool) -> usize {
    let mut low = guess.min(keys.len());
    let mut high = low;
    let mut step = 1;
    while high < keys.len() && below(&keys[high]) {
        low = high + 1;
        high = keys.len().min(high + step);
        step *= 2;
    }
    // If no step went up, the answer is at or before the guess.
    if step == 1 {
        while low > 0 && !below(&keys[low - 1]) {
            high = low - 1;
            low = low.saturating_sub(step);
            step *= 2;
        }
    }
    debug_assert!(low <= high && high <= keys.len());
    low + keys[low..high].partition_point(below)
}

/// The first of `rows` that `passes`, or their end if none does, by binary search. Every row after
/// one that passes must pass too.
pub fn first_where(mut rows: Range<usize>, passes: impl Fn(usize) -> bool) -> usize {
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        if passes(middle) { rows.end = middle } else { rows.start = middle + 1 }
    }
    rows.start
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    const BASE: usize = 5;

    fn counts(keys: &[i64], from: usize, targets: &[i64], scratch: &mut Vec<i32>) -> Vec<usize> {
        let mut out = vec![u32::MAX; targets.len()];
        count_below(keys, from, targets, BASE, scratch, &mut out);
        out.into_iter().map(|slot| slot as usize - BASE).collect()
    }

    /// Unsorted keys and targets. Their spans lie on both sides of what 32 bits hold.
    fn cases() -> Vec<(Vec<i64>, Vec<i64>)> {
        let mut rng = StdRng::seed_from_u64(4);
        let mut cases = Vec::new();
        for half_span in [2, 300, (1 << 30) - 1, 1 << 30, 1 << 31, i64::MAX] {
            for key_count in [0, 1, 11, 12, 13, 64, 65, 400] {
                for target_count in [0, 1, 7, 8, 9, 15, 16, 17, 130] {
                    let mut draw = |count| -> Vec<i64> {
                        (0..count).map(|_| rng.random_range(-half_span..=half_span)).collect()
                    };
                    let keys = draw(key_count);
                    let mut targets = draw(target_count);
                    cases.push((keys.clone(), targets.clone()));
                    if let [first, .., last] = &mut targets[..] {
                        *first = -half_span;
                        *last = half_span;
                        cases.push((keys, targets));
                    }
                }
            }
        }
        cases
    }

    #[test]
    fn count_below_matches_a_scan() {
        let mut scratch = Vec::new();
        for (mut keys, mut targets) in cases() {
            keys.sort();
            targets.sort();
            let below = |target: &i64| keys.iter().filter(|key| *key < target).count();
            let expected: Vec<_> = targets.iter().map(below).collect();
            for from in [0, targets.first().map_or(0, below)] {
                assert_eq!(counts(&keys, from, &targets, &mut scratch), expected);
            }
        }
    }

    #[test]
    fn count_below_stays_in_bounds_on_unsorted_input() {
        for (keys, targets) in cases() {
            let found = counts(&keys, keys.len() / 3, &targets, &mut Vec::new());
            assert!(found.iter().all(|&count| count <= keys.len()));
        }
    }

    #[test]
    fn searches_find_every_answer_from_every_guess() {
        for len in [0, 1, 2, 37] {
            let keys: Vec<usize> = (0..len).collect();
            for answer in 0..=len {
                for guess in 0..len + 3 {
                    assert_eq!(gallop(&keys, guess, |&key| key < answer), answer);
                }
                assert_eq!(first_where(3..len + 3, |row| row >= answer + 3), answer + 3);
            }
        }
    }

    #[test]
    fn gallop_makes_logarithmically_many_comparisons() {
        let keys: Vec<usize> = (0..5000).collect();
        for answer in [0, 2000, 2499, 2500, 2501, 3000, 5000] {
            let comparisons = std::cell::Cell::new(0);
            gallop(&keys, 2500, |&key| {
                comparisons.set(comparisons.get() + 1);
                key < answer
            });
            assert!(comparisons.get() <= 2 * (answer.abs_diff(2500) + 1).ilog2() + 5);
        }
    }
}

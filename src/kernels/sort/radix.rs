//! A stable radix sort of rows by a 64-bit key.

use crate::kernels::bitmap::bits::low_bits;
use crate::runtime::interrupt::{checkpoint, checkpoint_at};
use crate::runtime::schedule::{Schedule, scratch_slice};
use crate::runtime::simd::vectorized;

/// A row with its sort key. Packed into 12 bytes, since moving bytes is what limits the sort.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub struct Keyed {
    pub key: u64,
    pub row: u32,
}

/// Up to this many items are left to an insertion sort.
const SMALL: usize = 24;
/// More items than this don't stay in cache from one pass to the next.
const CACHED: usize = 1 << 15;
/// A wider digit's buckets thrash the cache.
const WIDEST_DIGIT: u32 = 11;

/// Sorts `items` by key, keeping the order of equal keys.
///
/// It skips the bits that all keys share, and sorts by the leading one to three digits of the rest.
/// Then it recurses into each run of items that tie in those digits and are still out of order.
/// Two digits leave few ties, so almost no branch depends on the keys. Each level of recursion is
/// O(n) and settles at least four bits.
pub fn sort(items: &mut [Keyed], scratch: &mut Vec<Keyed>, schedule: Schedule) {
    if items.len() <= SMALL {
        return insertion_sort(items);
    }
    checkpoint();
    let (base, varying) = varying_bits(items);
    // The shift of each digit of `width` bits, most significant first. A digit starts at the
    // highest varying bit that is left: with `varying` 0b1101_0000_0110 and width 4, the shifts are
    // 8 and 0.
    let digits = |width: u32| {
        let below = move |&shift: &u32| {
            Some(((varying & low_bits(shift as usize)).checked_ilog2()? + 1).saturating_sub(width))
        };
        std::iter::successors(below(&64), below)
    };
    let widest = items.len().ilog2().min(WIDEST_DIGIT);
    let needed = digits(widest).count();
    // If one round sorts everything, take the narrowest digits that need no extra pass.
    let width = match needed {
        ..=3 if items.len() <= CACHED => {
            (4..widest).find(|&width| digits(width).count() == needed).unwrap_or(widest)
        }
        _ => widest,
    };
    let mut shifts = [0; 3];
    shifts.iter_mut().zip(digits(width)).for_each(|(slot, shift)| *slot = shift);
    let copy = scratch_slice(scratch, items.len(), Keyed::default());
    let [high, middle, low] = shifts;
    let unsorted = &mut *items;
    // This is dispatched for BMI2's shifts: the baseline's variable shifts are slow on Intel.
    // Items that don't fit the cache get a single pass, which cuts them into runs that do.
    let passes = vectorized!(match needed {
        0 => 0,
        _ if needed == 1 || copy.len() > CACHED => by_digits(unsorted, copy, base, [high], width),
        3 => by_digits(unsorted, copy, base, [low, middle, high], width),
        _ => by_digits(unsorted, copy, base, [middle, high], width),
    });
    if passes < needed {
        sort_ties(items, |item| (item.key - base) >> shifts[passes - 1], scratch, schedule);
    }
    debug_assert!(items.is_sorted_by_key(|item| item.key));
}

/// A base to subtract from every key, and a mask of the bits in which the results can differ.
fn varying_bits(items: &[Keyed]) -> (u64, u64) {
    let first = items[0].key;
    let mut least = first;
    let mut most = first;
    let mut differing = 0;
    for item in items {
        least = least.min(item.key);
        most = most.max(item.key);
        differing |= item.key ^ first;
    }
    // Close keys on both sides of a power of two, like 0b0111 and 0b1000, differ in many bits.
    // Subtracting the least key leaves only as many bits as their range has.
    let ranging = low_bits((u64::BITS - (most - least).leading_zeros()) as usize)
        & !low_bits(differing.trailing_zeros() as usize);
    if ranging.count_ones() < differing.count_ones() { (least, ranging) } else { (0, differing) }
}

/// Runs one stable counting sort for each digit of `shifts`, which lists the least significant
/// first. The result is in `items`. Returns the number of digits.
#[inline(always)]
fn by_digits<const N: usize>(
    items: &mut [Keyed],
    copy: &mut [Keyed],
    base: u64,
    shifts: [u32; N],
    width: u32,
) -> usize {
    debug_assert!(copy.len() == items.len() && shifts.is_sorted() && width <= WIDEST_DIGIT);
    // For each value of a digit and each pass: first its count, then its next output position.
    let mut places = vec![[0_u32; N]; 1 << width];
    let mask = places.len() - 1;
    let digit = |item: &Keyed, pass: usize| ((item.key - base) >> shifts[pass]) as usize & mask;
    for item in items.iter() {
        (0..N).for_each(|pass| places[digit(item, pass)][pass] += 1);
    }
    let mut totals = [0; N];
    for places in &mut places {
        (0..N).for_each(|pass| totals[pass] += std::mem::replace(&mut places[pass], totals[pass]));
    }
    let mut from = items;
    let mut to = copy;
    // Passes alternate between the buffers, so an odd number of them must start from the copy.
    if N % 2 == 1 {
        to.copy_from_slice(from);
        std::mem::swap(&mut from, &mut to);
    }
    for pass in 0..N {
        for (index, item) in from.iter().enumerate() {
            // Only a single-digit sort can be long. A checkpoint would slow the others by 40%.
            if N == 1 {
                checkpoint_at(index);
            }
            let place = &mut places[digit(item, pass)][pass];
            let slot = &mut to[*place as usize];
            *place += 1;
            *slot = *item;
        }
        std::mem::swap(&mut from, &mut to);
    }
    N
}

/// Finishes sorting items that are already sorted by a `prefix` of their keys.
///
/// It scans for a key that is greater than the next, and sorts the run that shares its prefix.
fn sort_ties(
    mut items: &mut [Keyed],
    prefix: impl Fn(&Keyed) -> u64,
    scratch: &mut Vec<Keyed>,
    schedule: Schedule,
) {
    let is_worth_threads = items.len() > 4 * schedule.task_rows();
    let mut large = Vec::new();
    while let Some(fall) = items.windows(2).position(|pair| pair[0].key > pair[1].key) {
        let is_tied = |item: &&Keyed| prefix(item) == prefix(&items[fall]);
        let start = fall - items[..fall].iter().rev().take_while(is_tied).count();
        let end = fall + items[fall..].iter().take_while(is_tied).count();
        debug_assert!(end > fall + 1, "keys can be out of order only within a run of ties");
        let (tied, rest) = items[start..].split_at_mut(end - start);
        items = rest;
        if is_worth_threads && tied.len() > SMALL {
            large.push(tied);
        } else {
            sort(tied, scratch, schedule);
        }
    }
    schedule.map(large, |tied| sort(tied, &mut Vec::new(), schedule));
}

fn insertion_sort(items: &mut [Keyed]) {
    for next in 1..items.len() {
        let item = items[next];
        let mut hole = next;
        while hole > 0 && items[hole - 1].key > item.key {
            items[hole] = items[hole - 1];
            hole -= 1;
        }
        items[hole] = item;
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn check(keys: Vec<u64>, schedule: Schedule) {
        let mut expected: Vec<(u64, u32)> = keys.into_iter().zip(0..).collect();
        let mut items: Vec<_> = expected.iter().map(|&(key, row)| Keyed { key, row }).collect();
        sort(&mut items, &mut Vec::new(), schedule);
        expected.sort_unstable();
        assert!(items.iter().map(|item| (item.key, item.row)).eq(expected));
    }

    #[test]
    fn sorts_stably_at_each_size_and_number_of_digits() {
        let mut rng = StdRng::seed_from_u64(6);
        let masks = [0, 1, 0xff0, 0xf_ffff, 0x3fff_ffff, 0x8000_0100_0020_0401, u64::MAX];
        for len in [0, 1, SMALL, SMALL + 1, 300, 2100, CACHED, CACHED + 1] {
            // Small blocks make the longer inputs sort their ties on several threads.
            let schedule = Schedule::with_block(if len == 2100 { 1024 } else { 16 });
            for mask in masks {
                // Every other case straddles a power of two, so that a base is subtracted.
                let straddle = (1_u64 << 40).wrapping_sub(mask / 2);
                for base in [0, straddle].into_iter().skip(usize::from(len >= CACHED)) {
                    let keys = (0..len).map(|_| base.wrapping_add(rng.random::<u64>() & mask));
                    check(keys.collect(), schedule);
                }
            }
        }
    }

    #[test]
    fn sorts_keys_that_tie_in_their_leading_digits() {
        let mut rng = StdRng::seed_from_u64(7);
        for block in [16, 1024] {
            let keys = (0..3000).map(|_| rng.random::<u64>() >> rng.random_range(0..64));
            check(keys.collect(), Schedule::with_block(block));
        }
    }

    #[test]
    fn a_base_is_subtracted_only_if_that_leaves_fewer_bits() {
        let varying = |keys: [u64; 2]| varying_bits(&keys.map(|key| Keyed { key, row: 0 }));
        assert_eq!(varying([0b0111_1100, 0b1000_0100]), (0b0111_1100, 0b1000));
        assert_eq!(varying([0b1100_0001, 0b1000_0000]), (0, 0b0100_0001));
        assert_eq!(varying([9, 9]), (0, 0));
    }
}

//! A stable radix sort of rows by a 64-bit key.

use super::bits::low_bits;
use super::pace::{Pace, room};
use super::simd::vectorized;

/// Packed, since sorting is bound by the bytes that it moves.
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

/// Sorts by the leading digits in which keys differ, and then each run that ties in those.
///
/// Two digits leave few ties, so hardly a branch depends on the keys. Each level of recursion
/// settles at least four bits.
pub fn sort(items: &mut [Keyed], scratch: &mut Vec<Keyed>, pace: Pace) {
    if items.len() <= SMALL {
        return insertion_sort(items);
    }
    let (base, varying) = varying_bits(items);
    let digits = |width: u32| {
        let below = move |&shift: &u32| {
            Some(((varying & low_bits(shift as usize)).checked_ilog2()? + 1).saturating_sub(width))
        };
        std::iter::successors(below(&64), below)
    };
    let widest = items.len().ilog2().min(WIDEST_DIGIT);
    let needed = digits(widest).count();
    let width = match needed {
        ..=3 if items.len() <= CACHED => {
            (4..widest).find(|&width| digits(width).count() == needed).unwrap_or(widest)
        }
        _ => widest,
    };
    let mut shifts = [0; 3];
    shifts.iter_mut().zip(digits(width)).for_each(|(slot, shift)| *slot = shift);
    let (copy, [high, middle, low]) = (room(scratch, items.len(), Keyed::default), shifts);
    let unsorted = &mut *items;
    // Not for vectors, but for BMI2: the baseline's shifts by a variable are slow on Intel.
    let passes = vectorized!(match needed {
        0 => 0,
        _ if needed == 1 || copy.len() > CACHED => by_digits(unsorted, copy, base, [high], width),
        3 => by_digits(unsorted, copy, base, [low, middle, high], width),
        _ => by_digits(unsorted, copy, base, [middle, high], width),
    });
    if passes < needed {
        sort_ties(items, |item| (item.key - base) >> shifts[passes - 1], scratch, pace);
    }
}

/// What to subtract from the keys, and the bits in which they can then differ.
fn varying_bits(items: &[Keyed]) -> (u64, u64) {
    let first = items[0].key;
    let (least, most, differing) =
        items.iter().fold((first, first, 0), |(least, most, bits), it| {
            (least.min(it.key), most.max(it.key), bits | (it.key ^ first))
        });
    // Close keys on both sides of a power of two differ in all of its bits.
    let ranging = low_bits((u64::BITS - (most - least).leading_zeros()) as usize)
        & !low_bits(differing.trailing_zeros() as usize);
    if ranging.count_ones() < differing.count_ones() { (least, ranging) } else { (0, differing) }
}

/// One counting sort for each digit, the least significant first. Gives the number of digits.
#[inline(always)]
fn by_digits<const N: usize>(
    items: &mut [Keyed],
    copy: &mut [Keyed],
    base: u64,
    shifts: [u32; N],
    width: u32,
) -> usize {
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
    let (mut from, mut to) = (items, copy);
    if N % 2 == 1 {
        to.copy_from_slice(from);
        std::mem::swap(&mut from, &mut to);
    }
    for pass in 0..N {
        for item in from.iter() {
            let place = &mut places[digit(item, pass)][pass];
            let slot = &mut to[*place as usize];
            (*place, *slot) = (*place + 1, *item);
        }
        std::mem::swap(&mut from, &mut to);
    }
    N
}

/// Finishes items that are in the order of a prefix of their keys.
fn sort_ties(
    mut items: &mut [Keyed],
    prefix: impl Fn(&Keyed) -> u64,
    scratch: &mut Vec<Keyed>,
    pace: Pace,
) {
    let (is_worth_threads, mut large) = (items.len() > 4 * pace.task_rows(), Vec::new());
    while let Some(fall) = items.windows(2).position(|pair| pair[0].key > pair[1].key) {
        let is_tied = |item: &&Keyed| prefix(item) == prefix(&items[fall]);
        let start = fall - items[..fall].iter().rev().take_while(is_tied).count();
        let end = fall + items[fall..].iter().take_while(is_tied).count();
        let tied;
        (tied, items) = items[start..].split_at_mut(end - start);
        if is_worth_threads && tied.len() > SMALL {
            large.push(tied);
        } else {
            sort(tied, scratch, pace);
        }
    }
    pace.map(large, |tied| sort(tied, &mut Vec::new(), pace));
}

fn insertion_sort(items: &mut [Keyed]) {
    for next in 1..items.len() {
        let (item, mut hole) = (items[next], next);
        while hole > 0 && items[hole - 1].key > item.key {
            items[hole] = items[hole - 1];
            hole -= 1;
        }
        items[hole] = item;
    }
}

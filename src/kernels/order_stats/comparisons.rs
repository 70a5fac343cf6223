//! Ranks within narrow frames, by comparing a row's key with each of its frame's.
//!
//! That costs the frame's width, but it needs no sort, has no branch, and fills SIMD lanes.

use crate::kernels::fixed_width::chunk_at;
use crate::kernels::run::counts_up;
use crate::kernels::slide::Piece;
use crate::runtime::simd::vectorized;

/// The frames that are counted side by side, if they slide a row at a time.
const CHUNK: usize = 16;

/// How many of a frame's keys lie on each side of a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Around {
    pub below: u32,
    pub above: u32,
}

/// Replaces the contents of `out` with the counts for each frame of `keys`, around its key in
/// `own`.
pub fn count_around(keys: &[i64], frames: &Piece, own: &[i64], out: &mut Vec<Around>) {
    out.clear();
    let chunks = frames.0.chunks(CHUNK).zip(frames.1.chunks(CHUNK)).zip(own.chunks(CHUNK));
    vectorized!(for ((starts, ends), own) in chunks {
        match own.try_into() {
            Ok(own) if counts_up(starts) && counts_up(ends) => {
                count_sliding::<CHUNK>(keys, starts[0], ends[0], own, out);
            }
            Ok(_) | Err(_) => {
                for ((&start, &end), &own) in starts.iter().zip(ends).zip(own) {
                    count_sliding(keys, start, end, &[own], out);
                }
            }
        }
    });
}

/// Appends the counts of `N` frames, each of which lies one key after the one before it.
#[inline(always)]
fn count_sliding<const N: usize>(
    keys: &[i64],
    start: u32,
    end: u32,
    own: &[i64; N],
    out: &mut Vec<Around>,
) {
    let mut below = [0_i64; N];
    let mut above = [0_i64; N];
    for first in start as usize..end as usize {
        let keys = chunk_at::<i64, N>(keys, first);
        for at in 0..N {
            below[at] += i64::from(keys[at] < own[at]);
            above[at] += i64::from(keys[at] > own[at]);
        }
    }
    out.extend((0..N).map(|at| Around { below: below[at] as u32, above: above[at] as u32 }));
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn counts_match_a_plain_loop() {
        let mut rng = StdRng::seed_from_u64(1);
        let keys = Vec::from_iter((0..500).map(|_| rng.random_range(-4..4)));
        let mut frames = Piece::default();
        let mut width = 0;
        for start in 0..411 {
            width = if rng.random_ratio(1, 40) { rng.random_range(0..30) } else { width };
            frames.0.push(start);
            frames.1.push(start + width);
        }
        let own = &keys[50..461];
        let mut counts = Vec::new();
        count_around(&keys, &frames, own, &mut counts);
        let count = |((&start, &end), own): ((&u32, &u32), &i64)| {
            let frame = keys[start as usize..end as usize].iter();
            let below = frame.clone().filter(|&key| key < own).count() as u32;
            Around { below, above: frame.filter(|&key| key > own).count() as u32 }
        };
        assert_eq!(counts, Vec::from_iter(frames.0.iter().zip(&frames.1).zip(own).map(count)));
    }
}

//! The k-th smallest of many values, without a sort.

use std::ops::Range;

use crate::runtime::schedule::Schedule;

/// Appends the values of the non-null, unfiltered rows in a range.
pub type LoadValues<'a, T> = dyn Fn(Range<usize>, &mut Vec<T>) + Sync + 'a;

/// The value that has `k` smaller ones, and the next, or the same if it is the last. O(values).
pub fn select_pair<T: Ord + Copy>(values: &mut [T], k: usize) -> [T; 2] {
    let (_, &mut found, above) = values.select_nth_unstable(k);
    [found, above.iter().copied().min().unwrap_or(found)]
}

/// Like `select_pair`, in parallel over the `count` values of `rows` (after Floyd and Rivest).
///
/// A sample gives two bounds that nearly always have the answer between them. One pass counts the
/// values below the first, and collects the few between the two.
pub fn select_pair_in_parallel<T: Ord + Copy + Send + Sync>(
    rows: Range<usize>,
    load: &LoadValues<T>,
    count: usize,
    k: usize,
    schedule: Schedule,
) -> [T; 2] {
    let mut sample = Vec::new();
    let step = rows.len().div_ceil(8 * schedule.block);
    rows.clone().step_by(step).for_each(|row| load(row..row + 1, &mut sample));
    sample.sort_unstable();
    let middle = (k as u64 * sample.len() as u64 / count as u64) as usize;
    // Four standard deviations of the answer's rank in the sample.
    let margin = 2 * sample.len().isqrt();
    let low = middle.checked_sub(margin).and_then(|place| sample.get(place)).copied();
    let high = sample.get(middle + margin).copied();

    let parts = schedule.map(schedule.tasks(rows.clone()), |task| {
        let mut tally = BoundCounts { up_to: [0; 4], between: Vec::new() };
        let mut values = Vec::new();
        for rows in schedule.blocks(task) {
            values.clear();
            load(rows, &mut values);
            tally.add(&mut values, low, high);
        }
        tally
    });
    let [below_low, up_to_low, below_high, up_to_high] =
        [0, 1, 2, 3].map(|at| parts.iter().map(|part| part.up_to[at]).sum::<usize>());
    let mut between: Vec<T> = parts.into_iter().flat_map(|part| part.between).collect();
    let mut nth = |k: usize| match k {
        _ if k < below_low || k >= up_to_high => None,
        _ if k < up_to_low => low,
        _ if k < below_high => Some(*between.select_nth_unstable(k - up_to_low).1),
        _ => high,
    };
    if let [Some(found), Some(next)] = [nth(k), nth((k + 1).min(count - 1))] {
        return [found, next];
    }
    let mut values = Vec::with_capacity(count);
    schedule.blocks(rows).for_each(|rows| load(rows, &mut values));
    select_pair(&mut values, k)
}

/// Counts of values relative to a low and a high bound. A missing bound is infinite.
struct BoundCounts<T> {
    /// The number of values `< low`, `<= low`, `< high` and `<= high`.
    up_to: [usize; 4],
    between: Vec<T>,
}

impl<T: Ord + Copy> BoundCounts<T> {
    fn add(&mut self, values: &mut [T], low: Option<T>, high: Option<T>) {
        let mut up_to = self.up_to;
        let mut kept = 0;
        for index in 0..values.len() {
            let value = values[index];
            let tests = [
                low.is_some_and(|low| value < low),
                low.is_some_and(|low| value <= low),
                high.is_none_or(|high| value < high),
                high.is_none_or(|high| value <= high),
            ];
            (0..4).for_each(|at| up_to[at] += usize::from(tests[at]));
            values[kept] = value;
            kept += usize::from(!tests[1] & tests[2]);
        }
        self.up_to = up_to;
        self.between.extend_from_slice(&values[..kept]);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn any_rank_matches_a_sort_even_if_the_sample_misleads() {
        let mut rng = StdRng::seed_from_u64(1);
        let series: [&mut dyn FnMut(i64) -> Option<i64>; 4] = [
            &mut |_| rng.random_ratio(9, 10).then(|| rng.random()),
            &mut |row| Some(row % 3),
            // The sample is every tenth row.
            &mut |row| Some(if row % 10 == 0 { row } else { -row }),
            &mut |row| (row % 10 != 0).then_some(row),
        ];
        for value in series {
            let column: Vec<Option<i64>> = (0..1280).map(value).collect();
            let mut sorted: Vec<i64> = column.iter().flatten().copied().collect();
            sorted.sort_unstable();
            let load =
                |rows: Range<usize>, out: &mut Vec<i64>| out.extend(column[rows].iter().flatten());
            let last = sorted.len() - 1;
            for k in (0..last).step_by(7).chain([last]) {
                let found = select_pair_in_parallel(
                    0..1280,
                    &load,
                    sorted.len(),
                    k,
                    Schedule::with_block(16),
                );
                assert_eq!(found, [sorted[k], sorted[last.min(k + 1)]]);
            }
        }
    }
}

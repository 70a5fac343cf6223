//! The kernel level.

use std::ops::Range;

use fastrand::Rng;
use windrow::{ErrorKind, FrameRanges, Function, SortedRows};

use super::judge::{Judge, WindowJudge};
use crate::Case;
use crate::model::decode;
use crate::naive::Oracle;

/// [`SortedRows`] gives the oracle's partitions, peer groups, frames and values.
pub fn kernel_level(case: &Case) {
    let Judge { windows, mut rng, .. } = Judge::new(case);
    for mut window in windows.into_iter().filter(|window| !window.oracle.is_refused()) {
        let (query, rows) = (window.oracle.query, window.oracle.rows.clone());
        let batch = case.table.batch(&rows, &mut rng);
        let sorted = SortedRows::new(&batch, &query.over(), &case.options).expect("a valid OVER");
        assert_eq!(sorted.partition_offsets(), offsets(&window.oracle.partitions), "partitions");
        assert_eq!(sorted.peer_offsets(), offsets(&window.oracle.groups), "peer groups");
        frame_ranges(&window, &sorted);
        match sorted.evaluate(&query.call()) {
            Ok(column) => window.column("sorted rows", &rows, &column),
            Err(error) => window.error("sorted rows", &error),
        }
    }
}

fn offsets(numbers: &[usize]) -> Vec<u32> {
    let is_edge = |&at: &usize| at == 0 || numbers.get(at) != Some(&numbers[at - 1]);
    (0..=numbers.len()).filter(is_edge).map(|at| at as u32).collect()
}

fn frame_ranges(window: &WindowJudge, sorted: &SortedRows) {
    let (oracle, rows) = (&window.oracle, window.oracle.rows.len());
    let ranges = match sorted.frame_ranges() {
        Ok(ranges) => ranges,
        Err(error) => {
            let causes_it = |place| oracle.frame_places(place) == Err(error.kind());
            return assert!((0..rows).any(causes_it), "frame ranges: {error}");
        }
    };
    assert_eq!((ranges.starts().len(), ranges.ends().len()), (rows, rows), "the number of frames");
    for place in (0..rows).filter(|&place| window.is_sampled(oracle.rows[place])) {
        let got = ranges.starts()[place] as usize..ranges.ends()[place] as usize;
        match oracle.frame_places(place) {
            Ok(frame) if frame.is_empty() => assert_eq!(got.start, got.end, "frame {place}"),
            frame => assert_eq!(Ok(got), frame, "frame {place}"),
        }
    }
}

/// [`FrameRanges::evaluate`] gives the oracle's values over any ranges of the table.
pub fn caller_made_ranges(case: &Case) {
    let mut rng = Rng::with_seed(case.seed);
    let batch = case.table.batch(&Vec::from_iter(0..case.table.rows), &mut rng);
    for query in &case.queries {
        let oracle = Oracle::new(&case.table, query, &case.options);
        // A range belongs to no row, so a column can't give its `n`.
        let counts_by_row = query.is_any_of(&[Function::NthValue]) && !query.args[1].is_literal();
        if oracle.is_refused() || counts_by_row {
            continue;
        }
        let ranges = any_ranges(case.table.rows, &mut rng);
        let (starts, ends) = ranges.iter().map(|it| (it.start as u32, it.end as u32)).unzip();
        let result = FrameRanges::new(starts, ends)
            .and_then(|ranges| ranges.evaluate(&query.call(), &batch, &case.options));
        if !query.uses_frame() {
            assert_eq!(result.err().map(|error| error.kind()), Some(ErrorKind::InvalidWindow));
            continue;
        }
        let mut outcomes = ranges.iter().map(|range| oracle.over_rows(range.clone().collect(), 0));
        let column = match result {
            Ok(column) => column,
            Err(error) => {
                assert!(outcomes.any(|it| it.err() == Some(error.kind())), "{ranges:?}: {error}");
                continue;
            }
        };
        assert_eq!((column.data_type(), column.len()), (&oracle.result_type, ranges.len()));
        for ((outcome, answer), range) in outcomes.zip(decode(&column)).zip(&ranges) {
            let is_right = outcome.as_ref().is_ok_and(|it| it.accepts(&answer, &case.options));
            assert!(
                is_right,
                "{} over rows {range:?} is {answer:?}, not {outcome:?}",
                query.call()
            );
        }
    }
}

/// Ranges in no order, or ones whose ends both move forward.
fn any_ranges(rows: usize, rng: &mut Rng) -> Vec<Range<usize>> {
    let (mut starts, mut ends): (Vec<_>, Vec<_>) = (0..rng.usize(..24))
        .map(|_| (rng.usize(..=rows), rng.usize(..=rows)))
        .map(|(a, b)| (a.min(b), a.max(b)))
        .unzip();
    if rng.bool() {
        starts.sort_unstable();
        ends.sort_unstable();
    }
    starts.into_iter().zip(ends).map(|(start, end)| start..end).collect()
}

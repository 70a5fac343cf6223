//! The kernel level.

use windrow::SortedRows;

use super::judge::Judge;
use super::window_judge::WindowJudge;
use crate::Case;

/// [`SortedRows`] gives the oracle's partitions, peer groups, frames and values.
pub fn kernel_level(case: &Case) {
    let Judge { windows, mut rng, .. } = Judge::new(case);
    for mut window in windows.into_iter().filter(|window| !window.oracle.is_refused()) {
        let query = window.oracle.query;
        let rows = window.oracle.rows.clone();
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
    let oracle = &window.oracle;
    let rows = window.oracle.rows.len();
    let ranges = match sorted.frame_ranges() {
        Ok(ranges) => ranges,
        Err(error) => {
            let causes_it = |place| oracle.frame_places(place) == Err(error.kind());
            return assert!((0..rows).any(causes_it), "frame ranges: {error}");
        }
    };
    assert_eq!((ranges.starts().len(), ranges.ends().len()), (rows, rows), "the number of frames");
    for place in window.sample.iter().map(|&row| oracle.places[row]) {
        let got = ranges.starts()[place] as usize..ranges.ends()[place] as usize;
        match oracle.frame_places(place) {
            Ok(frame) if frame.is_empty() => assert_eq!(got.start, got.end, "frame {place}"),
            frame => assert_eq!(Ok(got), frame, "frame {place}"),
        }
    }
}

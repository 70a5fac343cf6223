//! Picks the algorithm for narrow frames of an operation that vector instructions can do.

use super::pivots::{FEWEST_AROUND_CORE, with_moving_end};
use super::shifts::{self, WIDEST_BY_SHIFTS, WIDEST_BY_SPARSE_TABLE};
use super::{Fold, stripes};
use crate::kernels::run::{Edge, Run};
use crate::kernels::simd::vectorized;

/// Scratch for those algorithms.
pub struct Lanes<V> {
    striped: Vec<V>,
    edges: [Vec<u32>; 2],
    places: [Vec<u32>; 2],
}

impl<V: Clone> Lanes<V> {
    pub fn new() -> Self {
        Self { striped: Vec::new(), edges: Default::default(), places: Default::default() }
    }

    /// Folds as many of the first frames as it has a way for. `values` are those of the run's span.
    pub fn fold<F: Fold<Value = V>>(
        &mut self,
        fold: &F,
        run: Run,
        values: &[V],
        states: &mut [Vec<F::State>; 2],
        out: &mut [F::State],
    ) -> usize {
        let [width, last_width] = [0, run.len - 1].map(|row| run.end.at(row) - run.start.at(row));
        match (run.start, run.end) {
            (Edge::Moving(_), Edge::Moving(_)) => {
                let (rows, scratch) = (stripes::rows_in_stripes(run.len, width), &mut self.striped);
                if rows > 0 {
                    let striped = vectorized!(stripes::stripe(values, (rows, width), scratch));
                    vectorized!(stripes::in_stripes(
                        fold,
                        (striped, width),
                        states,
                        &mut out[..rows]
                    ));
                }
                rows
            }
            (Edge::Listed(starts), Edge::Moving(end))
                if width.max(last_width) >= FEWEST_AROUND_CORE =>
            {
                vectorized!(with_moving_end(fold, values, (starts, end), &mut states[0], out));
                run.len
            }
            // The first frame is a sample, which spares wide frames a look at all the others.
            (Edge::Listed(_), _) if width <= WIDEST_BY_SPARSE_TABLE / 2 => {
                let [starts, ends] = &mut self.edges;
                let edges = (run.start.listed(run.len, starts), run.end.listed(run.len, ends));
                if width <= WIDEST_BY_SHIFTS
                    && let Some(reach) = vectorized!(shifts::narrow_reach(edges.0, edges.1))
                {
                    vectorized!(shifts::by_shifts(fold, values, edges, reach, out));
                    return run.len;
                }
                let widths = edges.0.iter().zip(edges.1).map(|(start, end)| end - start);
                if const { F::IDEMPOTENT }
                    && let widest = vectorized!(widths.fold(0, u32::max))
                    && (1..=WIDEST_BY_SPARSE_TABLE).contains(&(widest as usize))
                {
                    let scratch = (&mut states[0], &mut self.places);
                    vectorized!(shifts::by_sparse_table(fold, values, edges, widest, scratch, out));
                    return run.len;
                }
                0
            }
            _ => 0,
        }
    }
}

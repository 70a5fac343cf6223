//! Evaluates a buffer for a key that keeps far more rows than a batch brings.
//!
//! Such a key has an evaluator of its own, as a sorted stream has. That holds the kept rows a second
//! time, with the trees and sliding sets on them, so a new row costs the same at any frame width.

use arrow_array::ArrayRef;

use super::buffer::{ActiveKey, Buffer, ResultParts};
use super::kept_rows::KeyRows;
use crate::columns::decode::read;
use crate::eval::Evaluation;
use crate::execute::WindowBuffer;
use crate::frames::{BoundaryFinder, FrameResolver, Frames};
use crate::functions::unfused;
use crate::runtime::interrupt::checkpoint;
use crate::spec::{Error, ErrorKind, Operand, Result};

/// What an evaluator takes besides its rows.
const FIXED_BYTES: usize = 2048;

pub struct Dedicated {
    buffer: WindowBuffer,
    finder: BoundaryFinder,
    /// Those of its rows, if rows may wait.
    arrivals: Vec<u64>,
    pub bytes: usize,
}

fn widen_like(calls: &mut [Evaluation], others: &[Evaluation]) -> Result<()> {
    calls.iter_mut().zip(others).try_for_each(|(call, other)| call.widen_to(other.widenings()))
}

impl Buffer {
    pub(super) fn update_dedicated(
        &mut self,
        keys: &[ActiveKey],
        new_columns: &[ArrayRef],
        max_bytes: usize,
        results: &mut ResultParts,
    ) -> Result<()> {
        let new_rows = Vec::from_iter(keys.iter().flat_map(|it| it.new_rows).copied());
        let first_stored = self.kept.store.len();
        let stored = self.kept.store.append_rows(new_columns, &new_rows)?;
        let mut next = 0;
        for active in keys {
            let rows = first_stored + next..first_stored + next + active.new_rows.len();
            self.kept.set(active.key, self.kept.of(active.key), rows);
            next += active.new_rows.len();
        }
        next = 0;
        for active in keys {
            checkpoint();
            let rows = active.new_rows.len();
            let mut dedicated = match self.drop_dedicated(active.key) {
                Some(dedicated) => dedicated,
                None => self.dedicate(active.key, rows)?,
            };
            let own = Vec::from_iter(stored.iter().map(|column| column.slice(next, rows)));
            next += rows;
            // The buffer's own calls are saved with their types, so an evaluator that is made again has the
            // type of the one that it replaces.
            widen_like(&mut dedicated.buffer.calls, &self.calls)?;
            self.append(&mut dedicated, &own, rows)?;
            self.evaluate(&mut dedicated, active, max_bytes, results)?;
            widen_like(&mut self.calls, &dedicated.buffer.calls)?;

            let buffer = &dedicated.buffer;
            let of_calls =
                (0..buffer.calls.len()).map(|call| buffer.bytes_of_call(call, &|_| false));
            dedicated.bytes =
                FIXED_BYTES + size_of_val(&dedicated.arrivals[..]) + of_calls.sum::<usize>();
            self.dedicated_bytes += dedicated.bytes;
            self.dedicated.insert(active.key, dedicated);
            self.changed.push(active.key);
        }
        Ok(())
    }

    /// An evaluator that has a key's kept rows, but for the last `new_rows`.
    fn dedicate(&self, key: u32, new_rows: usize) -> Result<Dedicated> {
        let KeyRows { retained, waiting, .. } = self.kept.of(key);
        let mut rows = Vec::new();
        self.kept.list_rows(key, &mut rows);
        rows.truncate(rows.len() - new_rows);
        let calls = self.windows.iter().map(|window| unfused(window, &self.options));
        let resolver = FrameResolver::new(&self.windows[0].frame, &self.options)?;
        let done = rows.len() - waiting as usize;
        let mut dedicated = Dedicated {
            buffer: WindowBuffer::of_calls(
                calls.collect::<Result<_>>()?,
                resolver,
                done,
                retained as usize,
            ),
            finder: BoundaryFinder::new(&self.windows[0].keys, self.needs_peers()),
            arrivals: Vec::new(),
            bytes: 0,
        };
        self.append(&mut dedicated, &self.kept.store.take(&rows)?, rows.len())?;
        Ok(dedicated)
    }

    fn append(&self, dedicated: &mut Dedicated, columns: &[ArrayRef], rows: usize) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let read = |operand: &Operand| read(operand, columns, rows);
        let WindowBuffer { boundaries, resolver, calls, .. } = &mut dedicated.buffer;
        for (call, window) in calls.iter_mut().zip(&self.windows) {
            call.append(&read, rows).map_err(|error| error.in_window(&window.name))?;
        }
        resolver.append(&read, &self.options)?;
        boundaries.append(&dedicated.finder.next(columns, rows, &self.options)?);
        dedicated.arrivals.extend(self.arrivals(columns).unwrap_or_default());
        Ok(())
    }

    fn evaluate(
        &mut self,
        dedicated: &mut Dedicated,
        active: &ActiveKey,
        max_bytes: usize,
        results: &mut ResultParts,
    ) -> Result<()> {
        let buffer = &mut dedicated.buffer;
        let len = buffer.boundaries.len();
        let done = len - buffer.waiting_rows();
        let frames = Frames::new(&buffer.boundaries, &buffer.resolver);
        let open = buffer.resolver.open_frames(&buffer.boundaries, None);
        let ready = self.readiness.ready(&buffer.calls, frames, open, done..len, active.later);
        buffer.set_ready(ready.end);
        if buffer.has_backlog() {
            let outcomes = buffer.evaluate(max_bytes).into_iter().zip(&self.windows);
            let outcomes =
                outcomes.map(|(outcome, it)| outcome.map_err(|error| error.in_window(&it.name)));
            let columns = outcomes.collect::<Result<_>>()?;
            if buffer.has_backlog() {
                return Err(Error::new(ErrorKind::Limit, "the batch's results are too large"));
            }
            let arrivals = self.readiness.looks_ahead.then(|| &dedicated.arrivals[done..]);
            results.want(0..ready.end - done, active, arrivals);
            results.push(columns);
        }

        let waiting = (len - ready.end) as u32;
        let Some(kept) = buffer.evict()? else {
            self.kept.set(active.key, self.kept.of(active.key).waiting(waiting, ready.due), 0..0);
            return Ok(());
        };
        let mut rows = Vec::new();
        self.kept.list_rows(active.key, &mut rows);
        let rows = Vec::from_iter(kept.iter().flat_map(|range| &rows[range.clone()]).copied());
        let first = self.kept.store.len();
        let columns = self.kept.store.take(&rows)?;
        dedicated.arrivals = self.arrivals(&columns).unwrap_or_default().to_vec();
        let retained = rows.len() - kept.last().map_or(0, |last| last.len());
        self.kept.store.append_rows(&columns, &Vec::from_iter(0..rows.len() as u32))?;
        let kept = KeyRows::empty(retained as u32, waiting, ready.due);
        self.kept.set(active.key, kept, first..first + rows.len());
        Ok(())
    }
}

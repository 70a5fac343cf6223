//! Evaluates a buffer for many keys at once: each key's kept rows and its new ones are one partition.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::buffer::{ActiveKey, Buffer, ResultParts};
use super::kept_rows::KeyRows;
use super::readiness::Ready;
use crate::columns::decode::read;
use crate::columns::scatter_gather::take_in_parallel;
use crate::columns::take::concat;
use crate::eval::{self, Resumed};
use crate::frames::{Boundaries, BoundaryFinder, FrameResolver, Frames, OpenFrames};
use crate::kernels::bitmap::bits::Bits;
use crate::keys::starts::Starts;
use crate::runtime::interrupt::checkpoint_at_query;
use crate::spec::{Operand, Result};

/// The rows of some keys, side by side.
struct Gathered {
    columns: Vec<ArrayRef>,
    boundaries: Boundaries,
    /// One for each key. At first, the rows that are wanted are all that have no results.
    partitions: Vec<Resumed>,
}

impl Buffer {
    pub(super) fn update_gathered(
        &mut self,
        keys: &[ActiveKey],
        new_columns: &[ArrayRef],
        max_bytes: usize,
        results: &mut ResultParts,
    ) -> Result<()> {
        let Gathered { columns, boundaries, mut partitions } = self.gather(keys, new_columns)?;
        let rows = boundaries.len();
        let read = |operand: &Operand| read(operand, &columns, rows);
        for (call, window) in self.calls.iter_mut().zip(&self.windows) {
            call.append(&read, rows).map_err(|error| error.in_window(&window.name))?;
        }
        let resolver = FrameResolver::over(&self.windows[0].frame, &read, &self.options)?;
        let frames = Frames::new(&boundaries, &resolver);
        let listed = frames.list(0..rows, self.options.schedule());
        let frames = frames.reading(Some(&listed));
        let open = resolver.open_frames(&boundaries, Some(&listed));

        let mut readies = Vec::with_capacity(keys.len());
        for (number, (partition, active)) in partitions.iter_mut().zip(keys).enumerate() {
            checkpoint_at_query(number);
            let pending = partition.wanted.clone();
            let ready = self.readiness.ready(&self.calls, frames, open, pending, active.later);
            partition.wanted.end = ready.end;
            results.want(partition.wanted.clone(), active, self.arrivals(&columns));
            readies.push(ready);
        }

        // The frame of a row that isn't wanted may lack rows, and so could overflow where no true one does.
        let blanked = self.windows[0].call.uses_frame().then(|| {
            listed.blanked(partitions.iter().map(|it| [it.rows.clone(), it.wanted.clone()]))
        });
        self.calls.iter_mut().for_each(|call| call.resume(&partitions));
        let wanted = blanked.as_ref().map_or(frames, |blanked| frames.with_blanks(blanked));
        let outcomes = eval::evaluate(&mut self.calls, wanted, 0..rows, max_bytes);
        let outcomes = outcomes.into_iter().zip(&self.windows).map(|(outcome, window)| {
            outcome.and_then(|fit| fit.or_refuse()).map_err(|error| error.in_window(&window.name))
        });
        results.push(outcomes.collect::<Result<_>>()?);

        let mut kept_rows = Vec::new();
        for (number, (partition, ready)) in partitions.iter().zip(readies).enumerate() {
            checkpoint_at_query(number);
            self.evict(frames, open, partition, ready, &mut kept_rows);
        }
        self.calls.iter_mut().for_each(|call| call.clear());
        self.kept.store.append_rows(&columns, &kept_rows)?;
        Ok(())
    }

    fn gather(&mut self, keys: &[ActiveKey], new_columns: &[ArrayRef]) -> Result<Gathered> {
        let old_count: usize = keys.iter().map(|it| self.kept.of(it.key).len as usize).sum();
        let new_count: usize = keys.iter().map(|it| it.new_rows.len()).sum();
        crate::spec::check_row_limit(old_count + new_count)?;
        let mut old_rows = Vec::with_capacity(old_count);
        // These count the old rows, and then those of the batch.
        let mut sources = Vec::with_capacity(old_count + new_count);
        let mut starts = Bits::filled(false, old_count + new_count);
        let mut partitions = Vec::with_capacity(keys.len());
        for &ActiveKey { key, new_rows, .. } in keys {
            if !self.dedicated.is_empty() {
                self.drop_dedicated(key);
            }
            let start = sources.len();
            let first_old = old_rows.len();
            self.kept.list_rows(key, &mut old_rows);
            sources.extend(first_old as u32..old_rows.len() as u32);
            let first_pending = sources.len() - self.kept.of(key).waiting as usize;
            sources.extend(new_rows.iter().map(|row| old_count as u32 + row));
            starts.set(start);
            let end = sources.len();
            partitions.push(Resumed { key, rows: start..end, wanted: first_pending..end });
        }
        let column = |(old, new): (ArrayRef, &ArrayRef)| {
            let all = if old_count == 0 { new.clone() } else { concat(&[old, new.clone()])? };
            take_in_parallel(&all, &sources, self.options.schedule())
        };
        let columns = self.kept.store.take(&old_rows)?.into_iter().zip(new_columns).map(column);
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut peers = None;
        if self.needs_peers() {
            let mut finder = BoundaryFinder::new(&self.windows[0].keys, true);
            peers = finder.next(&columns, sources.len(), &self.options)?.peers;
            peers.iter_mut().for_each(|peers| peers.union(&starts));
        }
        let boundaries = Starts { partitions: starts, peers }.into();
        Ok(Gathered { columns, boundaries, partitions })
    }

    /// Has the calls carry a partition's rows that nothing can reach, and lists the others.
    fn evict(
        &mut self,
        frames: Frames,
        open: OpenFrames,
        partition: &Resumed,
        ready: Ready,
        kept_rows: &mut Vec<u32>,
    ) {
        let Range { start, end } = partition.rows;
        let next = ready.end.min(end - 1);
        let by_calls = self.calls.iter().map(|call| call.first_needed(frames, next));
        let cut = by_calls.fold(open.first_needed(next), usize::min).clamp(start, next);
        let first = kept_rows.len();
        let mut retained = self.kept.of(partition.key).retained;
        if cut > start {
            // Calls that share their rows retain none.
            for call in &mut self.calls {
                let ranges = call.carry_over(frames, start..cut);
                kept_rows.extend(ranges.into_iter().flatten().map(|row| row as u32));
            }
            retained = (kept_rows.len() - first) as u32;
        }
        kept_rows.extend(cut as u32..end as u32);
        let waiting = (end - ready.end) as u32;
        let kept = KeyRows::empty(retained, waiting, ready.due);
        let stored = self.kept.store.len();
        self.kept.set(partition.key, kept, stored + first..stored + kept_rows.len());
    }
}

//! The memory of work on disk, which a stream can be asked to give back at any time.

use std::sync::Arc;

use super::context::{SpillContext, SpillCounters, min_spilling_bytes};
use super::run::RunWriter;
use crate::columns::batches::Batches;
use crate::memory::{MemoryContext, Reservation, Share};
use crate::spec::{Options, Result};

/// What is taken to write further input once memory was asked back. More would write it no faster.
const WRITING_BYTES: usize = 8 << 20;

/// Less than this isn't spilled on request, since spilling itself takes half as much.
pub fn min_bytes_to_spill(options: &Options) -> usize {
    2 * min_spilling_bytes(options)
}

/// A [`SpillContext`] with its reservation.
pub struct Allowance {
    pub context: SpillContext,
    pub reservation: Reservation,
    /// What it asked for at first, and the options that it had then.
    wanted: usize,
    options: Options,
    held: Held,
}

/// How much of what it wanted an allowance holds.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    AsGranted,
    ForWriting,
    Nothing,
}

impl Allowance {
    /// As [`SpillContext::reserve`].
    pub fn new(
        wanted: usize,
        memory: &MemoryContext,
        counters: &Arc<SpillCounters>,
        options: &Options,
    ) -> Result<Self> {
        let mut reservation = memory.reservation();
        let context = SpillContext::reserve(&mut reservation, wanted, counters, options)?;
        Ok(Self { context, reservation, wanted, options: options.clone(), held: Held::AsGranted })
    }

    /// The caller's writers must hold nothing.
    pub fn release(&mut self) {
        self.reservation.set_allocated(0);
        self.held = Held::Nothing;
    }

    /// Gives the new context, if the memory had been released.
    pub fn reserve_for_writing(&mut self) -> Result<Option<&SpillContext>> {
        if self.held != Held::Nothing {
            return Ok(None);
        }
        self.reserve(self.wanted.min(WRITING_BYTES))?;
        self.held = Held::ForWriting;
        Ok(Some(&self.context))
    }

    pub fn reserve_for_evaluating(&mut self) -> Result<()> {
        if self.held != Held::AsGranted {
            self.reserve(self.wanted)?;
            self.held = Held::AsGranted;
        }
        Ok(())
    }

    fn reserve(&mut self, wanted: usize) -> Result<()> {
        let counters = &self.context.counters;
        self.context =
            SpillContext::reserve(&mut self.reservation, wanted, counters, &self.options)?;
        Ok(())
    }
}

/// The same batches, which give the reservation back when they are dropped.
pub fn holding(batches: Batches, reservation: Reservation) -> Batches {
    Box::new(batches.inspect(move |_| {
        let _held = &reservation;
    }))
}

/// Writes finished batches to a file, and gives them as they are read back.
///
/// They hold their memory until they are written, so the few blocks that this takes aren't asked for.
pub fn by_way_of_disk(
    batches: Batches,
    memory: &MemoryContext,
    counters: &Arc<SpillCounters>,
    options: &Options,
) -> Result<Batches> {
    let context =
        SpillContext::new(memory, counters, 2 * min_bytes_to_spill(options), options.clone());
    let run = RunWriter::new(&context, 1)?.write_run(batches)?;
    let mut reservation = memory.reservation();
    reservation.set_allocated(context.share(Share::ReadBuffer));
    Ok(holding(run.batches(), reservation))
}

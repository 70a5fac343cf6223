//! A whole input whose rows may come out in any order.
//!
//! Its rows are dealt as they come, and each part is evaluated when its rows are asked for. So a row
//! is written once, unless its part is still too large.

use arrow_array::RecordBatch;

use super::stage::{Parts, Stage};
use crate::columns::compact::unpinned;
use crate::exec::account::Account;
use crate::spec::Result;
use crate::spill::{Batches, Dealer, External};

/// The input's size isn't known yet. Parts that turn out too large are dealt again.
const MAX_BUCKETS: usize = 64;
const MIN_BUCKETS: usize = 8;
/// With less memory for each bucket, its blocks are too small to read quickly.
const BYTES_PER_BUCKET: usize = 1 << 20;

pub struct DealtInput {
    stage: Stage,
    dealer: Dealer,
    external: External,
}

impl DealtInput {
    /// The stage must carry its rows, and have partition keys.
    pub fn new(stage: Stage, external: External) -> Result<Self> {
        let buckets = (external.memory / BYTES_PER_BUCKET).clamp(MIN_BUCKETS, MAX_BUCKETS);
        let dealer = Dealer::new(&external, stage.partition_keys(), buckets, 0)?;
        Ok(Self { stage, dealer, external })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut batches = self.external.in_small_batches(Box::new([Ok(batch)].into_iter()));
        batches.try_for_each(|batch| self.dealer.push(unpinned(batch?)?))
    }

    pub fn bytes(&self) -> usize {
        self.dealer.bytes()
    }

    pub fn finish(self, account: &mut Account) -> Result<PartByPart> {
        let mut parts = Parts::default();
        parts.add_buckets(self.dealer.finish()?, 0, self.external.schedule());
        Ok(PartByPart::new(self.stage, parts, &self.external, account))
    }
}

/// Finished rows that are made a part at a time. It keeps all of the memory for that, so no more
/// input may follow.
pub struct PartByPart {
    stage: Stage,
    parts: Parts,
    current: Option<Batches>,
    /// What it has added to the account's bytes for replaying.
    bytes: usize,
}

impl PartByPart {
    pub(super) fn new(
        stage: Stage,
        parts: Parts,
        external: &External,
        account: &mut Account,
    ) -> Self {
        let bytes = external.memory + account.scratch_bytes(usize::MAX);
        account.replaying += bytes;
        Self { stage, parts, current: None, bytes }
    }

    /// After it gives nothing, it must be dropped.
    pub fn next_batch(&mut self, account: &mut Account) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.current.as_mut().and_then(Iterator::next) {
                return batch.map(Some);
            }
            self.current = None;
            // The stage counts its own memory when it asks for more.
            account.replaying -= self.bytes;
            let Some(next) = self.stage.evaluate_next(&mut self.parts, account)? else {
                return Ok(None);
            };
            account.replaying += self.bytes;
            self.current = Some(next.batches);
        }
    }
}

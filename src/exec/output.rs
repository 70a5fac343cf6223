//! The finished rows of one group, which are made as they are taken.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use super::account::Account;
use super::batch::Evaluated;
use super::grouped::blame;
use super::plan::Plan;
use super::queue::RowQueue;
use super::spilled::PartByPart;
use crate::columns::footprint::Role;
use crate::columns::source::ResultColumn;
use crate::spec::Result;
use crate::spill::{Batches, Pieces};

pub enum Output {
    InMemory {
        rows: RowQueue,
        results: Pieces,
        /// What the results hold, as the ledger has it.
        counted: Vec<ArrayRef>,
    },
    /// Rows that come back from disk, with the bytes that are held for that.
    Replayed(Batches, usize),
    PartByPart(Box<PartByPart>),
}

impl Output {
    pub fn in_memory(
        batches: Vec<RecordBatch>,
        results: Vec<Evaluated>,
        plan: &Plan,
        account: &mut Account,
    ) -> Self {
        let mut rows = RowQueue::new(Role::Finished);
        let mut ranges = Vec::new();
        for batch in batches {
            ranges.push(rows.rows()..rows.rows() + batch.num_rows());
            rows.push(batch, &mut account.ledger);
        }
        let columns: Vec<_> = results.into_iter().map(|result| result.column).collect();
        let results = Pieces::new(columns, ranges, account.piece_bytes(), plan.options.schedule());
        let counted: Vec<_> = results.columns().iter().flat_map(ResultColumn::arrays).collect();
        account.ledger.add(&counted, Role::Finished);
        Self::InMemory { rows, results, counted }
    }

    pub fn replayed(batches: Batches, bytes: usize, account: &mut Account) -> Self {
        account.replaying += bytes;
        Self::Replayed(batches, bytes)
    }

    /// After it gives nothing, it must be dropped.
    pub fn next_batch(
        &mut self,
        plan: &Plan,
        schema: &SchemaRef,
        account: &mut Account,
    ) -> Result<Option<RecordBatch>> {
        let (columns, count) = match self {
            Self::InMemory { rows, results, counted } => {
                let piece = results.next_piece().map_err(|(position, error)| {
                    let window = &plan.windows[position];
                    window.call.with_column(error).in_window(&window.name)
                })?;
                let Some((range, arrays)) = piece else {
                    account.ledger.remove(counted, Role::Finished);
                    return Ok(None);
                };
                let input =
                    rows.take(range.len(), &mut account.ledger).expect("each result has its rows");
                ([input.columns(), &arrays].concat(), range.len())
            }
            Self::Replayed(batches, bytes) => {
                let Some(batch) = batches.next().transpose()? else {
                    account.replaying -= *bytes;
                    return Ok(None);
                };
                (batch.columns().to_vec(), batch.num_rows())
            }
            Self::PartByPart(parts) => {
                let next = parts.next_batch(account).map_err(|error| blame(error, plan))?;
                let Some(batch) = next else { return Ok(None) };
                (batch.columns().to_vec(), batch.num_rows())
            }
        };
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(Some(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?))
    }
}

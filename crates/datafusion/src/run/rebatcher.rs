//! Cuts and joins batches to the session's size.

use std::collections::VecDeque;

use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::record_batch::RecordBatch;

pub(super) struct Rebatcher {
    batch_rows: usize,
    /// The start of the next batch.
    pieces: Vec<RecordBatch>,
    piece_rows: usize,
    pub finished: VecDeque<RecordBatch>,
}

impl Rebatcher {
    pub fn new(batch_rows: usize) -> Self {
        Self { batch_rows, pieces: Vec::new(), piece_rows: 0, finished: VecDeque::new() }
    }

    pub fn push(&mut self, batch: &RecordBatch) {
        let mut first = 0;
        while first < batch.num_rows() {
            let rows = (self.batch_rows - self.piece_rows).min(batch.num_rows() - first);
            self.pieces.push(batch.slice(first, rows));
            self.piece_rows += rows;
            first += rows;
            if self.piece_rows == self.batch_rows {
                self.flush();
            }
        }
    }

    /// Ends the next batch, however few rows it has. One piece isn't copied.
    pub fn flush(&mut self) {
        let pieces = std::mem::take(&mut self.pieces);
        self.piece_rows = 0;
        let joined = (pieces.len() > 1).then(|| concat_batches(pieces[0].schema_ref(), &pieces));
        match joined {
            Some(Ok(batch)) => self.finished.push_back(batch),
            // Pieces can't be joined if their offsets or their dictionary's keys would overflow.
            Some(Err(_)) | None => self.finished.extend(pieces),
        }
    }
}

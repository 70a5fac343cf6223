//! QUALIFY and LIMIT: operators that keep some of another operator's finished rows.

use std::ops::RangeInclusive;

use arrow_array::RecordBatch;

use super::interface::{Metrics, Operator};
use crate::columns::batches::split;
use crate::execute::rows_with_rank;
use crate::spec::Result;

pub struct QualifyFilter {
    inner: Box<dyn Operator>,
    /// The position of the ranks in the inner operator's batches.
    column: usize,
    ranks: RangeInclusive<u64>,
}

impl QualifyFilter {
    pub fn new(inner: Box<dyn Operator>, column: usize, ranks: RangeInclusive<u64>) -> Self {
        Self { inner, column, ranks }
    }
}

impl Operator for QualifyFilter {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.inner.push(batch)
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(batch) = self.inner.next_batch()? {
            let kept = rows_with_rank(&batch, self.column, &self.ranks)?;
            if kept.num_rows() > 0 {
                return Ok(Some(kept));
            }
        }
        Ok(None)
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.spill()
    }

    fn metrics(&self) -> Metrics {
        self.inner.metrics()
    }
}

pub struct Limit {
    /// It is dropped with the last row that is wanted, which frees its memory and its files.
    inner: Option<Box<dyn Operator>>,
    /// What it had reported by then.
    last_metrics: Metrics,
    rows_left: u64,
}

impl Limit {
    pub fn new(inner: Box<dyn Operator>, rows: u64) -> Self {
        Self {
            inner: (rows > 0).then_some(inner),
            last_metrics: Metrics::default(),
            rows_left: rows,
        }
    }
}

impl Operator for Limit {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.inner.as_mut().map_or(Ok(()), |inner| inner.push(batch))
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.as_mut().map_or(Ok(()), |inner| inner.finish())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(inner) = &mut self.inner else { return Ok(None) };
        let Some(batch) = inner.next_batch()? else { return Ok(None) };
        let rows = self.rows_left.min(batch.num_rows() as u64);
        self.rows_left -= rows;
        if self.rows_left == 0 {
            self.last_metrics = inner.metrics().without_retained();
            self.inner = None;
        }
        Ok(Some(split(batch, rows as usize).0))
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.as_mut().map_or(Ok(()), |inner| inner.spill())
    }

    fn metrics(&self) -> Metrics {
        self.inner.as_ref().map_or(self.last_metrics, |inner| inner.metrics())
    }

    fn is_done(&self) -> bool {
        self.inner.is_none()
    }
}

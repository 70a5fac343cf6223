//! The columns that go into a join's operator and come out of it.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;

use crate::columns::batches::{Batches, batch_of, project};
use crate::join::Join;
use crate::keys::ranker::Ranker;
use crate::spec::Result;

/// The keys are dropped from the left batches, and the results are added after their last column.
#[derive(Clone)]
pub struct JoinColumns {
    keys: Range<usize>,
    join: Arc<Join>,
    /// It ranks the right table's ordered categories as they are read, and decodes results.
    ranker: Arc<Mutex<Ranker>>,
}

impl JoinColumns {
    /// The left batches have the join's keys from `first_key` on.
    pub fn new(join: Join, first_key: usize) -> Result<Self> {
        let ranker = Arc::new(Mutex::new(Ranker::new(&join.level.ranked)?));
        Ok(Self { keys: first_key..first_key + join.key_count, join: Arc::new(join), ranker })
    }

    pub fn join(&self) -> &Join {
        &self.join
    }

    pub fn keys(&self, left: &RecordBatch) -> Result<RecordBatch> {
        project(left, &Vec::from_iter(self.keys.clone()))
    }

    pub fn passed(&self, left: &RecordBatch) -> Result<RecordBatch> {
        without_columns(left, &self.keys)
    }

    pub fn with_ranks(&self, right: Batches) -> Batches {
        let columns = self.clone();
        Box::new(right.map(move |batch| columns.ranker().with_ranks(batch?)))
    }

    /// Decodes the results in a batch that has the passed columns and then those.
    pub fn decoded(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let windows = &self.join.level.stages.windows;
        let (_, mut columns, rows) = batch.into_parts();
        let results = columns.split_off(columns.len() - windows.len());
        columns.extend(self.ranker().decode_all(windows, results)?);
        batch_of(columns, rows)
    }

    fn ranker(&self) -> MutexGuard<'_, Ranker> {
        self.ranker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn without_columns(batch: &RecordBatch, dropped: &Range<usize>) -> Result<RecordBatch> {
    project(batch, &Vec::from_iter((0..dropped.start).chain(dropped.end..batch.num_columns())))
}

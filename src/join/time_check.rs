//! Checks that an input of a join comes in time order, and knows how far it has come.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SortOptions;

use super::definition::Join;
use super::slices::column_of;
use crate::columns::compact::compact_views;
use crate::columns::decode::decode;
use crate::columns::take::take;
use crate::kernels::sort::merge::first_where;
use crate::keys::sortable::{Sortable, Test, compare};
use crate::spec::{Error, ErrorKind, Options, OrderKey, Result};

/// One value of the first order key, which isn't null.
pub struct Instant {
    /// Decoded.
    pub array: ArrayRef,
    pub sortable: Sortable,
}

/// Reads the first order key of either input. A row in which that is null may stand anywhere.
#[derive(Clone)]
pub struct TimeKey {
    pub key: OrderKey,
    order: SortOptions,
    options: Options,
}

impl TimeKey {
    pub fn new(key: &OrderKey, options: &Options) -> Self {
        let order = SortOptions::new(key.descending, key.nulls_first);
        Self { key: key.clone(), order, options: options.clone() }
    }

    pub fn column<'a>(&self, batch: &'a RecordBatch) -> &'a ArrayRef {
        column_of(batch, &self.key.operand)
    }

    fn instant(&self, batch: &RecordBatch, row: usize) -> Result<Instant> {
        let array = compact_views(decode(&take(self.column(batch), vec![row as u32])?)?)?;
        Ok(Instant { sortable: Sortable::new(&array, &self.options)?, array })
    }

    /// The time of the first row that has one.
    pub fn first(&self, batch: &RecordBatch) -> Result<Option<Instant>> {
        let row = match self.column(batch).logical_nulls() {
            Some(nulls) => nulls.valid_indices().next(),
            None => (0..batch.num_rows()).next(),
        };
        row.map(|row| self.instant(batch, row)).transpose()
    }

    /// How many rows come before the first whose time has reached `limit`, or has any without one.
    pub fn rows_before(&self, batch: &RecordBatch, limit: Option<&Instant>) -> Result<usize> {
        let times = Sortable::new(self.column(batch), &self.options)?;
        let has_reached = |row| {
            let time = times.value(row);
            time.is_some()
                && limit.is_none_or(|it| compare(time, it.sortable.value(0), self.order).is_ge())
        };
        let mut rows = 0..batch.num_rows();
        Ok(match times.nulls {
            None => first_where(rows, has_reached),
            Some(_) => rows.find(|&row| has_reached(row)).unwrap_or(batch.num_rows()),
        })
    }
}

/// Whether the windows have their first order key in common, and a table's rows are in its order.
pub fn is_in_time_order<'a>(
    join: &Join,
    batches: impl IntoIterator<Item = &'a RecordBatch>,
) -> bool {
    let Ok(key) = join.time_key() else { return false };
    let key = TimeKey::new(key, join.options());
    let mut check = TimeCheck::new("");
    batches.into_iter().all(|batch| check.push(&key, batch).is_ok())
}

pub struct TimeCheck {
    /// "left" or "right".
    side: &'static str,
    rows: u64,
    /// No later row is earlier than this.
    pub last: Option<Arc<Instant>>,
}

impl TimeCheck {
    pub fn new(side: &'static str) -> Self {
        Self { side, rows: 0, last: None }
    }

    pub fn push(&mut self, key: &TimeKey, batch: &RecordBatch) -> Result<()> {
        let mut times = key.column(batch).clone();
        let timed_rows = times.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let timed_rows =
            timed_rows.map(|nulls| Vec::from_iter(nulls.valid_indices().map(|row| row as u32)));
        if let Some(rows) = &timed_rows {
            times = take(&times, rows.clone())?;
        }
        let row_of = |place: usize| timed_rows.as_ref().map_or(place, |rows| rows[place] as usize);
        if let Some(last) = times.len().checked_sub(1) {
            let times = Sortable::new(&times, &key.options)?;
            let test = Test::OutOfOrder(key.order);
            let mut are_late = times.test_neighbors(test, last + 1, key.options.schedule());
            if self
                .last
                .as_ref()
                .is_some_and(|it| test.passes(it.sortable.value(0), times.value(0)))
            {
                are_late.set(0);
            }
            if let Some(place) = are_late.ones().next() {
                let row = self.rows + row_of(place) as u64 + 1;
                let cause = format!(
                    "row {row} of the {} table is earlier than the row before it, though both tables were promised to be in time order",
                    self.side
                );
                return Err(key.key.operand.with_column(Error::new(ErrorKind::Unsorted, cause)));
            }
            self.last = Some(Arc::new(key.instant(batch, row_of(last))?));
        }
        self.rows += batch.num_rows() as u64;
        Ok(())
    }
}

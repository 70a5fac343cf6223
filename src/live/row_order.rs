//! Remembers each key's last row, to tell whether a batch goes on from there.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::SortOptions;

use super::key_groups::KeyGroups;
use crate::columns::buffer::NO_ROW;
use crate::columns::decode::read;
use crate::columns::row_store::RowStore;
use crate::frames::{Time, TimeAxis, Times};
use crate::kernels::keyed::{Decoder, Encoder, KeyStates, KeyedColumn};
use crate::keys::sortable::{Sortable, compare};
use crate::spec::{Options, OrderKey, Result};

/// So many rows that are no key's last stay in the store, however few keys there are.
const MIN_DEAD_ROWS: usize = 1024;

pub struct RowOrder {
    keys: Vec<OrderKey>,
    /// Present if the first key is a time.
    pub axis: Option<TimeAxis>,
    last_times: KeyedColumn<Time>,
    /// Present unless the times say it all.
    last_rows: Option<LastRows>,
}

/// The order keys of each key's last row.
struct LastRows {
    store: RowStore,
    row_of_key: KeyedColumn<u32>,
}

impl RowOrder {
    pub fn new(keys: &[OrderKey], options: &Options) -> Self {
        let axis = keys.first().and_then(|key| TimeAxis::of(key, options));
        let last_rows = || LastRows {
            store: RowStore::new(keys.iter().map(|key| key.operand.data_type.clone()).collect()),
            row_of_key: KeyedColumn::new(NO_ROW),
        };
        Self {
            last_rows: (keys.len() > usize::from(axis.is_some())).then(last_rows),
            last_times: KeyedColumn::new(Time::BEGINNING),
            keys: keys.to_vec(),
            axis,
        }
    }

    /// Whether [`Self::follow_rows`] has work to do.
    pub fn compares_rows(&self) -> bool {
        self.last_rows.is_some()
    }

    pub fn last_time(&self, key: u32) -> Time {
        *self.last_times.get(key)
    }

    pub fn times(&self, columns: &[ArrayRef], options: &Options) -> Result<Option<Times>> {
        let times = |axis: &TimeAxis| axis.times(read(&self.keys[0].operand, columns, 0)?, options);
        self.axis.as_ref().map(times).transpose()
    }

    /// Moves each key's last time on. If a row is earlier than that, it changes nothing and gives the row.
    pub fn follow_times(&mut self, ids: &[u32], key_count: usize, times: &Times) -> Option<usize> {
        let last_times = self.last_times.for_writing(ids, key_count);
        let is_early = |(row, &id): (usize, &u32)| {
            let time = times.get(row);
            time < std::mem::replace(&mut last_times[id as usize], time)
        };
        let early = ids.iter().enumerate().position(is_early);
        early.inspect(|_| self.last_times.roll_back())
    }

    /// The same by all order keys, for a batch that is sorted by them. Only a key's first row can be early.
    pub fn follow_rows(
        &mut self,
        columns: &[ArrayRef],
        groups: &KeyGroups,
        key_count: usize,
        options: &Options,
    ) -> Result<Option<usize>> {
        let Some(LastRows { store, row_of_key }) = &mut self.last_rows else { return Ok(None) };
        let new = self.keys.iter().map(|key| read(&key.operand, columns, 0));
        let new = new.collect::<Result<Vec<_>>>()?;
        let known =
            groups.iter().map(|(key, rows)| (*row_of_key.get(key), groups.rows[rows.start]));
        let (old_rows, first_rows): (Vec<_>, Vec<_>) = known.filter(|it| it.0 != NO_ROW).unzip();
        let sortable = |columns: &[ArrayRef]| -> Result<Vec<_>> {
            columns.iter().map(|column| Sortable::new(column, options)).collect()
        };
        let old_keys = sortable(&store.take(&old_rows)?)?;
        let new_keys = sortable(&new)?;
        for (old_row, &row) in first_rows.iter().enumerate() {
            let mut orders =
                self.keys.iter().zip(&old_keys).zip(&new_keys).map(|((key, old), new)| {
                    let order = SortOptions::new(key.descending, key.nulls_first);
                    compare(new.value(row as usize), old.value(old_row), order)
                });
            if orders.find(|order| order.is_ne()) == Some(Ordering::Less) {
                return Ok(Some(row as usize));
            }
        }
        let last_rows = Vec::from_iter(groups.iter().map(|(_, rows)| groups.rows[rows.end - 1]));
        let stored = row_of_key.for_writing(&groups.keys, key_count);
        for (&key, row) in groups.keys.iter().zip(store.len() as u32..) {
            stored[key as usize] = row;
        }
        store.append_rows(&new, &last_rows)?;
        Ok(None)
    }
}

impl LastRows {
    /// Drops the rows that are no key's last.
    fn compact(&mut self) {
        self.store.retain_listed(self.row_of_key.committed_mut());
    }
}

impl KeyStates for RowOrder {
    fn commit(&mut self) {
        self.last_times.commit();
        let Some(last) = &mut self.last_rows else { return };
        last.store.commit();
        last.row_of_key.commit();
        if last.store.len() > 2 * last.row_of_key.committed_mut().len() + MIN_DEAD_ROWS {
            last.compact();
        }
    }

    fn roll_back(&mut self) {
        self.last_times.roll_back();
        if let Some(last) = &mut self.last_rows {
            last.store.roll_back();
            last.row_of_key.roll_back();
        }
    }

    fn retain(&mut self, keys: &[u32]) {
        self.last_times.retain(keys);
        if let Some(last) = &mut self.last_rows {
            last.row_of_key.retain(keys);
            last.compact();
        }
    }

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        if self.axis.is_some() {
            self.last_times.save(keys, out)?;
        }
        let Some(last) = &self.last_rows else { return Ok(()) };
        last.store.save_listed(keys.iter().map(|&key| *last.row_of_key.get(key)).collect(), out)
    }

    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()> {
        if self.axis.is_some() {
            self.last_times.load(keys.clone(), input)?;
        }
        let Some(last) = &mut self.last_rows else { return Ok(()) };
        let rows = last.store.load_listed(keys.len(), input)?;
        keys.zip(rows).for_each(|(key, row)| last.row_of_key.set(key as u32, row));
        Ok(())
    }

    fn bytes(&self) -> usize {
        let of_rows = |last: &LastRows| last.store.bytes() + last.row_of_key.bytes();
        self.last_times.bytes() + self.last_rows.as_ref().map_or(0, of_rows)
    }
}

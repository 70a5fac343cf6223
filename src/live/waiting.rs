//! Holds a level's rows until all windows that look ahead have their results.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array, new_empty_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef};

use super::buffer::FinalResults;
use super::release::Release;
use crate::arrange::sort_order;
use crate::columns::batches::batch_of;
use crate::columns::buffer::NO_ROW;
use crate::columns::decode::decode;
use crate::columns::row_store::{RowStore, load_columns, save_columns};
use crate::kernels::keyed::{Decoder, Encoder, KeyedColumn, damaged};
use crate::keys::key_index::KeyIndex;
use crate::spec::{Options, OrderKey, Result, Source, cast_strictly, decoded_type};

/// So many released rows stay in the store, however few still wait.
const MIN_RELEASED_ROWS: usize = 1024;

/// A row is known by its slot, which is its number in `rows`. Slots are in the order of arrival.
pub struct WaitingRows {
    /// The level's input, and then the results of the windows that never wait.
    fields: Vec<FieldRef>,
    /// They are decoded, but an ordered dictionary is held as its codes.
    rows: RowStore,
    /// The entries of each ordered dictionary. Later ones only add to them.
    categories: Vec<Option<ArrayRef>>,
    arrivals: Vec<Arrival>,
    /// For each buffer that looks ahead.
    results: Vec<PartialResults>,
    is_released: KeyedColumn<bool>,
    counts: Counts,
    committed: Committed,
    release: Release,
    options: Options,
}

#[derive(Clone, Copy)]
struct Arrival {
    number: u64,
    /// That of the first row of its batch.
    batch: u64,
}

struct PartialResults {
    store: RowStore,
    row_of_slot: KeyedColumn<u32>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    waiting: usize,
    /// All slots before this one are released.
    first_waiting: usize,
}

#[derive(Default)]
struct Committed {
    counts: Counts,
    categories: Vec<Option<ArrayRef>>,
}

/// Finished rows.
pub struct Released {
    pub rows: usize,
    /// As [`WaitingRows::fields`].
    pub columns: Vec<ArrayRef>,
    /// For each buffer that looks ahead, a column for each of its windows.
    pub results: Vec<Vec<ArrayRef>>,
}

/// The types of an ordered dictionary's codes and entries.
fn ordered_types(field: &FieldRef) -> Option<[&DataType; 2]> {
    match field.data_type() {
        DataType::Dictionary(codes, entries) if field.dict_is_ordered() == Some(true) => {
            Some([codes, entries])
        }
        _ => None,
    }
}

impl WaitingRows {
    pub fn new(
        fields: Vec<FieldRef>,
        result_types: Vec<Vec<DataType>>,
        release: Release,
        options: &Options,
    ) -> Self {
        let stored_type = |field: &FieldRef| match ordered_types(field) {
            Some([codes, _]) => codes.clone(),
            None => decoded_type(field.data_type()),
        };
        let no_entries = |field| ordered_types(field).map(|[_, entries]| new_empty_array(entries));
        let categories = Vec::from_iter(fields.iter().map(no_entries));
        let partial = |types| PartialResults {
            store: RowStore::new(types),
            row_of_slot: KeyedColumn::new(NO_ROW),
        };
        Self {
            rows: RowStore::new(fields.iter().map(stored_type).collect()),
            committed: Committed { counts: Counts::default(), categories: categories.clone() },
            categories,
            fields,
            arrivals: Vec::new(),
            results: result_types.into_iter().map(partial).collect(),
            is_released: KeyedColumn::new(false),
            counts: Counts::default(),
            release,
            options: options.clone(),
        }
    }

    pub fn len(&self) -> usize {
        self.counts.waiting
    }

    /// Takes in a batch and the results that have become final, and gives the rows that may go.
    pub fn update(
        &mut self,
        columns: &[ArrayRef],
        rows: usize,
        first_arrival: u64,
        results: Vec<FinalResults>,
    ) -> Result<Released> {
        let first_new = self.arrivals.len();
        let stored = self.stored_form(columns)?;
        self.rows.append_rows(&stored, &Vec::from_iter(0..rows as u32))?;
        let numbers = first_arrival..first_arrival + rows as u64;
        self.arrivals.extend(numbers.map(|number| Arrival { number, batch: first_arrival }));
        self.counts.waiting += rows;

        let mut old_slots = Vec::new();
        for (partial, FinalResults { columns, arrivals }) in self.results.iter_mut().zip(results) {
            let slot_of = |&number: &u64| match number.checked_sub(first_arrival) {
                Some(row) => (row < rows as u64).then_some(first_new + row as usize),
                None => self.arrivals.binary_search_by_key(&number, |it| it.number).ok(),
            };
            let slots: Option<Vec<u32>> =
                arrivals.iter().map(|it| Some(slot_of(it)? as u32)).collect();
            let slots = slots.ok_or_else(|| damaged("a result has no row"))?;
            let row_of_slot = partial.row_of_slot.for_writing(&slots, self.arrivals.len());
            for (&slot, row) in slots.iter().zip(partial.store.len() as u32..) {
                row_of_slot[slot as usize] = row;
            }
            partial.store.append_rows(&columns, &Vec::from_iter(0..slots.len() as u32))?;
            old_slots.extend(slots.into_iter().filter(|&slot| (slot as usize) < first_new));
        }
        let slots = self.releasable(old_slots, first_new)?;
        self.release(&slots)
    }

    fn stored_form(&mut self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let stored = |(column, categories): (&ArrayRef, &mut Option<ArrayRef>)| {
            let Some(known) = categories else { return decode(column) };
            let dictionary = column.as_any_dictionary();
            if dictionary.values().len() > known.len() {
                *known = dictionary.values().clone();
            }
            Ok(make_array(dictionary.keys().to_data()))
        };
        columns.iter().zip(&mut self.categories).map(stored).collect()
    }

    fn is_final(&self, slot: u32) -> bool {
        self.results.iter().all(|partial| *partial.row_of_slot.get(slot) != NO_ROW)
    }

    /// The slots of the rows that haven't been released, in order.
    pub fn slots(&self) -> Vec<u32> {
        let slots = self.counts.first_waiting as u32..self.arrivals.len() as u32;
        slots.filter(|&slot| !self.is_released.get(slot)).collect()
    }

    /// The slots of the rows that may go, in order. Of the old ones, `changed` have got a result.
    fn releasable(&self, mut changed: Vec<u32>, first_new: usize) -> Result<Vec<u32>> {
        let end = self.arrivals.len() as u32;
        Ok(match &self.release {
            Release::WhenFinal => {
                changed.sort_unstable();
                changed.dedup();
                changed.extend(first_new as u32..end);
                changed.retain(|&slot| self.is_final(slot) && !self.is_released.get(slot));
                changed
            }
            Release::InArrivalOrder => (self.counts.first_waiting as u32..end)
                .take_while(|&slot| self.is_final(slot))
                .collect(),
            Release::InOrderWithin { keys, order } => {
                self.releasable_in_order(keys, order.as_deref())?
            }
        })
    }

    fn releasable_in_order(&self, keys: &[usize], order: Option<&[OrderKey]>) -> Result<Vec<u32>> {
        let slots = self.slots();
        let key_columns = self.columns(keys, &slots)?;
        let types = key_columns.iter().map(|column| column.data_type().clone()).collect();
        let ids = KeyIndex::new(types, &self.options).ids(&key_columns, slots.len())?;
        let places = match order {
            Some(order) => self.places_in(order, &slots)?,
            None => slots.iter().map(|&slot| self.arrivals[slot as usize].batch).collect(),
        };
        let mut first_open = vec![u64::MAX; slots.len()];
        for row in (0..slots.len()).filter(|&row| !self.is_final(slots[row])) {
            first_open[ids[row] as usize] = places[row].min(first_open[ids[row] as usize]);
        }
        let rows = (0..slots.len()).filter(|&row| places[row] < first_open[ids[row] as usize]);
        Ok(rows.map(|row| slots[row]).collect())
    }

    /// Where each of these rows stands among them, in the order of some columns.
    fn places_in(&self, order: &[OrderKey], slots: &[u32]) -> Result<Vec<u64>> {
        let columns = Vec::from_iter(order.iter().filter_map(|key| key.operand.index()));
        let batch = batch_of(self.columns(&columns, slots)?, slots.len())?;
        let mut order = order.to_vec();
        for (position, key) in order.iter_mut().enumerate() {
            if let Source::Column { index, .. } = &mut key.operand.source {
                *index = position;
            }
        }
        let mut places = Vec::from_iter(0..slots.len() as u64);
        let sorted = sort_order(&batch, &order, &self.options)?.unwrap_or_default();
        sorted.into_iter().zip(0..).for_each(|(row, place)| places[row as usize] = place);
        Ok(places)
    }

    fn release(&mut self, slots: &[u32]) -> Result<Released> {
        let is_released = self.is_released.for_writing(slots, self.arrivals.len());
        slots.iter().for_each(|&slot| is_released[slot as usize] = true);
        self.counts.waiting -= slots.len();
        let later = &is_released[self.counts.first_waiting..];
        self.counts.first_waiting += later.iter().take_while(|&&is_released| is_released).count();

        let columns = self.rows.take(slots)?.into_iter().enumerate();
        let columns = columns.map(|(position, stored)| self.callers_form(position, stored));
        let results =
            self.results.iter().map(|partial| partial.store.take(&partial.rows_of(slots)));
        Ok(Released {
            rows: slots.len(),
            columns: columns.collect::<Result<_>>()?,
            results: results.collect::<Result<_>>()?,
        })
    }

    /// Some columns of these rows, decoded.
    pub fn columns(&self, positions: &[usize], slots: &[u32]) -> Result<Vec<ArrayRef>> {
        let decoded = |(&position, stored): (&usize, ArrayRef)| match self.categories[position] {
            Some(_) => decode(&self.callers_form(position, stored)?),
            None => Ok(stored),
        };
        positions.iter().zip(self.rows.take_columns(positions, slots)?).map(decoded).collect()
    }

    fn callers_form(&self, position: usize, stored: ArrayRef) -> Result<ArrayRef> {
        let field = &self.fields[position];
        let encoded = match &self.categories[position] {
            Some(entries) => dictionary_of(field.data_type(), &stored, entries),
            None => encoded_as(field.data_type(), stored),
        };
        encoded.map_err(|error| error.in_column(field.name()))
    }

    pub fn end_transaction(&mut self, is_committed: bool) {
        if !is_committed {
            self.rows.roll_back();
            self.is_released.roll_back();
            for partial in &mut self.results {
                partial.store.roll_back();
                partial.row_of_slot.roll_back();
            }
            self.arrivals.truncate(self.rows.len());
            self.counts = self.committed.counts;
            self.categories.clone_from(&self.committed.categories);
            return;
        }
        self.is_released.commit();
        self.results.iter_mut().for_each(|partial| partial.row_of_slot.commit());
        let released = self.arrivals.len() - self.counts.waiting;
        if released > self.counts.waiting + MIN_RELEASED_ROWS.min(self.options.block_rows) {
            self.compact();
        }
        self.rows.commit();
        self.results.iter_mut().for_each(|partial| partial.store.commit());
        self.committed = Committed { counts: self.counts, categories: self.categories.clone() };
    }

    /// Drops the rows that were released.
    fn compact(&mut self) {
        let slots = self.slots();
        self.rows.retain(&slots);
        self.arrivals = slots.iter().map(|&slot| self.arrivals[slot as usize]).collect();
        self.is_released = KeyedColumn::new(false);
        self.counts.first_waiting = 0;
        for partial in &mut self.results {
            partial.row_of_slot.retain(&slots);
            partial.store.retain_listed(partial.row_of_slot.committed_mut());
        }
    }

    pub fn save(&self, slots: &[u32], out: &mut Encoder) -> Result<()> {
        out.put(&slots.len());
        for &slot in slots {
            let Arrival { number, batch } = self.arrivals[slot as usize];
            out.put(&[number, batch]);
        }
        for entries in self.categories.iter().flatten() {
            save_columns(vec![entries.clone()], entries.len(), out)?;
        }
        self.rows.save(slots, out)?;
        self.results.iter().try_for_each(|it| it.store.save_listed(it.rows_of(slots), out))
    }

    /// Adds saved rows, whose arrival numbers lie below `arrivals` and then count from its start.
    pub fn load(&mut self, arrivals: std::ops::Range<u64>, input: &mut Decoder) -> Result<()> {
        let first = self.arrivals.len();
        let count = input.get_len()?;
        for _ in 0..count {
            let [number, batch] = input.get::<[u64; 2]>()?.map(|it| arrivals.start + it);
            if number >= arrivals.end
                || self.arrivals.last().is_some_and(|last| last.number >= number)
            {
                return Err(damaged("its waiting rows are out of order"));
            }
            self.arrivals.push(Arrival { number, batch });
        }
        for known in self.categories.iter_mut().flatten() {
            let entries = load_columns(&[known.data_type().clone()], None, input)?.remove(0);
            if entries.len() > known.len() {
                *known = entries;
            }
        }
        self.rows.append(self.rows.read(count, input)?, count)?;
        self.counts.waiting += count;
        for partial in &mut self.results {
            let rows = partial.store.load_listed(count, input)?;
            rows.into_iter()
                .zip(first as u32..)
                .for_each(|(row, slot)| partial.row_of_slot.set(slot, row));
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let of_results = self.results.iter().map(|it| it.store.bytes() + it.row_of_slot.bytes());
        self.rows.bytes() + 2 * size_of_val(&self.arrivals[..]) + of_results.sum::<usize>()
    }
}

impl PartialResults {
    fn rows_of(&self, slots: &[u32]) -> Vec<u32> {
        slots.iter().map(|&slot| *self.row_of_slot.get(slot)).collect()
    }
}

pub fn dictionary_of(
    data_type: &DataType,
    codes: &ArrayRef,
    entries: &ArrayRef,
) -> Result<ArrayRef> {
    let data = codes.to_data().into_builder().data_type(data_type.clone());
    Ok(make_array(data.child_data(vec![entries.to_data()]).build()?))
}

/// Decoded values in a type that may be a dictionary or runs.
fn encoded_as(data_type: &DataType, values: ArrayRef) -> Result<ArrayRef> {
    let rows = values.len() as u32;
    let numbers = |numbers, data_type| {
        cast_strictly(&(Arc::new(UInt32Array::from_iter_values(numbers)) as ArrayRef), data_type)
    };
    match data_type {
        DataType::Dictionary(codes, entries) => {
            let entries = encoded_as(entries, values)?;
            match numbers(0..rows, codes) {
                // Arrow counts only a null code as a null.
                Ok(codes) => {
                    let codes =
                        codes.to_data().into_builder().nulls(entries.logical_nulls()).build()?;
                    dictionary_of(data_type, &make_array(codes), &entries)
                }
                // There are more rows than codes, so equal values must share theirs.
                Err(_) => cast_strictly(&entries, data_type),
            }
        }
        DataType::RunEndEncoded(ends, runs) => {
            let children =
                [numbers(1..rows + 1, ends.data_type())?, encoded_as(runs.data_type(), values)?];
            let data = ArrayData::builder(data_type.clone()).len(rows as usize);
            Ok(make_array(data.child_data(children.map(|it| it.to_data()).into()).build()?))
        }
        _ => Ok(values),
    }
}

//! The order of an ordered dictionary's categories, over batches whose dictionaries may differ.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, UInt32Array, new_empty_array};
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;

use crate::columns::decode::decode;
use crate::columns::take::{concat, take, take_nullable};
use crate::spec::{Error, Result};

/// The categories seen so far in one column. A category's rank never changes, so a later dictionary
/// may omit categories, but may add new ones only after the last known one.
#[derive(Debug)]
pub struct Categories {
    /// The category values, indexed by rank.
    values: ArrayRef,
    /// Encodes a value as bytes that compare as it does.
    converter: RowConverter,
    rank_of: HashMap<Box<[u8]>, u32>,
    /// The last dictionary and its entries' ranks, since most batches share one.
    last: Option<(ArrayRef, ArrayRef)>,
    must_ascend: bool,
}

impl Categories {
    pub fn new(value_type: &DataType, must_ascend: bool) -> Result<Self> {
        Ok(Self {
            values: new_empty_array(value_type),
            converter: RowConverter::new(vec![SortField::new(value_type.clone())])?,
            rank_of: HashMap::new(),
            last: None,
            must_ascend,
        })
    }

    /// The rank of each entry of a dictionary, as UInt32. A null has none.
    pub fn rank_entries(&mut self, entries: &ArrayRef) -> Result<ArrayRef> {
        if let Some((known, ranks)) = &self.last
            && known.to_data().ptr_eq(&entries.to_data())
        {
            return Ok(ranks.clone());
        }
        let ranks: ArrayRef = Arc::new(self.merge(&decode(entries)?)?);
        self.last = Some((entries.clone(), ranks.clone()));
        Ok(ranks)
    }

    /// The rank of each row of a dictionary array.
    pub fn rank_rows(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let column = column.as_any_dictionary();
        decode(&column.with_values(self.rank_entries(column.values())?))
    }

    /// The rank of each of some plain values. It is null for one that is no category.
    #[cfg(feature = "expr")]
    pub fn look_up(&self, values: &ArrayRef) -> Result<UInt32Array> {
        let encoded = self.converter.convert_columns(std::slice::from_ref(values))?;
        Ok(encoded.iter().map(|value| self.rank_of.get(value.data()).copied()).collect())
    }

    /// The categories in their order.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    /// Forgets all categories but the first.
    pub fn truncate(&mut self, len: usize) {
        if len < self.values.len() {
            self.values = self.values.slice(0, len);
            self.rank_of.retain(|_, rank| (*rank as usize) < len);
            self.last = None;
        }
    }

    /// Maps ranks, or lists of ranks, back to category values of `decoded_type`.
    pub fn decode(&self, ranks: &ArrayRef, decoded_type: &DataType) -> Result<ArrayRef> {
        match (ranks.as_list_opt::<i32>(), decoded_type) {
            (Some(lists), DataType::List(item)) => {
                let items = take_nullable(&self.values, lists.values().as_primitive())?;
                let offsets = lists.offsets().clone();
                let nulls = lists.nulls().cloned();
                Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls)?))
            }
            _ => take_nullable(&self.values, ranks.as_primitive()),
        }
    }

    /// Adds a dictionary's new categories, and returns the rank of each of its entries.
    fn merge(&mut self, entries: &ArrayRef) -> Result<UInt32Array> {
        let encoded = self.converter.convert_columns(std::slice::from_ref(entries))?;
        let nulls = entries.logical_nulls();
        let mut ranks = Vec::with_capacity(entries.len());
        // The distinct ranks seen so far in this dictionary, in ascending order.
        let mut listed: Vec<u32> = Vec::new();
        let mut new_entries = Vec::new();
        for (entry, value) in encoded.iter().enumerate() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(entry)) {
                ranks.push(None);
                continue;
            }
            let count = self.rank_of.len() as u32;
            let least_next = listed.last().map_or(0, |rank| rank + 1);
            let rank = match self.rank_of.get(value.data()) {
                Some(&rank) if rank >= least_next => rank,
                Some(&rank) if listed.binary_search(&rank).is_ok() => {
                    ranks.push(Some(rank));
                    continue;
                }
                None if least_next == count => {
                    self.rank_of.insert(value.data().into(), count);
                    new_entries.push(entry as u32);
                    count
                }
                Some(_) | None => {
                    return Err(Error::invalid_data(
                        "its ordered categories differ between chunks of rows, and so have no \
                         one order; give every batch the same dictionary",
                    ));
                }
            };
            listed.push(rank);
            ranks.push(Some(rank));
        }
        if !new_entries.is_empty() {
            self.values = concat(&[self.values.clone(), take(entries, new_entries)?])?;
            self.check_ascending()?;
        }
        Ok(ranks.into())
    }

    fn check_ascending(&self) -> Result<()> {
        let values = std::slice::from_ref(&self.values);
        if self.must_ascend && !self.converter.convert_columns(values)?.iter().is_sorted() {
            return Err(Error::invalid_data(
                "a distance along ordered categories needs them in the order of their values",
            ));
        }
        Ok(())
    }
}

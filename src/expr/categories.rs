//! Keeps the order of categories for values that were computed from an ordered dictionary.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, PoisonError, RwLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};

use crate::keys::categories::Categories;
use crate::spec::{Result, decoded_type};

/// The categories of some input columns, by position. All programs of one table or stream share
/// them, since `lag` and `lead` move values into batches whose dictionaries may lack them.
#[derive(Clone, Default)]
pub struct CategoryOrders(Arc<RwLock<BTreeMap<usize, Categories>>>);

impl CategoryOrders {
    /// Learns the dictionaries that the batches have in a column.
    pub(super) fn observe(&self, column: usize, batches: &[RecordBatch]) -> Result<()> {
        let mut dictionaries: Vec<&ArrayRef> =
            batches.iter().map(|batch| batch.column(column).as_any_dictionary().values()).collect();
        // Any batch may be the one that lists all categories.
        dictionaries.sort_by_key(|entries| Reverse(entries.len()));
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for entries in dictionaries {
            let categories = match known.entry(column) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(Categories::new(&decoded_type(entries.data_type()), false)?)
                }
            };
            let name = batches[0].schema_ref().field(column).name();
            categories.rank_entries(entries).map_err(|error| error.in_column(name))?;
        }
        Ok(())
    }

    /// The column must have been observed.
    pub(super) fn with<R>(&self, column: usize, read: impl FnOnce(&Categories) -> R) -> R {
        read(&self.0.read().unwrap_or_else(PoisonError::into_inner)[&column])
    }
}

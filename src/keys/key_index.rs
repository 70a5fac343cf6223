//! Dense ids for keys that last across batches.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::key_table::{KeyTable, first_rows};
use crate::columns::decode::decode;
use crate::columns::row_store::RowStore;
use crate::columns::take::take;
use crate::kernels::keyed::{Decoder, Encoder, KeyStates};
use crate::spec::{Error, Options, Result};

/// Numbers the keys from 0, in order of first appearance. The keys themselves are kept as Arrow, so that
/// nothing saved depends on a hash.
pub struct KeyIndex {
    table: KeyTable,
    /// A row for each id.
    values: RowStore,
}

impl KeyIndex {
    /// For keys of these decoded types. Without any, all rows have one key.
    pub fn new(types: Vec<DataType>, options: &Options) -> Self {
        Self { table: KeyTable::with_undo_log(types.len(), options), values: RowStore::new(types) }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// The keys, with a row for each id.
    pub fn values(&self) -> &RowStore {
        &self.values
    }

    /// The id of each row. A new key gets the next one.
    pub fn ids(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let known = self.len();
        let ids = self.table.ids(columns, rows)?;
        if self.table.len() > known {
            let new_rows = Vec::from_iter(first_rows(&ids, known));
            let new_values = columns.iter().map(|column| decode(&take(column, new_rows.clone())?));
            let new_values = new_values.collect::<Result<Vec<_>>>()?;
            self.values.append_rows(&new_values, &Vec::from_iter(0..new_rows.len() as u32))?;
        }
        Ok(ids)
    }
}

impl KeyStates for KeyIndex {
    fn commit(&mut self) {
        self.table.commit();
        self.values.commit();
    }

    fn roll_back(&mut self) {
        self.table.roll_back();
        self.values.roll_back();
    }

    fn retain(&mut self, keys: &[u32]) {
        let empty = Self::new(self.values.types().to_vec(), self.table.options());
        let mut values = std::mem::replace(self, empty).values;
        values.retain(keys);
        for (columns, rows) in values.chunks() {
            self.table.ids(columns, rows).expect("these keys have been coded before");
        }
        self.values = values;
        self.commit();
    }

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        self.values.save(keys, out)
    }

    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()> {
        let columns = self.values.read(keys.len(), input)?;
        self.ids(&columns, keys.len())?;
        if self.len() < keys.end {
            return Err(Error::invalid_data("the states have a key in common"));
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.values.bytes() + self.table.bytes()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int64Array, StringArray};
    use rand::prelude::*;

    use super::*;

    #[test]
    fn ids_follow_the_committed_keys_even_if_hashes_collide() {
        let mut rng = StdRng::seed_from_u64(3);
        for weak_hash in [false, true] {
            let options = Options { weak_hash, ..Options::default() };
            let mut index = KeyIndex::new(vec![DataType::Utf8, DataType::Int64], &options);
            let mut committed: Vec<(Option<String>, i64)> = Vec::new();
            for _ in 0..150 {
                let mut key = |_| {
                    let text = rng.random_range(0..12).to_string().repeat(rng.random_range(1..9));
                    (rng.random_bool(0.9).then_some(text), rng.random_range(0..3))
                };
                let rows = Vec::from_iter((0..10).map(&mut key));
                let columns: [ArrayRef; 2] = [
                    Arc::new(StringArray::from_iter(rows.iter().map(|it| it.0.clone()))),
                    Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.1))),
                ];
                let mut known = committed.clone();
                for (row, id) in rows.iter().zip(index.ids(&columns, rows.len()).unwrap()) {
                    known.extend((!known.contains(row)).then(|| row.clone()));
                    assert_eq!(&known[id as usize], row);
                }
                if rng.random_bool(0.5) {
                    index.roll_back();
                    continue;
                }
                index.commit();
                let kept =
                    Vec::from_iter((0..known.len() as u32).filter(|_| rng.random_bool(0.98)));
                index.retain(&kept);
                committed = kept.iter().map(|&id| known[id as usize].clone()).collect();
            }
        }
    }
}

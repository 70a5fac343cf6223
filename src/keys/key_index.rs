//! Dense ids for keys that last across batches.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::bloom_filter::BloomFilter;
use super::coder::{ABSENT, Coder, CoderMark};
use super::hash_key::{Key, KeyHasher};
use super::key_block::{KeyBlock, KeyLoader};
use super::sortable::Sortable;
use crate::columns::decode::{decode, dictionary_keys};
use crate::columns::row_store::RowStore;
use crate::columns::take::take;
use crate::kernels::keyed::{Decoder, Encoder, KeyStates};
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::{Error, Options, Result};

/// Looking up a key takes as long as so many rows of a cheap kernel do.
const LOOKUP_COST: usize = 12;

/// Numbers the keys from 0, in order of first appearance.
///
/// Each column is dictionary encoded on its own, and each further column's code is then paired with the
/// id so far. The keys themselves are kept as Arrow, so that nothing saved depends on a hash.
pub struct KeyIndex {
    columns: Vec<LoggedCoder>,
    pairs: Vec<LoggedCoder>,
    /// A row for each id.
    values: RowStore,
    options: Options,
}

/// A hash table that can forget its latest keys.
struct LoggedCoder {
    coder: Coder,
    committed: CoderMark,
    new_words: Vec<u64>,
}

impl LoggedCoder {
    fn new(options: &Options) -> Self {
        let coder = Coder::new(KeyHasher::new(options));
        Self { committed: coder.mark(), coder, new_words: Vec::new() }
    }

    fn code_column(&mut self, column: &ArrayRef, options: &Options) -> Result<Vec<u32>> {
        if small_dictionary(column).is_some() {
            let mut codes = vec![0; column.len()];
            self.find_column(column, &mut codes, None, options)?;
            if !codes.contains(&ABSENT) {
                return Ok(codes);
            }
        }
        let hasher = self.coder.hasher().clone();
        with_loader(column, &hasher, options, |loader| {
            self.code(loader, column.len(), options.schedule())
        })
    }

    /// Writes each row's code, or else [`ABSENT`].
    fn find_column(
        &self,
        column: &ArrayRef,
        codes: &mut [u32],
        filter: Option<&BloomFilter>,
        options: &Options,
    ) -> Result<()> {
        let Some(entries) = small_dictionary(column) else {
            let find = |loader: KeyLoader| self.find(loader, codes, filter, options.schedule());
            return with_loader(column, self.coder.hasher(), options, find);
        };
        let mut of_entry = vec![0; entries.len()];
        self.find_column(entries, &mut of_entry, filter, options)?;
        // A null row's entry is arbitrary.
        let last = entries.len() - 1;
        let entry_of_row = dictionary_keys(column)?;
        let pairs = codes.iter_mut().zip(&entry_of_row);
        pairs.for_each(|(code, &entry)| *code = of_entry[last.min(entry as usize)]);
        if let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) {
            let mut null_code = [ABSENT];
            self.coder.find_keys(&[Key::NULL], &mut null_code);
            (!nulls.inner()).set_indices().for_each(|row| codes[row] = null_code[0]);
        }
        Ok(())
    }

    /// A block goes through the filter if most keys of the block before were absent.
    fn find(
        &self,
        loader: KeyLoader,
        codes: &mut [u32],
        filter: Option<&BloomFilter>,
        schedule: Schedule,
    ) {
        let mut block = KeyBlock::default();
        let mut are_most_absent = false;
        for (rows, codes) in schedule.blocks(0..codes.len()).zip(codes.chunks_mut(schedule.block)) {
            block.load(loader, rows);
            match filter.filter(|_| are_most_absent) {
                Some(filter) => block.find_filtered(&self.coder, filter, codes),
                None if block.find(&self.coder, codes) => continue,
                None => {}
            }
            let absent = codes.iter().map(|&code| u32::from(code == ABSENT)).sum::<u32>();
            are_most_absent = absent as usize > codes.len() / 2;
        }
    }

    /// The code of each of so many rows.
    fn code(&mut self, loader: KeyLoader, rows: usize, schedule: Schedule) -> Vec<u32> {
        let mut codes = vec![0; rows];
        let task_rows = schedule.task_rows();
        for (rows, codes) in chunk_ranges(0..rows, task_rows).zip(codes.chunks_mut(task_rows)) {
            self.code_rows(loader, rows, codes, schedule);
        }
        codes
    }

    /// All threads look the keys up, and then one adds those that are new.
    fn code_rows(
        &mut self,
        loader: KeyLoader,
        rows: Range<usize>,
        codes: &mut [u32],
        schedule: Schedule,
    ) {
        let schedule = schedule.for_rows(LOOKUP_COST * rows.len());
        let blocks = chunk_ranges(rows, schedule.block).zip(codes.chunks_mut(schedule.block));
        let unfinished = schedule.map(blocks.collect(), |(rows, codes)| {
            let mut block = KeyBlock::default();
            block.load(loader, rows);
            (!block.find(&self.coder, codes)).then_some((block, codes))
        });
        for (mut block, codes) in unfinished.into_iter().flatten() {
            let known = self.coder.len();
            block.add(&mut self.coder, codes);
            if self.coder.len() > known {
                let keys = block.keys();
                self.new_words.extend(first_rows(codes, known).map(|row| keys[row as usize].word));
            }
        }
    }
}

/// The entries of a dictionary array, if looking those up is less work than looking up its rows.
fn small_dictionary(column: &ArrayRef) -> Option<&ArrayRef> {
    let entries = column.as_any_dictionary_opt()?.values();
    (1..=column.len() / 2).contains(&entries.len()).then_some(entries)
}

fn with_loader<R>(
    column: &ArrayRef,
    hasher: &KeyHasher,
    options: &Options,
    work: impl FnOnce(KeyLoader) -> R,
) -> Result<R> {
    let column = Sortable::new(column, options)?;
    Ok(work(KeyLoader {
        words: &|first, out| column.load_words(first, out),
        keys: &|first, out| column.load_keys(first, hasher, out),
    }))
}

/// Writes a word for each row from `first` on, which pairs its id so far with its code in one more column.
fn load_pairs(ids: &[u32], codes: &[u32], first: usize, out: &mut [u64]) -> bool {
    for (word, (&id, &code)) in out.iter_mut().zip(ids[first..].iter().zip(&codes[first..])) {
        *word = u64::from(id) << 32 | u64::from(code);
    }
    true
}

/// The row in which each id from `known` on first appears.
fn first_rows(ids: &[u32], mut known: usize) -> impl Iterator<Item = u32> {
    (0..ids.len() as u32).filter(move |&row| {
        let is_new = ids[row as usize] as usize == known;
        known += usize::from(is_new);
        is_new
    })
}

impl KeyIndex {
    /// For keys of these decoded types. Without any, all rows have one key.
    pub fn new(types: Vec<DataType>, options: &Options) -> Self {
        Self {
            columns: types.iter().map(|_| LoggedCoder::new(options)).collect(),
            pairs: types.iter().skip(1).map(|_| LoggedCoder::new(options)).collect(),
            values: RowStore::new(types),
            options: options.clone(),
        }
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
        let ids = self.code(columns, rows)?;
        let last_coder = self.pairs.last().or(self.columns.first());
        if last_coder.map_or(rows.min(1), |it| it.coder.len()) > known {
            let new_rows = Vec::from_iter(first_rows(&ids, known));
            let new_values = columns.iter().map(|column| decode(&take(column, new_rows.clone())?));
            let new_values = new_values.collect::<Result<Vec<_>>>()?;
            self.values.append_rows(&new_values, &Vec::from_iter(0..new_rows.len() as u32))?;
        }
        Ok(ids)
    }

    /// What [`Self::find`] needs. They hold until a key is added.
    #[cfg(feature = "expr")]
    pub fn bloom_filters(&self) -> Vec<BloomFilter> {
        self.columns.iter().chain(&self.pairs).map(|_| BloomFilter::default()).collect()
    }

    /// Writes the id of each row, or else [`ABSENT`], and adds no key. It stays on the calling thread.
    #[cfg(feature = "expr")]
    pub fn find(
        &self,
        columns: &[ArrayRef],
        filters: &[BloomFilter],
        ids: &mut [u32],
    ) -> Result<()> {
        let Some((first, further)) = columns.split_first() else {
            ids.fill(if self.len() == 0 { ABSENT } else { 0 });
            return Ok(());
        };
        let (column_filters, pair_filters) = filters.split_at(columns.len());
        self.columns[0].find_column(first, ids, Some(&column_filters[0]), &self.options)?;
        let mut codes = vec![0; if further.is_empty() { 0 } else { ids.len() }];
        for (pair, column) in further.iter().enumerate() {
            let filter = Some(&column_filters[pair + 1]);
            self.columns[pair + 1].find_column(column, &mut codes, filter, &self.options)?;
            let earlier = ids.to_vec();
            let pairs = |first, out: &mut [u64]| load_pairs(&earlier, &codes, first, out);
            let filter = Some(&pair_filters[pair]);
            self.pairs[pair].find(
                KeyLoader::of_words(&pairs),
                ids,
                filter,
                self.options.schedule(),
            );
        }
        Ok(())
    }

    fn code(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let schedule = self.options.schedule();
        let mut ids: Vec<u32> = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            let codes = self.columns[position].code_column(column, &self.options)?;
            let pairs = |first, out: &mut [u64]| load_pairs(&ids, &codes, first, out);
            ids = match position.checked_sub(1) {
                Some(pair) => self.pairs[pair].code(KeyLoader::of_words(&pairs), rows, schedule),
                None => codes,
            };
        }
        ids.resize(rows, 0);
        Ok(ids)
    }

    fn coders(&mut self) -> impl Iterator<Item = &mut LoggedCoder> {
        self.columns.iter_mut().chain(&mut self.pairs)
    }
}

impl KeyStates for KeyIndex {
    fn commit(&mut self) {
        for logged in self.coders() {
            logged.committed = logged.coder.mark();
            logged.new_words = Vec::new();
        }
        self.values.commit();
    }

    fn roll_back(&mut self) {
        for logged in self.coders() {
            logged.coder.rewind(logged.committed, &std::mem::take(&mut logged.new_words));
        }
        self.values.roll_back();
    }

    fn retain(&mut self, keys: &[u32]) {
        let empty = Self::new(self.values.types().to_vec(), &self.options);
        let mut values = std::mem::replace(self, empty).values;
        values.retain(keys);
        for (columns, rows) in values.chunks() {
            self.code(columns, rows).expect("these keys have been coded before");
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
        let coders = self.columns.iter().chain(&self.pairs);
        self.values.bytes() + coders.map(|it| it.coder.bytes_of_keys()).sum::<usize>()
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

//! A hash table of keys that have any number of columns, and come in any encoding.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::bloom_filter::BloomFilter;
use super::coder::{ABSENT, Coder, CoderMark};
use super::hash_key::{Key, KeyHasher};
use super::key_block::{KeyBlock, KeyLoader};
use super::sortable::Sortable;
use crate::columns::decode::dictionary_keys;
use crate::columns::take::take;
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::{Options, Result};

/// Looking up a key takes as long as so many rows of a cheap kernel do.
const LOOKUP_COST: usize = 12;

/// Numbers the keys from 0, in order of first appearance.
///
/// Each column is dictionary encoded on its own, and each further column's code is then paired with the
/// id so far.
pub struct KeyTable {
    columns: Vec<LoggedCoder>,
    pairs: Vec<LoggedCoder>,
    /// Without a column, all rows have one key.
    has_rows: bool,
    had_rows_at_commit: bool,
    options: Options,
}

impl KeyTable {
    /// For keys of so many columns. It can roll back.
    pub fn with_undo_log(width: usize, options: &Options) -> Self {
        Self::of(width, options, || LoggedCoder::new(Coder::new(KeyHasher::new(options)), true))
    }

    /// The same for keys that are looked up far more often than they are added. It can't roll back.
    #[cfg(feature = "expr")]
    pub fn for_lookups(width: usize, options: &Options) -> Self {
        Self::of(width, options, || {
            LoggedCoder::new(Coder::half_full(KeyHasher::new(options)), false)
        })
    }

    fn of(width: usize, options: &Options, coder: impl Fn() -> LoggedCoder) -> Self {
        Self {
            columns: (0..width).map(|_| coder()).collect(),
            pairs: (1..width).map(|_| coder()).collect(),
            has_rows: false,
            had_rows_at_commit: false,
            options: options.clone(),
        }
    }

    pub fn len(&self) -> usize {
        let last = self.pairs.last().or(self.columns.first());
        last.map_or(usize::from(self.has_rows), |it| it.coder.len())
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The id of each row. A new key gets the next one.
    pub fn ids(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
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
        self.has_rows |= rows > 0;
        ids.resize(rows, 0);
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

    pub fn commit(&mut self) {
        for logged in self.columns.iter_mut().chain(&mut self.pairs) {
            logged.committed = logged.coder.mark();
            logged.new_words = Some(Vec::new());
        }
        self.had_rows_at_commit = self.has_rows;
    }

    pub fn roll_back(&mut self) {
        for logged in self.columns.iter_mut().chain(&mut self.pairs) {
            let words = logged.new_words.replace(Vec::new()).expect("it has an undo log");
            logged.coder.rewind(logged.committed, &words);
        }
        self.has_rows = self.had_rows_at_commit;
    }

    /// An estimate that follows from its keys alone.
    pub fn bytes(&self) -> usize {
        self.columns.iter().chain(&self.pairs).map(|it| it.coder.bytes_of_keys()).sum()
    }
}

/// A hash table that can forget its latest keys.
struct LoggedCoder {
    coder: Coder,
    committed: CoderMark,
    /// Absent if it has no undo log.
    new_words: Option<Vec<u64>>,
}

impl LoggedCoder {
    fn new(coder: Coder, has_undo_log: bool) -> Self {
        Self { committed: coder.mark(), coder, new_words: has_undo_log.then(Vec::new) }
    }

    fn code_column(&mut self, column: &ArrayRef, options: &Options) -> Result<Vec<u32>> {
        if small_dictionary(column).is_none() {
            return self.code_by_rows(column, options);
        }
        let mut codes = vec![0; column.len()];
        self.find_column(column, &mut codes, None, options)?;
        let absent = Bits::passing(&codes, |&code| code == ABSENT);
        let absent = Vec::from_iter(absent.ones().map(|row| row as u32));
        if !absent.is_empty() {
            let new_codes = self.code_by_rows(&take(column, absent.clone())?, options)?;
            absent.iter().zip(new_codes).for_each(|(&row, code)| codes[row as usize] = code);
        }
        Ok(codes)
    }

    fn code_by_rows(&mut self, column: &ArrayRef, options: &Options) -> Result<Vec<u32>> {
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
            if let Some(new_words) = self.new_words.as_mut().filter(|_| self.coder.len() > known) {
                let keys = block.keys();
                new_words.extend(first_rows(codes, known).map(|row| keys[row as usize].word));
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
pub fn first_rows(ids: &[u32], mut known: usize) -> impl Iterator<Item = u32> {
    (0..ids.len() as u32).filter(move |&row| {
        let is_new = ids[row as usize] as usize == known;
        known += usize::from(is_new);
        is_new
    })
}

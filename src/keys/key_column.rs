//! A partition or order key across many batches.

use std::cell::Cell;
use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use hashbrown::HashSet;

use super::hash_ids::hash_ids;
use super::hash_key::{Key, KeyHasher};
use super::ids::Ids;
use super::key_block::KeyLoader;
use super::sortable::{KeyValue, Sortable, Test};
use super::text_ranks::text_ranks;
use crate::columns::bytes::{Bytes, is_bytes};
use crate::columns::chunked::Chunked;
use crate::columns::source::{Indirect, join_nulls};
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::buffers;
use crate::runtime::schedule::Schedule;
use crate::spec::{Options, Result};

pub struct KeyColumn {
    pub chunks: Chunked<Sortable>,
    pub nulls: Option<NullBuffer>,
    /// For dictionary-encoded strings: the dictionary values, and each row's position among them.
    dictionary: Option<Indirect>,
    ids: OnceLock<Ids>,
    ranks: OnceLock<Ids>,
}

impl KeyColumn {
    /// `arrays` must have at least one row.
    pub fn new(arrays: &Chunked<ArrayRef>, options: &Options) -> Result<Self> {
        let schedule = options.schedule().for_rows(arrays.len());
        let parts =
            schedule.map(arrays.parts().iter().collect(), |array| Sortable::new(array, options));
        let chunks = arrays.with_parts(parts.into_iter().collect::<Result<_>>()?);
        let nulls = join_nulls(
            &arrays.with_parts(chunks.parts().iter().map(|it| it.nulls.clone()).collect()),
        );
        let first = arrays.parts()[0].as_any_dictionary_opt();
        let has_dictionary = first.is_some_and(|it| is_bytes(it.values().data_type()));
        let dictionary =
            has_dictionary.then(|| Indirect::of(arrays, true, schedule)).transpose()?;
        Ok(Self { chunks, nulls, dictionary, ids: OnceLock::new(), ranks: OnceLock::new() })
    }

    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    pub fn value(&self, row: usize) -> Option<KeyValue<'_>> {
        let (chunk, row) = self.chunks.locate(row);
        self.chunks.parts()[chunk].value(row)
    }

    fn text(&self, row: usize) -> &[u8] {
        match self.value(row) {
            Some(KeyValue::Bytes(bytes)) => bytes,
            Some(KeyValue::Number(_)) | None => &[],
        }
    }

    /// For each of the first `len` rows, whether `test` holds against the previous row. False for
    /// row 0.
    pub fn test_neighbors(&self, test: Test, len: usize, schedule: Schedule) -> Bits {
        let parts =
            schedule.for_rows(len).map(self.chunks.pieces(0..len).collect(), |(chunk, rows)| {
                let own = &self.chunks.parts()[chunk];
                let mut bits = own.test_neighbors(test, rows.len(), schedule);
                let first = self.chunks.rows_of(chunk).start;
                if first > 0 && test.passes(self.value(first - 1), own.value(0)) {
                    bits.set(0);
                }
                bits
            });
        Bits::concat(&parts)
    }

    /// Dictionary encodes a column of byte strings. Nulls get an id of their own.
    pub fn text_ids(&self, options: &Options) -> &Ids {
        self.ids.get_or_init(|| {
            let hasher = KeyHasher::new(options);
            let schedule = options.schedule();
            // A dictionary with far more entries than rows is a slice, or mostly unused.
            match self.dictionary.as_ref().filter(|it| it.values.len() <= 2 * self.len()) {
                Some(dictionary) => ids_by_entry(dictionary, &hasher, schedule),
                None => {
                    let loader = KeyLoader {
                        words: &|first, out| self.load_words(first, out),
                        keys: &|first, out| self.load_keys(first, &hasher, out),
                    };
                    hash_ids(self.len(), loader, &hasher, schedule)
                }
            }
        })
    }

    pub fn known_text_ids(&self) -> Option<&Ids> {
        self.ids.get()
    }

    /// Takes the ids that were found for the same values before.
    pub fn reuse_text_ids(&self, ids: Ids) {
        self.ids.get_or_init(|| ids);
    }

    fn load_words(&self, first: usize, out: &mut [u64]) -> bool {
        let are_inlined = Cell::new(true);
        self.chunks.load(first, out, |chunk, first, out| {
            are_inlined.set(are_inlined.get() && chunk.load_words(first, out));
        });
        are_inlined.get()
    }

    fn load_keys<'a>(&'a self, first: usize, hasher: &KeyHasher, out: &mut [Key<'a>]) {
        self.chunks.load(first, out, |chunk, first, out| chunk.load_keys(first, hasher, out));
    }

    /// Order-preserving ids for a column of byte strings. A null counts as the empty string.
    pub fn text_ranks(&self, options: &Options) -> &Ids {
        self.ranks.get_or_init(|| {
            let schedule = options.schedule();
            if self.ids.get().is_none()
                && self.dictionary.is_none()
                && seem_distinct(&[self], self.len())
            {
                let mut strings = vec![&[][..]; self.len()];
                schedule.map(
                    schedule
                        .tasks(0..self.len())
                        .into_iter()
                        .zip(strings.chunks_mut(schedule.task_rows()))
                        .collect(),
                    |(rows, out)| {
                        self.chunks.load(rows.start, out, |chunk, first, out| {
                            Bytes::of(&chunk.values).for_each(first, out, |bytes| bytes)
                        });
                    },
                );
                if let Some(nulls) = &self.nulls {
                    (!nulls.inner()).set_indices().for_each(|row| strings[row] = &[]);
                }
                return text_ranks(&strings, schedule);
            }
            let ids = self.text_ids(options);
            let first_rows = ids.first_rows(schedule);
            let strings = schedule.map(first_rows.chunks(schedule.task_rows()).collect(), |rows| {
                let text =
                    |&row: &u32| if row == Ids::UNUSED { &[] } else { self.text(row as usize) };
                rows.iter().map(text).collect::<Vec<_>>()
            });
            let ranks = text_ranks(&strings.concat(), schedule);
            ids.renumbered(&ranks.of_row, ranks.count, schedule)
        })
    }
}

/// Whether a sample has so few repeated keys that deduplicating them first wouldn't pay off.
///
/// A sample of `s` rows from `d` equally common keys has about `s² / 2d` repeats. With
/// `s² = 16 × rows`, 32 repeats mean that each key occurs in about four rows.
pub fn seem_distinct(columns: &[&KeyColumn], rows: usize) -> bool {
    let sample = rows.min(4 * rows.isqrt());
    let key = |step: usize| {
        Vec::from_iter(columns.iter().map(|column| column.value(step * rows / sample)))
    };
    let distinct: HashSet<_> = (0..sample).map(key).collect();
    sample - distinct.len() < 32
}

/// Computes ids by hashing each dictionary value once, instead of each row.
fn ids_by_entry(dictionary: &Indirect, hasher: &KeyHasher, schedule: Schedule) -> Ids {
    let entries = &dictionary.values;
    let loader = KeyLoader {
        words: &|_, _| false,
        keys: &|first, out| {
            entries.load(first, out, |values, first, out| {
                Bytes::of(values).for_each(
                    first,
                    out,
                    #[inline(always)]
                    |bytes| hasher.key_of_bytes(bytes),
                )
            })
        },
    };
    let of_entry = hash_ids(entries.len(), loader, hasher, schedule);
    let null_id = of_entry.count as u32;
    let positions = &dictionary.positions;
    let of_row = buffers::collect(schedule, 0..positions.len(), &|rows, sink| {
        let ids = positions.values()[rows.clone()]
            .iter()
            .map(|&entry| of_entry.of_row.get(entry as usize).copied().unwrap_or(null_id));
        match positions.nulls() {
            None => sink.extend(ids),
            Some(nulls) => sink.extend(
                ids.zip(rows).map(|(id, row)| if nulls.is_valid(row) { id } else { null_id }),
            ),
        }
    });
    Ids { of_row, count: of_entry.count + usize::from(positions.nulls().is_some()) }
}

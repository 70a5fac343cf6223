//! The rows that each key keeps for its later ones.
//!
//! All keys share one store, to which rows are only appended. A key's rows are a chain of segments of
//! it, so adding to them costs nothing for those that are there already.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use crate::columns::row_store::RowStore;
use crate::frames::Time;
use crate::kernels::keyed::{Decoder, Encoder, KeyStates, KeyedColumn, damaged};
use crate::spec::{Result, check_row_limit};

const NO_SEGMENT: u32 = u32::MAX;
/// So many rows that no key has stay in the store, however few are live.
const MIN_DEAD_ROWS: usize = 4096;

/// What a key keeps.
#[derive(Clone, Copy)]
pub struct KeyRows {
    last_segment: u32,
    pub len: u32,
    /// How many of the first were retained from evicted rows, such as the best row so far.
    pub retained: u32,
    /// How many of the last have no results yet.
    pub waiting: u32,
    /// The watermark that gives the first of those its results.
    pub due: Time,
}

impl KeyRows {
    pub const NONE: Self =
        Self { last_segment: NO_SEGMENT, len: 0, retained: 0, waiting: 0, due: Time::NEVER };

    /// For a key all of whose rows are yet to be [set](KeptRows::set).
    pub fn empty(retained: u32, waiting: u32, due: Time) -> Self {
        Self { retained, waiting, due, ..Self::NONE }
    }

    pub fn waiting(self, waiting: u32, due: Time) -> Self {
        Self { waiting, due, ..self }
    }
}

/// Consecutive rows of the store. Segments are in the order of their rows.
#[derive(Clone, Copy)]
struct Segment {
    first_row: u32,
    len: u32,
    previous: u32,
}

pub struct KeptRows {
    pub store: RowStore,
    segments: Vec<Segment>,
    committed_segments: usize,
    of_key: KeyedColumn<KeyRows>,
    /// The rows that are some key's.
    live_rows: usize,
    committed_live_rows: usize,
}

impl KeptRows {
    pub fn new(types: Vec<DataType>) -> Self {
        Self {
            store: RowStore::new(types),
            segments: Vec::new(),
            committed_segments: 0,
            of_key: KeyedColumn::new(KeyRows::NONE),
            live_rows: 0,
            committed_live_rows: 0,
        }
    }

    pub fn of(&self, key: u32) -> KeyRows {
        *self.of_key.get(key)
    }

    /// The number of a key's last row in the store.
    pub fn last_row(&self, key: u32) -> Option<u32> {
        let segment = self.segments.get(self.of(key).last_segment as usize)?;
        Some(segment.first_row + segment.len - 1)
    }

    /// Appends the numbers of a key's rows in the store, in their order.
    pub fn list_rows(&self, key: u32, out: &mut Vec<u32>) {
        let start = out.len();
        let mut next = self.of(key).last_segment;
        while let Some(segment) = self.segments.get(next as usize) {
            out.extend((segment.first_row..segment.first_row + segment.len).rev());
            next = segment.previous;
        }
        out[start..].reverse();
    }

    /// Gives a key the rows that it has in `kept`, and after them these `rows` of the store. Those must
    /// follow all rows that were given to a key before.
    pub fn set(&mut self, key: u32, mut kept: KeyRows, rows: Range<usize>) {
        if !rows.is_empty() {
            let len = rows.len() as u32;
            let segment =
                Segment { first_row: rows.start as u32, len, previous: kept.last_segment };
            kept.last_segment = self.segments.len() as u32;
            kept.len += len;
            self.segments.push(segment);
        }
        self.live_rows = self.live_rows + kept.len as usize - self.of(key).len as usize;
        self.of_key.set(key, kept);
    }

    /// Drops the rows that no key has.
    fn compact(&mut self) {
        let mut new_numbers = vec![NO_SEGMENT; self.segments.len()];
        for kept in self.of_key.committed_mut() {
            let mut next = kept.last_segment;
            while let Some(segment) = self.segments.get(next as usize) {
                new_numbers[next as usize] = 0;
                next = segment.previous;
            }
        }
        let renumbered =
            |numbers: &[u32], old: u32| numbers.get(old as usize).copied().unwrap_or(NO_SEGMENT);
        let mut rows = Vec::new();
        for (number, old) in std::mem::take(&mut self.segments).into_iter().enumerate() {
            if new_numbers[number] != NO_SEGMENT {
                new_numbers[number] = self.segments.len() as u32;
                let previous = renumbered(&new_numbers, old.previous);
                self.segments.push(Segment {
                    first_row: rows.len() as u32,
                    len: old.len,
                    previous,
                });
                rows.extend(old.first_row..old.first_row + old.len);
            }
        }
        for kept in self.of_key.committed_mut() {
            kept.last_segment = renumbered(&new_numbers, kept.last_segment);
        }
        self.store.retain(&rows);
        self.live_rows = rows.len();
        self.committed_live_rows = rows.len();
        self.committed_segments = self.segments.len();
    }

    /// Whether its rows may take no bytes. Their number is then stored a second time, as so many bits,
    /// so that a few bytes can't claim billions.
    fn needs_padding(&self) -> bool {
        !self.store.types().iter().any(DataType::is_primitive)
    }

    /// As [`KeyStates::load`]. `convert` sees the rows before they are stored.
    pub fn load_with(
        &mut self,
        keys: Range<usize>,
        may_wait: bool,
        input: &mut Decoder,
        convert: &dyn Fn(&mut [ArrayRef]),
    ) -> Result<()> {
        let mut end = self.store.len();
        for key in keys {
            let [len, retained, waiting]: [u32; 3] = input.get()?;
            if retained > len || waiting > len || (waiting > 0 && !may_wait) {
                return Err(damaged("a key lacks some of its rows"));
            }
            let due = if waiting > 0 { input.get()? } else { Time::NEVER };
            check_row_limit(end + len as usize)?;
            self.set(key as u32, KeyRows::empty(retained, waiting, due), end..end + len as usize);
            end += len as usize;
        }
        let rows = end - self.store.len();
        if self.needs_padding() && input.get_bytes()?.len() != rows.div_ceil(8) {
            return Err(damaged("a key lacks some of its rows"));
        }
        let mut columns = self.store.read(rows, input)?;
        convert(&mut columns);
        self.store.append(columns, rows)
    }
}

impl KeyStates for KeptRows {
    fn commit(&mut self) {
        self.store.commit();
        self.of_key.commit();
        self.committed_segments = self.segments.len();
        self.committed_live_rows = self.live_rows;
        if self.store.len() > 2 * self.live_rows + MIN_DEAD_ROWS {
            self.compact();
        }
    }

    fn roll_back(&mut self) {
        self.store.roll_back();
        self.of_key.roll_back();
        self.segments.truncate(self.committed_segments);
        self.live_rows = self.committed_live_rows;
    }

    fn retain(&mut self, keys: &[u32]) {
        self.of_key.retain(keys);
        self.compact();
    }

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        let mut rows = Vec::new();
        for &key in keys {
            let KeyRows { len, retained, waiting, due, .. } = self.of(key);
            out.put(&[len, retained, waiting]);
            if waiting > 0 {
                out.put(&due);
            }
            self.list_rows(key, &mut rows);
        }
        if self.needs_padding() {
            out.put_bytes(&vec![0; rows.len().div_ceil(8)]);
        }
        self.store.save(&rows, out)
    }

    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()> {
        self.load_with(keys, true, input, &|_| {})
    }

    fn bytes(&self) -> usize {
        self.store.bytes() + self.of_key.bytes() + 2 * size_of_val(&self.segments[..])
    }
}

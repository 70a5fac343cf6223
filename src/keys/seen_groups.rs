//! Detects a partition key that reappears after its group of rows has ended.
//!
//! While the keys ascend or descend, none can repeat, so they are only buffered. The first group
//! that breaks the order moves them into a hash table.

use arrow_schema::SortOptions;

use super::coder::{Coder, Key, KeyHasher};
use super::neighbors::Neighbors;
use super::sortable::{KeyValue, Sortable};
use crate::kernels::bitmap::bits::Bits;
use crate::spec::{Error, ErrorKind, Options, Result};

/// The keys of some groups: for each key, a column with a row for each group.
type Groups = Vec<Sortable>;

pub enum SeenGroups {
    Ordered(Ordered),
    Hashed(Coder),
}

pub struct Ordered {
    /// The sort orders that all groups so far are consistent with.
    directions: Vec<SortOptions>,
    seen: Vec<Groups>,
    bytes: usize,
    /// False once groups were evicted for lack of memory. Then only their order rules out a repeat.
    is_complete: bool,
}

impl Default for SeenGroups {
    fn default() -> Self {
        let both = |descending| [false, true].map(|first| SortOptions::new(descending, first));
        let directions = [both(false), both(true)].concat();
        Self::Ordered(Ordered { directions, seen: Vec::new(), bytes: 0, is_complete: true })
    }
}

impl SeenGroups {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Ordered(ordered) => ordered.bytes,
            Self::Hashed(coder) => coder.bytes(),
        }
    }

    /// Adds the next groups, each of which must differ from its predecessor. Returns the position
    /// of the first whose key was seen before.
    pub fn first_repeat(
        &mut self,
        groups: Groups,
        max_bytes: usize,
        options: &Options,
    ) -> Result<Option<usize>> {
        match self {
            Self::Hashed(coder) => insert(coder, &groups, max_bytes),
            Self::Ordered(ordered) => {
                if ordered.goes_on_with(&groups, options) {
                    ordered.put_aside(groups, max_bytes);
                    return Ok(None);
                }
                if !ordered.is_complete {
                    return Err(too_many(max_bytes));
                }
                let mut coder = Coder::new(KeyHasher::new(options));
                for earlier in ordered.seen.drain(..) {
                    insert(&mut coder, &earlier, max_bytes)?;
                }
                *self = Self::Hashed(coder);
                self.first_repeat(groups, max_bytes, options)
            }
        }
    }
}

impl Ordered {
    fn goes_on_with(&mut self, groups: &Groups, options: &Options) -> bool {
        let before = self.seen.last().map(Vec::as_slice);
        let neighbors = Neighbors { keys: groups, before, schedule: options.schedule() };
        let no_starts = Bits::filled(false, groups[0].len());
        self.directions.retain(|&direction| {
            let order = (0..groups.len()).map(|key| (key, direction));
            neighbors.first_misplaced(order, &no_starts).is_none()
        });
        !self.directions.is_empty()
    }

    fn put_aside(&mut self, groups: Groups, max_bytes: usize) {
        let bytes: usize = groups.iter().map(Sortable::bytes).sum();
        self.is_complete &= self.seen.is_empty() || self.bytes + bytes <= max_bytes;
        if !self.is_complete {
            self.seen = Vec::new();
            self.bytes = 0;
        }
        self.seen.push(groups);
        self.bytes += bytes;
    }
}

/// Inserts groups until one is already in the hash table, and returns that one's position.
fn insert(coder: &mut Coder, groups: &Groups, max_bytes: usize) -> Result<Option<usize>> {
    let mut joined = Vec::new();
    for group in 0..groups[0].len() {
        let key = match &groups[..] {
            [only] => match only.value(group) {
                None => Key::NULL,
                Some(KeyValue::Bytes(bytes)) => coder.hasher().key_of_bytes(bytes),
                Some(KeyValue::Number(number)) => match i64::try_from(number) {
                    Ok(narrow) => Key::number(narrow as u64),
                    Err(_) => coder.hasher().key_of_bytes(join(groups, group, &mut joined)),
                },
            },
            _ => coder.hasher().key_of_bytes(join(groups, group, &mut joined)),
        };
        let known = coder.len();
        coder.code(key);
        if coder.len() == known {
            return Ok(Some(group));
        }
        if coder.bytes() > max_bytes {
            return Err(too_many(max_bytes));
        }
    }
    Ok(None)
}

/// Serializes one group's keys so that different keys give different bytes.
fn join<'a>(groups: &Groups, group: usize, joined: &'a mut Vec<u8>) -> &'a [u8] {
    joined.clear();
    for value in groups.iter().map(|key| key.value(group)) {
        joined.push(u8::from(value.is_some()));
        match value {
            None => {}
            Some(KeyValue::Number(number)) => joined.extend(number.to_le_bytes()),
            Some(KeyValue::Bytes(bytes)) => {
                joined.extend(bytes.len().to_le_bytes());
                joined.extend(bytes);
            }
        }
    }
    joined
}

fn too_many(max_bytes: usize) -> Error {
    let cause = format!(
        "the partitions are not in the order of their keys, and checking that none repeats takes \
         more than {max_bytes} bytes; allow more memory, or leave the order unchecked"
    );
    Error::new(ErrorKind::Limit, cause)
}

//! Detects a partition key that reappears after its group of rows has ended.
//!
//! While the keys ascend or descend, none can repeat, so they are only buffered. The first group
//! that breaks the order moves them into a hash table.

use std::cmp::Ordering;

use arrow_schema::SortOptions;

use super::coder::Coder;
use super::hash_key::{Key, KeyHasher};
use super::neighbors::Neighbors;
use super::sortable::{KeyValue, Sortable, compare};
use crate::kernels::bitmap::bits::Bits;
use crate::spec::{Error, ErrorKind, Options, Result};

/// The keys of some groups: for each key, a column with a row for each group.
type Groups = Vec<Sortable>;

/// Groups that are yet to be added.
pub struct NewGroups {
    groups: Groups,
    /// The sort orders that they are consistent with, of those that were still possible.
    directions: Vec<SortOptions>,
}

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

    /// Does the part of adding groups that needs no earlier group, and so can run in parallel.
    pub fn inspect(&self, groups: Groups, options: &Options) -> NewGroups {
        let Self::Ordered(ordered) = self else {
            return NewGroups { groups, directions: Vec::new() };
        };
        let neighbors = Neighbors { keys: &groups, before: None, schedule: options.schedule() };
        let has_nulls = groups.iter().any(|key| key.nulls.is_some());
        let mut last: Option<(SortOptions, bool)> = None;
        let is_in_order = |direction: &SortOptions| {
            // Without nulls, two directions that differ only in where nulls go have one answer.
            let known =
                last.filter(|(other, _)| !has_nulls && other.descending == direction.descending);
            let answer = known.map(|(_, answer)| answer).unwrap_or_else(|| {
                let order = (0..groups.len()).map(|key| (key, *direction));
                // The first two groups rule out the opposite direction, without a pass over all.
                let starts_well = groups[0].len() < 2 || ascend(&groups, 0, &groups, 1, *direction);
                let mut decided = Bits::filled(false, groups[0].len());
                starts_well && neighbors.first_misplaced(order, &mut decided).is_none()
            });
            last = Some((*direction, answer));
            answer
        };
        let directions = ordered.directions.iter().copied().filter(is_in_order).collect();
        NewGroups { groups, directions }
    }

    /// Adds the next groups, each of which must differ from its predecessor. Returns the position
    /// of the first whose key was seen before.
    pub fn first_repeat(
        &mut self,
        new: NewGroups,
        max_bytes: usize,
        options: &Options,
    ) -> Result<Option<usize>> {
        match self {
            Self::Hashed(coder) => insert(coder, &new.groups, max_bytes),
            Self::Ordered(ordered) => {
                if ordered.goes_on_with(&new) {
                    ordered.put_aside(new.groups, max_bytes);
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
                self.first_repeat(new, max_bytes, options)
            }
        }
    }
}

impl Ordered {
    fn goes_on_with(&mut self, new: &NewGroups) -> bool {
        let rises = |before: &Groups, direction| {
            ascend(before, before[0].len() - 1, &new.groups, 0, direction)
        };
        self.directions.retain(|direction| {
            new.directions.contains(direction)
                && self.seen.last().is_none_or(|before| rises(before, *direction))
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

/// Whether a group of `earlier` sorts before one of `later`.
fn ascend(
    earlier: &Groups,
    first: usize,
    later: &Groups,
    second: usize,
    direction: SortOptions,
) -> bool {
    let keys = earlier.iter().zip(later);
    let mut orders = keys.map(|(old, new)| compare(old.value(first), new.value(second), direction));
    orders.find(|order| order.is_ne()).is_some_and(Ordering::is_lt)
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

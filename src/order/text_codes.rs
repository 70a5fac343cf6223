//! Replaces byte strings by small numbers, so that they sort as integers.

use std::hash::BuildHasher;

use arrow_buffer::NullBuffer;
use hashbrown::DefaultHashBuilder;
use hashbrown::HashTable;
use rayon::slice::ParallelSliceMut;

use crate::columns::bytes::Bytes;
use crate::columns::keys::byte_prefix;
use crate::kernels::memory;
use crate::kernels::pace::Pace;

/// Numbers distinct strings in order of their first appearance.
#[derive(Default)]
struct Dictionary<'a> {
    hasher: DefaultHashBuilder,
    /// Each string's ends and length settle nearly every comparison without a look at its bytes.
    codes: HashTable<(Ends, u32)>,
    strings: Vec<&'a [u8]>,
}

/// A string's first and last bytes, which are all of a string up to [`Ends::WHOLE`] long.
#[derive(Clone, Copy)]
struct Ends {
    words: [u64; 4],
    len: usize,
}

impl Ends {
    const WHOLE: usize = 32;

    #[inline(always)]
    fn of(string: &[u8]) -> Self {
        #[inline(always)]
        fn ends<const N: usize>(string: &[u8]) -> Option<[[u8; N]; 2]> {
            Some([*string.first_chunk()?, *string.last_chunk()?])
        }
        let words = if let Some(ends) = ends::<16>(string) {
            wide::bytemuck::cast(ends)
        } else if let Some([first, last]) = ends(string) {
            [u64::from_ne_bytes(first), u64::from_ne_bytes(last), 0, 0]
        } else if let Some(ends) = ends::<4>(string) {
            [wide::bytemuck::cast(ends), 0, 0, 0]
        } else {
            [byte_prefix(string), 0, 0, 0]
        };
        Self { words, len: string.len() }
    }

    #[inline(always)]
    fn matches(&self, other: &Self) -> bool {
        let pairs = self.words.iter().zip(&other.words);
        pairs.fold((self.len ^ other.len) as u64, |differ, (a, b)| differ | (a ^ b)) == 0
    }
}

impl<'a> Dictionary<'a> {
    #[inline(always)]
    fn code(&mut self, string: &'a [u8]) -> u32 {
        let ends = Ends::of(string);
        let hash = hash(&self.hasher, &ends, string);
        let is_it = |(known, code): &(Ends, u32)| {
            known.matches(&ends)
                && (ends.len <= Ends::WHOLE || self.strings[*code as usize] == string)
        };
        match self.codes.find(hash, is_it) {
            Some(&(_, code)) => code,
            None => self.add(hash, string),
        }
    }

    #[cold]
    fn add(&mut self, hash_of_string: u64, string: &'a [u8]) -> u32 {
        let code = self.strings.len() as u32;
        self.strings.push(string);
        self.codes.insert_unique(hash_of_string, (Ends::of(string), code), |(ends, code)| {
            hash(&self.hasher, ends, self.strings[*code as usize])
        });
        code
    }
}

#[inline(always)]
fn hash(hasher: &DefaultHashBuilder, ends: &Ends, string: &[u8]) -> u64 {
    if ends.len > Ends::WHOLE {
        return hasher.hash_one(string);
    }
    let [a, b, c, d] = ends.words.map(u128::from);
    hasher.hash_one((a << 64 | b, c << 64 | d))
}

/// A code for each row that is equal for equal strings and, if `ordered`, rises with them.
pub fn text_codes(
    bytes: Bytes,
    len: usize,
    nulls: Option<&NullBuffer>,
    ordered: bool,
    pace: Pace,
) -> Vec<u32> {
    // Codes follow first appearance however the rows are split, so this split may depend on threads.
    let threads =
        if pace.parallel && len > pace.task_rows() { rayon::current_num_threads() } else { 1 };
    let part_rows = len.div_ceil(threads).max(1);
    let mut codes = memory::zeroed::<u32>(len, pace);
    let mut parts = pace.map(codes.chunks_mut(part_rows).enumerate().collect(), |(part, codes)| {
        let mut dictionary = Dictionary::default();
        for (row, code) in (part * part_rows..).zip(codes) {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            *code = dictionary.code(if is_null { &[] } else { bytes.get(row) });
        }
        dictionary
    });
    let Some((all, others)) = parts.split_first_mut() else { return codes };
    let mut renumberings = vec![(0..all.strings.len() as u32).collect::<Vec<_>>()];
    renumberings.extend(
        others.iter().map(|part| part.strings.iter().map(|string| all.code(string)).collect()),
    );
    if ordered {
        let ranks = ranks(&all.strings, threads > 1);
        renumberings.iter_mut().flatten().for_each(|code| *code = ranks[*code as usize]);
    }
    pace.map(codes.chunks_mut(part_rows).zip(renumberings).collect(), |(codes, renumbering)| {
        codes.iter_mut().for_each(|code| *code = renumbering[*code as usize]);
    });
    codes
}

fn ranks(strings: &[&[u8]], parallel: bool) -> Vec<u32> {
    let mut sorted: Vec<_> = strings
        .iter()
        .zip(0_u32..)
        .map(|(string, code)| (byte_prefix(string), *string, code))
        .collect();
    if parallel {
        sorted.par_sort_unstable()
    } else {
        sorted.sort_unstable()
    }
    let mut ranks = vec![0; strings.len()];
    sorted.iter().zip(0..).for_each(|(&(_, _, code), rank)| ranks[code as usize] = rank);
    ranks
}

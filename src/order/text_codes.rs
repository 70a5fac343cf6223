//! Replaces byte strings by small numbers, so that they sort as integers.

use std::hash::BuildHasher;

use arrow_buffer::NullBuffer;
use hashbrown::DefaultHashBuilder;
use hashbrown::HashTable;
use rayon::slice::ParallelSliceMut;

use crate::columns::bytes::{Bytes, equal};
use crate::columns::keys::byte_prefix;
use crate::kernels::memory;
use crate::kernels::pace::Pace;

/// Numbers distinct strings in order of their first appearance.
#[derive(Default)]
struct Dictionary<'a> {
    hasher: DefaultHashBuilder,
    codes: HashTable<(&'a [u8], u32)>,
    strings: Vec<&'a [u8]>,
}

impl<'a> Dictionary<'a> {
    #[inline(always)]
    fn code(&mut self, string: &'a [u8]) -> u32 {
        let hash = hash(&self.hasher, string);
        match self.codes.find(hash, |(known, _)| equal(known, string)) {
            Some(&(_, code)) => code,
            None => self.add(hash, string),
        }
    }

    fn add(&mut self, hash_of_string: u64, string: &'a [u8]) -> u32 {
        let code = self.strings.len() as u32;
        self.strings.push(string);
        self.codes
            .insert_unique(hash_of_string, (string, code), |(known, _)| hash(&self.hasher, known));
        code
    }
}

#[inline(always)]
fn hash(hasher: &DefaultHashBuilder, string: &[u8]) -> u64 {
    match (string.first_chunk(), string.last_chunk()) {
        // As two overlapping numbers, which takes no loop and no call.
        (Some(&first), Some(&last)) if string.len() <= 32 => {
            hasher.hash_one((u128::from_ne_bytes(first), u128::from_ne_bytes(last)))
        }
        _ => hasher.hash_one(string),
    }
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

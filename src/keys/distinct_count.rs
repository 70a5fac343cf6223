//! Estimates the number of distinct keys in one pass and a kilobyte: HyperLogLog (Flajolet, Fusy,
//! Gandouet and Meunier).

use std::hash::BuildHasher;

use super::sortable::Sortable;
use crate::runtime::interrupt::checkpoint_at;

/// With 1,024 registers the standard error is 3%.
const REGISTER_BITS: u32 = 10;
const REGISTERS: usize = 1 << REGISTER_BITS;

#[derive(Clone)]
pub struct DistinctCounter {
    /// For each bucket of hashes, the most leading zeros in the rest of a hash, plus one.
    registers: Box<[u8; REGISTERS]>,
    upper_bound: usize,
}

impl Default for DistinctCounter {
    fn default() -> Self {
        Self { registers: Box::new([0; REGISTERS]), upper_bound: 0 }
    }
}

impl DistinctCounter {
    pub fn add(&mut self, keys: &Sortable) {
        // With a fixed seed, the same input spills in the same way each time.
        let hasher = foldhash::quality::FixedState::default();
        let mut has_changed = false;
        for row in 0..keys.len() {
            checkpoint_at(row);
            let hash = hasher.hash_one(keys.value(row));
            let rank = (hash | (REGISTERS as u64 - 1)).leading_zeros() as u8 + 1;
            let register = &mut self.registers[hash as usize % REGISTERS];
            has_changed |= rank > *register;
            *register = rank.max(*register);
        }
        if has_changed {
            self.upper_bound = (1.25 * self.estimate()) as usize + 4;
        }
    }

    /// Eight standard errors above the estimate.
    pub fn upper_bound(&self) -> usize {
        self.upper_bound
    }

    fn estimate(&self) -> f64 {
        let registers = REGISTERS as f64;
        let sum: f64 = self.registers.iter().map(|&rank| 1.0 / (1_u64 << rank) as f64).sum();
        let estimate = 0.7213 / (1.0 + 1.079 / registers) * registers * registers / sum;
        let empty = self.registers.iter().filter(|&&rank| rank == 0).count();
        // At low cardinality, linear counting of the empty registers is more accurate.
        if estimate <= 2.5 * registers && empty > 0 {
            registers * (registers / empty as f64).ln()
        } else {
            estimate
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int64Array, StringArray};

    use super::*;
    use crate::spec::Options;

    #[test]
    fn the_bound_is_above_the_count_and_close_to_it() {
        for count in [1, 2, 30, 700, 2600, 40_000] {
            let keys = || (0..2 * count).map(|row| row % count * 1000);
            let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(keys()));
            let texts =
                Arc::new(StringArray::from_iter_values(keys().map(|it| format!("key {it}"))));
            for column in [numbers, texts] {
                let mut counter = DistinctCounter::default();
                counter.add(&Sortable::new(&column, &Options::default()).unwrap());
                let bound = counter.upper_bound() as i64;
                assert!((count..=count * 3 / 2 + 5).contains(&bound), "{bound} for {count}");
            }
        }
    }
}

//! Choices that can't fail.

use arbitrary::Unstructured;

pub(super) struct Dice<'a, 'b>(pub &'a mut Unstructured<'b>);

impl Dice<'_, '_> {
    /// From 0 to `most`.
    pub fn up_to(&mut self, most: usize) -> usize {
        self.0.int_in_range(0..=most).unwrap_or(0)
    }

    /// From `-most` to `most`.
    pub fn around_zero(&mut self, most: usize) -> i64 {
        let draw = self.up_to(2 * most) as i64;
        if draw % 2 == 0 { draw / 2 } else { -(draw + 1) / 2 }
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.up_to(255) * 100 >= (100 - chance) * 256
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.up_to(choices.len() - 1)].clone()
    }

    pub fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }
}

pub(crate) fn seeded_bytes(seed: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

//! Selects some keys of a batch. Visiting those mispredicts far fewer branches than testing each does.

use crate::kernels::bitmap::bits::pack;

#[derive(Clone, Copy)]
pub struct SelectionMask([u64; Self::MAX_ITEMS / 64]);

impl SelectionMask {
    pub const MAX_ITEMS: usize = 256;

    #[inline(always)]
    pub fn of<T>(items: &[T], test: impl Fn(&T) -> bool) -> Self {
        debug_assert!(items.len() <= Self::MAX_ITEMS);
        let mut words = [0; Self::MAX_ITEMS / 64];
        let (whole, rest) = items.as_chunks::<64>();
        for (word, items) in words.iter_mut().zip(whole) {
            *word = pack(items.iter().map(&test));
        }
        if !rest.is_empty() {
            words[whole.len()] = pack(rest.iter().map(test));
        }
        Self(words)
    }

    /// Visits the position of each selected item, in order.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        for (index, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                visit(64 * index + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}

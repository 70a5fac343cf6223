//! The range of a sort key's values, which decides how many bits the key takes.

use crate::runtime::simd::vectorized;

#[derive(Clone, Copy)]
pub struct KeyRange {
    pub least: i64,
    pub most: i64,
    /// How many values next to 0 and -1, on each side, no key has.
    ///
    /// Most bit patterns of floats are tiny numbers that never occur. Between the values of a column
    /// with both signs or a zero, they would fill the leading bits of the key.
    pub gap: u64,
}

impl KeyRange {
    pub const EMPTY: Self = Self { least: i64::MAX, most: i64::MIN, gap: u64::MAX };

    /// Only floats are searched for a gap between their keys.
    pub fn of(keys: &[i64], are_floats: bool) -> Self {
        let widen = |(least, most): (i64, i64), &key: &i64| (least.min(key), most.max(key));
        let (least, most) = vectorized!(keys.iter().fold((i64::MAX, i64::MIN), widen));
        // It wraps for 0 and -1, so that they leave the gap as it is.
        let gap_up_to = |key: i64| (magnitude(key) as u64).wrapping_sub(1);
        let gap = if !are_floats {
            0
        } else if least > 0 || most < -1 {
            gap_up_to(least).min(gap_up_to(most))
        } else {
            vectorized!(keys.iter().fold(u64::MAX, |gap, &key| gap.min(gap_up_to(key))))
        };
        Self { least, most, gap }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            gap: self.gap.min(other.gap),
        }
    }

    pub fn width(self) -> u64 {
        self.most.abs_diff(self.least)
    }

    /// The range of the keys after [`close_gap`], and the gap, if that makes them shorter.
    pub fn without_gap(self) -> Option<(Self, i64)> {
        let gap = i64::try_from(self.gap).ok()?;
        let least = close_gap(self.least, gap);
        let most = close_gap(self.most, gap);
        let closed = Self { least, most, gap: 0 };
        (closed.width().leading_zeros() > self.width().leading_zeros()).then_some((closed, gap))
    }
}

/// Moves a key toward zero by `gap`, which keeps distinct keys apart and in order.
#[inline(always)]
pub fn close_gap(key: i64, gap: i64) -> i64 {
    (magnitude(key) - gap).max(0) ^ (key >> 63)
}

/// The distance from 0, or from -1 for a negative key.
#[inline(always)]
fn magnitude(key: i64) -> i64 {
    key ^ (key >> 63)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_the_gap_keeps_keys_apart_and_in_order() {
        let far = 1 << 62;
        let keys = [!(far + 5), !far, -1, 0, far, far + 1];
        let blocks = keys.chunks(2).map(|block| KeyRange::of(block, true));
        let (range, gap) = blocks.fold(KeyRange::EMPTY, KeyRange::union).without_gap().unwrap();
        assert_eq!(keys.map(|key| close_gap(key, gap)), [-7, -2, -1, 0, 1, 2]);
        assert_eq!((range.least, range.most), (-7, 2));
    }

    #[test]
    fn a_gap_that_saves_no_bit_stays() {
        for keys in [&[1 << 62, 3 << 61][..], &[0, -1], &[i64::MIN, 1, i64::MAX]] {
            assert!(KeyRange::of(keys, true).without_gap().is_none(), "{keys:?}");
        }
    }
}

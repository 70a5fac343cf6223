//! Size checks for results whose size depends on the data, such as strings and lists.

use crate::spec::{Error, ErrorKind, Result};

/// Smaller allocations aren't probed first: if one of those fails, so will everything else.
const MIN_BYTES_TRIED: usize = 64 << 20;

/// A result, or the amount by which it is too large. That is not yet an error: the caller can retry
/// with fewer rows, or spill.
#[must_use]
pub enum Fit<T> {
    Fits(T),
    TooLarge(Excess),
}

/// By how much a result is too large.
#[derive(Clone, Debug)]
pub struct Excess {
    pub needed: usize,
    allowed: usize,
    /// Whether the limit exceeded is the caller's `max_bytes`, rather than Arrow's or the system's.
    pub is_past_allowance: bool,
    /// What to report if the caller can do nothing about it.
    pub refusal: Error,
}

/// Unwraps a [`Fit`], or returns its excess from a function that gives `Result<Fit<_>>`.
macro_rules! fits {
    ($fit:expr) => {
        match $fit {
            $crate::columns::fit::Fit::Fits(value) => value,
            $crate::columns::fit::Fit::TooLarge(excess) => {
                return Ok($crate::columns::fit::Fit::TooLarge(excess));
            }
        }
    };
}
pub(crate) use fits;

impl<T> Fit<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Fit<U>) -> Fit<U> {
        match self {
            Self::Fits(value) => next(value),
            Self::TooLarge(excess) => Fit::TooLarge(excess),
        }
    }

    /// Turns an excess into an error, for a caller that can't retry with fewer rows.
    pub fn or_refuse(self) -> Result<T> {
        match self {
            Self::Fits(value) => Ok(value),
            Self::TooLarge(excess) => Err(excess.refusal),
        }
    }
}

/// Adds a window's or a column's name to an error, including the one that an excess carries.
pub fn with_context<T>(outcome: Result<Fit<T>>, add: impl Fn(Error) -> Error) -> Result<Fit<T>> {
    match outcome {
        Ok(Fit::Fits(value)) => Ok(Fit::Fits(value)),
        Ok(Fit::TooLarge(excess)) => {
            Ok(Fit::TooLarge(Excess { refusal: add(excess.refusal), ..excess }))
        }
        Err(error) => Err(add(error)),
    }
}

impl Excess {
    fn new(needed: usize, allowed: usize, cause: String) -> Self {
        let refusal = Error::new(ErrorKind::Limit, cause);
        Self { needed, allowed, is_past_allowance: false, refusal }
    }

    /// How many of `rows` are likely to fit: at least one, and fewer than `rows` if `rows > 1`.
    pub fn rows_that_fit(&self, rows: usize) -> usize {
        let in_proportion = rows as u128 * self.allowed as u128 / (self.needed as u128 + 1);
        ((in_proportion * 3 / 4) as usize).max(1)
    }
}

/// Whether 32-bit offsets can address this many bytes or list items.
pub fn fit_offsets(items: usize) -> Fit<()> {
    let allowed = i32::MAX as usize;
    if items <= allowed {
        return Fit::Fits(());
    }
    let cause = format!(
        "the result would hold {items} bytes or list items, but its offsets end at {allowed}"
    );
    Fit::TooLarge(Excess::new(items, allowed, cause))
}

/// Checks that `bytes` is within `max_bytes` and can be allocated. Arrow aborts the process when an
/// allocation fails, so this probes with a fallible one first.
pub fn fit_bytes(bytes: usize, max_bytes: usize) -> Fit<()> {
    if bytes > max_bytes {
        let cause =
            format!("the result would take {bytes} bytes, but there is room for {max_bytes}");
        let excess = Excess::new(bytes, max_bytes, cause);
        return Fit::TooLarge(Excess { is_past_allowance: true, ..excess });
    }
    if bytes >= MIN_BYTES_TRIED {
        let mut trial = Vec::<u8>::new();
        if trial.try_reserve_exact(bytes).is_err() {
            let cause = format!("the result would take {bytes} bytes, which can't be allocated");
            return Fit::TooLarge(Excess::new(bytes, bytes / 4, cause));
        }
        // The compiler may drop an allocation that nothing looks at.
        std::hint::black_box(trial.as_ptr());
    }
    Fit::Fits(())
}

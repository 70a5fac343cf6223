//! The functions that change a stream's settings.

use std::ffi::c_char;
use std::num::NonZeroUsize;
use std::time::Duration;

use super::handle::Stream;
use crate::arguments::{required, text};
use crate::budget::Budget;
use crate::status::{Failure, Status, report};

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_stream_set_memory_limit(
    stream: Option<&mut Stream>,
    bytes: usize,
    spill_dir: *const c_char,
) -> Status {
    report(|| {
        let mut budget = windrow::Budget::new(bytes);
        if !spill_dir.is_null() {
            // SAFETY: the header asks for a C string.
            budget = budget.with_spill_dir(unsafe { text(spill_dir, "spill_dir") }?);
        }
        required(stream, "stream")?.set_budget(budget)
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_set_budget(
    stream: Option<&mut Stream>,
    budget: Option<&Budget>,
) -> Status {
    report(|| {
        let stream = required(stream, "stream")?;
        stream.set_budget(required(budget, "budget")?.lend(&stream.pool_failure))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_set_top_n(
    stream: Option<&mut Stream>,
    window: usize,
    n: u64,
) -> Status {
    report(|| {
        let stream = required(stream, "stream")?;
        if stream.is_results_only {
            return Err(Failure::of_argument(
                "results alone don't say which rows a top-N has kept",
            ));
        }
        stream.configure("a top-N", |stream| stream.with_qualify(window, 1..=n))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_set_max_batch_rows(
    stream: Option<&mut Stream>,
    rows: usize,
) -> Status {
    report(|| {
        let rows = NonZeroUsize::new(rows).ok_or_else(|| Failure::of_argument("`rows` is 0"))?;
        required(stream, "stream")?.configure("a batch size", |it| Ok(it.with_max_batch_rows(rows)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_set_time_limit(
    stream: Option<&mut Stream>,
    microseconds: u64,
) -> Status {
    report(|| {
        let limit = (microseconds > 0).then(|| Duration::from_micros(microseconds));
        required(stream, "stream")?.time_limit = limit;
        Ok(())
    })
}

//! Reads and evaluates one batch whose rows are in order.

use std::cell::RefCell;
use std::collections::BTreeMap;

use arrow_array::{ArrayRef, RecordBatch};

use crate::columns::decode::read;
use crate::columns::take::concat;
use crate::frames::{FrameResolver, Frames};
use crate::kernels::bitmap::bits::Bits;
use crate::keys::starts::Starts;
use crate::plan::Level;
use crate::spec::{CheckedCall, CheckedFrame, CheckedWindow, Operand, Options, Result};
use crate::{eval, functions};

/// One call over the rows of a batch, for so many frames, which come from `clause` if there is one.
pub fn evaluate_call(
    call: &CheckedCall,
    clause: Option<&CheckedFrame>,
    batch: &RecordBatch,
    frames: Frames,
    count: usize,
    options: &Options,
) -> Result<ArrayRef> {
    let mut call = functions::evaluation(call, clause, options)?;
    call.append(&reader(batch), batch.num_rows())?;
    eval::evaluate(&mut [call], frames, 0..count, usize::MAX).remove(0)?.or_refuse()
}

/// The results of a level that [`is_one_series`](Level::is_one_series). It needs no table and no
/// arrangement, which for a small batch cost more than its window does.
pub fn evaluate_series(level: &Level, batch: &RecordBatch) -> Result<ArrayRef> {
    let window = &level.stages.windows[0];
    let CheckedWindow { call, frame, .. } = window;
    let options = &level.options;
    let rows = batch.num_rows();
    let read = |operand: &Operand| read(operand, batch.columns(), rows);
    let first = match &level.stages.fused {
        Some(fused) => fused.evaluate(call, &read(&call.args[0])?, options),
        None => None,
    };
    if let Some(all) = first.as_ref().filter(|first| first.len() == rows) {
        return Ok(all.clone());
    }
    let mut partitions = Bits::filled(false, rows);
    partitions.set(0);
    let peers = window.uses_peers().then(|| partitions.clone());
    let boundaries = Starts { partitions, peers }.into();
    let resolver = FrameResolver::over(frame, &read, options)?;
    let frames = Frames::new(&boundaries, &resolver);
    with_first_rows(first, evaluate_call(call, Some(frame), batch, frames, rows, options)?)
}

/// The general results, but for the first rows if a fused kernel has given those.
pub fn with_first_rows(first: Option<ArrayRef>, general: ArrayRef) -> Result<ArrayRef> {
    let Some(first) = first else { return Ok(general) };
    let later = general.slice(first.len(), general.len() - first.len());
    concat(&[first, later])
}

/// Decodes each column only once, however often it is read.
pub fn reader(batch: &RecordBatch) -> impl Fn(&Operand) -> Result<ArrayRef> {
    let decoded = RefCell::new(BTreeMap::new());
    move |operand| {
        let decode = || read(operand, batch.columns(), batch.num_rows());
        match operand.index() {
            Some(index) if !batch.column(index).data_type().is_primitive() => {
                decoded.borrow_mut().entry(index).or_insert_with(decode).clone()
            }
            Some(_) | None => decode(),
        }
    }
}

//! Reads and evaluates one batch whose rows are in order.

use std::cell::RefCell;
use std::collections::HashMap;

use arrow_array::{ArrayRef, RecordBatch};

use crate::columns::decode::read;
use crate::frames::Frames;
use crate::spec::{CheckedCall, CheckedFrame, Operand, Options, Result};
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

/// Decodes each column only once, however often it is read.
pub fn reader(batch: &RecordBatch) -> impl Fn(&Operand) -> Result<ArrayRef> {
    let decoded = RefCell::new(HashMap::new());
    move |operand| {
        let decode = || read(operand, batch.columns(), batch.num_rows());
        match operand.index() {
            Some(index) => decoded.borrow_mut().entry(index).or_insert_with(decode).clone(),
            None => decode(),
        }
    }
}

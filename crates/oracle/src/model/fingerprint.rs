//! A user-defined aggregate that is neither commutative nor idempotent.

use std::num::Wrapping;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{ArrowError, DataType};
use windrow::Aggregate;

/// A polynomial hash of its Int64 arguments, row by row. It changes if a row is lost, repeated or
/// out of order.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint;

impl Fingerprint {
    pub(crate) const BASE: i64 = 1_000_003;
}

impl Aggregate for Fingerprint {
    /// The hash, and the base to the power of the number of values in it.
    type State = (Wrapping<i64>, Wrapping<i64>);

    fn name(&self) -> &str {
        "fingerprint"
    }

    fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError> {
        if args.iter().any(|arg| *arg != DataType::Int64) {
            return Err(ArrowError::InvalidArgumentError("fingerprint takes Int64".to_owned()));
        }
        Ok(DataType::Int64)
    }

    fn identity(&self) -> Self::State {
        (Wrapping(0), Wrapping(1))
    }

    fn lift(&self, args: &[ArrayRef], row: usize) -> Self::State {
        args.iter().fold(self.identity(), |state, arg| {
            let value = Wrapping(arg.as_primitive::<Int64Type>().value(row)) + Wrapping(1);
            self.combine(&state, &(value, Wrapping(Self::BASE)))
        })
    }

    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State {
        (earlier.0 * later.1 + later.0, earlier.1 * later.1)
    }

    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef, ArrowError> {
        Ok(Arc::new(Int64Array::from_iter_values(states.iter().map(|state| state.0.0))))
    }

    fn save_state(&self, state: &Self::State) -> Result<Vec<u8>, ArrowError> {
        Ok([state.0.0.to_le_bytes(), state.1.0.to_le_bytes()].concat())
    }

    fn restore_state(&self, bytes: &[u8]) -> Result<Self::State, ArrowError> {
        let ([hash, power], []) = bytes.as_chunks() else {
            return Err(ArrowError::ParseError("a fingerprint has 16 bytes".to_owned()));
        };
        Ok((Wrapping(i64::from_le_bytes(*hash)), Wrapping(i64::from_le_bytes(*power))))
    }
}

//! What each format implements.

use arrow_array::RecordBatch;

use crate::failure::Result;

pub trait Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}

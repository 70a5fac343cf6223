//! The right tables of a statement's window joins, which the library's stream reads itself.

use std::cell::Cell;
use std::error::Error;
use std::fmt;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::failure::{Failure, Result};
use crate::input::Scan;

pub struct JoinedScan {
    schema: SchemaRef,
    /// It is there until the first stream takes it.
    unread: Cell<Option<Scan>>,
    /// The batches, if they were read beforehand for any number of streams.
    held: Vec<RecordBatch>,
}

impl JoinedScan {
    pub fn new(scan: Scan, is_held: bool) -> Result<Self> {
        let schema = scan.schema.clone();
        Ok(match is_held {
            true => {
                Self { schema, unread: Cell::new(None), held: scan.batches.collect::<Result<_>>()? }
            }
            false => Self { schema, unread: Cell::new(Some(scan)), held: Vec::new() },
        })
    }

    pub fn reader(&self) -> Box<dyn RecordBatchReader + Send> {
        let unread = self.unread.take().into_iter().flat_map(|scan| scan.batches);
        let batches = self.held.clone().into_iter().map(Ok).chain(unread);
        let wrap = |failure: Failure| ArrowError::ExternalError(Box::new(ReadFailure(failure)));
        Box::new(RecordBatchIterator::new(
            batches.map(move |it| it.map_err(wrap)),
            self.schema.clone(),
        ))
    }
}

/// The failure to read a right table, if that has caused a stream's error.
pub fn read_failure(error: &windrow::Error) -> Option<Failure> {
    Some(error.source()?.downcast_ref::<ReadFailure>()?.0.clone())
}

#[derive(Debug)]
struct ReadFailure(Failure);

impl fmt::Display for ReadFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a joined table can't be read")
    }
}

impl Error for ReadFailure {}

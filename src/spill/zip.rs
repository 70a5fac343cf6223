//! Joins sequences of the same rows side by side, wherever each of them is cut into batches.

use std::iter::Peekable;

use arrow_array::{ArrayRef, RecordBatch};

use crate::columns::batches::{Batches, batch_of, split};
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::take::{concat, has_dictionary};
use crate::spec::Result;

/// Cutting at every source's batch ends would leave hundreds of sources with a few rows a batch. So
/// shorter batches than this are joined.
const MIN_BATCH_ROWS: usize = 1024;

struct ZipSource {
    batches: Peekable<Batches>,
    /// The rows that come next.
    head: Option<RecordBatch>,
}

/// The columns of all sources. Those batches that it joins take up to `max_joined_bytes` in all.
pub fn zip(sources: Vec<Batches>, max_joined_bytes: usize) -> Batches {
    let max_bytes = max_joined_bytes / sources.len().max(1);
    let source = |batches: Batches| ZipSource { batches: batches.peekable(), head: None };
    let mut sources: Vec<_> = sources.into_iter().map(source).collect();
    let mut next = move || -> Result<Option<RecordBatch>> {
        // No batch spans two of the first source's, which keeps sources that are cut alike uncopied.
        let mut rows = usize::MAX;
        let mut has_rows = false;
        for (position, source) in sources.iter_mut().enumerate() {
            let wanted = if position == 0 { 0 } else { rows.min(MIN_BATCH_ROWS) };
            let available = source.fill(wanted, max_bytes)?;
            rows = rows.min(available);
            has_rows |= available > 0;
        }
        if !has_rows {
            return Ok(None);
        }
        assert!(rows > 0, "sequences of the same rows end together");
        let columns = sources.iter_mut().flat_map(|source| source.take(rows)).collect();
        batch_of(columns, rows).map(Some)
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

impl ZipSource {
    /// Tries to have so many rows in one batch, and gives how many it has. At the end it has none.
    fn fill(&mut self, wanted: usize, max_bytes: usize) -> Result<usize> {
        let Some(first) = self.head.take().map(Ok).or_else(|| self.batches.next()).transpose()?
        else {
            return Ok(0);
        };
        let mut rows = first.num_rows();
        // Arrow can't always join dictionaries whose keys are narrow.
        if rows >= wanted || first.columns().iter().any(|it| has_dictionary(it.data_type())) {
            self.head = Some(first);
            return Ok(rows);
        }
        let mut bytes = own_bytes_of_all(first.columns());
        let mut parts = vec![first];
        while rows < wanted
            && let Some(Ok(next)) = self.batches.peek_mut()
        {
            let (part, rest) = split(next.clone(), wanted - rows);
            bytes += own_bytes_of_all(part.columns());
            if bytes > max_bytes {
                break;
            }
            rows += part.num_rows();
            parts.push(part);
            match rest {
                Some(rest) => *next = rest,
                None => drop(self.batches.next()),
            }
        }
        let column =
            |index| concat(&Vec::from_iter(parts.iter().map(|it| it.column(index).clone())));
        let columns = (0..parts[0].num_columns()).map(column).collect::<Result<_>>()?;
        self.head = Some(batch_of(columns, rows)?);
        Ok(rows)
    }

    fn take(&mut self, rows: usize) -> Vec<ArrayRef> {
        let (taken, rest) = split(self.head.take().expect("the source was filled"), rows);
        self.head = rest;
        taken.into_parts().1
    }
}

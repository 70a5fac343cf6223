//! Reads Parquet one row group at a time, so that no batch mixes two groups' dictionaries.

use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::column_groups::{Batches, side_by_side};
use super::leaf_probes::{decoded_bytes, open_page_bytes};
use crate::failure::{Failure, Result, contain_panic};
use crate::input::scan::BATCH_ROWS;
use crate::memory::Memory;

pub struct RowGroups {
    file: Arc<File>,
    metadata: ArrowReaderMetadata,
    /// In ascending order.
    columns: Vec<usize>,
    memory: Memory,
    next_group: usize,
    open: Option<Batches>,
}

impl RowGroups {
    pub fn new(
        file: Arc<File>,
        metadata: ArrowReaderMetadata,
        columns: Vec<usize>,
        memory: &Memory,
    ) -> Self {
        Self { file, metadata, columns, memory: memory.clone(), next_group: 0, open: None }
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(open) = &mut self.open {
                match contain_panic(|| open.next().transpose()) {
                    Ok(None) => self.open = None,
                    Ok(batch) => return Ok(batch),
                    Err(failure) => return Err(self.explain(failure)),
                }
            }
            if self.next_group == self.metadata.metadata().num_row_groups() {
                return Ok(None);
            }
            self.next_group += 1;
            let opened = contain_panic(|| self.open_last());
            self.open = Some(opened.map_err(|failure| self.explain(failure))?);
        }
    }

    /// The row group that was begun last.
    fn last_group(&self) -> &RowGroupMetaData {
        self.metadata.metadata().row_group(self.next_group - 1)
    }

    fn open_last(&self) -> Result<Batches> {
        let batch_rows = self.batch_rows();
        match &self.column_groups()[..] {
            [all] => self.read(all, batch_rows),
            groups => {
                let readers = groups.iter().map(|columns| self.read(columns, batch_rows));
                side_by_side(readers, self.memory.spill_dir())
            }
        }
    }

    /// For each column that is read, the sum of `measure` over its leaves.
    fn by_column(&self, measure: impl Fn(usize) -> i64) -> Vec<usize> {
        let stored = self.metadata.parquet_schema();
        let mut sums = vec![0_usize; self.columns.len()];
        for leaf in 0..stored.num_columns() {
            if let Ok(column) = self.columns.binary_search(&stored.get_column_root_idx(leaf)) {
                sums[column] = sums[column].saturating_add(measure(leaf).try_into().unwrap_or(0));
            }
        }
        sums
    }

    fn batch_rows(&self) -> usize {
        let group = self.last_group();
        let group_rows = usize::try_from(group.num_rows()).unwrap_or(0).max(1);
        let bytes = self.by_column(|leaf| decoded_bytes(&self.file, group, leaf));
        let row_bytes = bytes.into_iter().fold(0, usize::saturating_add) / group_rows;
        // The reader allocates a whole batch, however few rows the group has.
        (self.memory.for_a_batch() / row_bytes.max(1)).clamp(1, BATCH_ROWS.min(group_rows))
    }

    /// The columns, in as few groups as fit the memory. A reader holds a dictionary and a page of each
    /// of its columns, however small its batches are.
    fn column_groups(&self) -> Vec<Vec<usize>> {
        let group = self.last_group();
        let max_bytes = self.memory.for_open_pages();
        let whole_chunks = self.by_column(|leaf| group.column(leaf).uncompressed_size());
        if whole_chunks.into_iter().fold(0, usize::saturating_add) <= max_bytes {
            return vec![self.columns.clone()];
        }
        let mut groups = Vec::<Vec<usize>>::new();
        let mut bytes = 0_usize;
        let open_bytes = self.by_column(|leaf| open_page_bytes(&self.file, group, leaf));
        for (&column, more) in self.columns.iter().zip(open_bytes) {
            bytes = bytes.saturating_add(more);
            match groups.last_mut().filter(|_| bytes <= max_bytes) {
                Some(last) => last.push(column),
                None => {
                    groups.push(vec![column]);
                    bytes = more;
                }
            }
        }
        groups
    }

    /// Some columns of the last row group.
    fn read(&self, columns: &[usize], batch_rows: usize) -> Result<Batches> {
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.try_clone()?,
            self.metadata.clone(),
        );
        let builder = builder.with_row_groups(vec![self.next_group - 1]).with_projection(mask);
        let mut reader = builder.with_batch_size(batch_rows).build()?;
        let mut rows_left = self.last_group().num_rows();
        let mut next = move || {
            let batch = reader.next().transpose()?;
            rows_left -= batch.as_ref().map_or(0, |batch| batch.num_rows() as i64);
            if rows_left < 0 || (batch.is_none() && rows_left > 0) {
                let cause =
                    "the file is damaged: its pages and its footer differ on the number of rows";
                return Err(Failure::new(cause));
            }
            Ok(batch)
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// Parquet's errors name no column, so this reads each alone to find the one at fault.
    fn explain(&self, failure: Failure) -> Failure {
        let batch_rows = contain_panic(|| Ok(self.batch_rows())).unwrap_or(BATCH_ROWS);
        let read_alone =
            |column: usize| self.read(&[column], batch_rows)?.try_for_each(|it| it.map(drop));
        let at_fault = self.columns.iter().find_map(|&column| {
            let failure = contain_panic(|| read_alone(column)).err()?;
            Some(failure.in_column(self.metadata.schema().field(column).name()))
        });
        at_fault.unwrap_or(failure).context(format_args!("row group {}", self.next_group))
    }
}

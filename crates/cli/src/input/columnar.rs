//! Arrow IPC and Parquet files, which carry their own types.

use std::collections::BTreeSet;
use std::fs::File;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use arrow_schema::SchemaRef;
use indicatif::ProgressBar;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{BATCH_ROWS, Request, Scan};
use crate::failure::{Failure, Result};
use crate::progress;

pub type ParquetFile = ParquetRecordBatchReaderBuilder<File>;

pub fn arrow_schema(file: &File) -> Result<SchemaRef> {
    let reader = FileReader::try_new(file, None);
    let refuse = |error| Failure::from(error).context("not a whole Arrow IPC file");
    Ok(reader.map_err(refuse)?.schema())
}

pub fn scan_arrow(file: File, request: &Request, bar: &ProgressBar) -> Result<Scan> {
    let reader = FileReader::try_new(file, Some(projection(request)))?;
    progress::begin(bar, "reading", reader.num_batches() as u64);
    Ok(Scan { has_fixed_dictionaries: true, ..scan(reader, request, bar, |_| 1) })
}

pub fn scan_parquet(file: ParquetFile, request: &Request, bar: &ProgressBar) -> Result<Scan> {
    progress::begin(bar, "reading", file.metadata().file_metadata().num_rows() as u64);
    let mask = ProjectionMask::roots(file.parquet_schema(), projection(request));
    let reader = file.with_projection(mask).with_batch_size(BATCH_ROWS).build()?;
    Ok(scan(reader, request, bar, |batch| batch.num_rows() as u64))
}

/// The positions to read, in the file's order.
fn projection(request: &Request) -> Vec<usize> {
    let positions: BTreeSet<_> = request.used.keys().chain(&request.passed).copied().collect();
    positions.into_iter().collect()
}

fn scan(
    reader: impl RecordBatchReader + 'static,
    request: &Request,
    bar: &ProgressBar,
    advance: fn(&RecordBatch) -> u64,
) -> Scan {
    let (schema, bar) = (reader.schema(), bar.clone());
    let batches = reader.map(move |batch| Ok(batch.inspect(|batch| bar.inc(advance(batch)))?));
    let places = projection(request).into_iter().zip(0..);
    let passed = places.filter(|(position, _)| request.passed.contains(position)).collect();
    Scan { schema, batches: Box::new(batches), passed, has_fixed_dictionaries: false }
}

//! Reads groups of columns one after another, and gives them side by side.
//!
//! Each group waits in a nameless file as an Arrow stream, whose reader holds only one batch.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Fields, Schema};

use crate::failure::{Failure, Result};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The groups must have the same rows in each batch. Each is dropped before the next is opened.
pub fn side_by_side(
    groups: impl Iterator<Item = Result<Batches>>,
    spill_dir: &Path,
) -> Result<Batches> {
    let in_spill_file = |failure: Failure| failure.context("can't use a spill file");
    let file =
        Arc::new(tempfile::tempfile_in(spill_dir).map_err(|error| in_spill_file(error.into()))?);
    let mut readers = Vec::new();
    for group in groups {
        let mut batches = group?;
        let Some(first) = batches.next().transpose()? else { continue };
        let position = (&*file).seek(SeekFrom::End(0))?;
        let mut writer = StreamWriter::try_new(BufWriter::new(&*file), first.schema_ref())?;
        for batch in [Ok(first)].into_iter().chain(batches) {
            writer.write(&batch?).map_err(|error| in_spill_file(error.into()))?;
        }
        writer.finish().map_err(|error| in_spill_file(error.into()))?;
        readers.push(StreamReader::try_new(Section { file: file.clone(), position }, None)?);
    }
    let fields: Fields =
        readers.iter().flat_map(|reader| reader.schema().fields().to_vec()).collect();
    let schema = Arc::new(Schema::new(fields));
    let mut next = move || -> Result<Option<RecordBatch>> {
        let mut columns = Vec::new();
        for batch in readers.iter_mut().filter_map(Iterator::next) {
            columns.extend(batch?.into_parts().1);
        }
        Ok((!columns.is_empty())
            .then(|| RecordBatch::try_new(schema.clone(), columns))
            .transpose()?)
    };
    Ok(Box::new(std::iter::from_fn(move || next().map_err(in_spill_file).transpose())))
}

/// Reads a file that others read too, from a position of its own.
struct Section {
    file: Arc<File>,
    position: u64,
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

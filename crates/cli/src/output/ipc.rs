//! Arrow IPC files.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use arrow_schema::Schema;

use super::own_values::{UsedEntries, has_views, with_own_values, without_hidden_values};
use super::writer::Writer;
use crate::failure::Result;

pub struct IpcWriter {
    file: FileWriter<BufWriter<File>>,
    may_drop_rows: bool,
    /// The positions of the columns that may have hidden values.
    with_hidden_values: Vec<usize>,
    /// Present if dictionaries may hold the values of dropped rows.
    draft: Option<Draft>,
}

/// A file has one dictionary a column, which comes before its rows. So the rows wait in a nameless
/// file until it is known which entries they use.
struct Draft {
    file: FileWriter<BufWriter<File>>,
    used: UsedEntries,
}

impl IpcWriter {
    pub fn new(
        file: File,
        schema: &Schema,
        with_hidden_values: Vec<usize>,
        may_drop_rows: bool,
        spill_dir: &Path,
    ) -> Result<Self> {
        let mut draft = None;
        if may_drop_rows && UsedEntries::applies_to(schema) {
            let file = FileWriter::try_new_buffered(tempfile::tempfile_in(spill_dir)?, schema)?;
            draft = Some(Draft { file, used: UsedEntries::default() });
        }
        Ok(Self {
            file: FileWriter::try_new_buffered(file, schema)?,
            may_drop_rows,
            with_hidden_values,
            draft,
        })
    }
}

impl Writer for IpcWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = batch.columns().to_vec();
        for &position in &self.with_hidden_values {
            columns[position] = without_hidden_values(&columns[position])?;
        }
        for (column, field) in columns.iter_mut().zip(batch.schema_ref().fields()) {
            // Views share buffers with other batches, which the file would store again for each.
            if self.may_drop_rows || has_views(field) {
                *column = with_own_values(column, self.may_drop_rows)?;
            }
        }
        let batch = RecordBatch::try_new(batch.schema(), columns)?;
        let Some(draft) = &mut self.draft else { return Ok(self.file.write(&batch)?) };
        draft.used.note(&batch)?;
        Ok(draft.file.write(&batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(Draft { file, mut used }) = self.draft.take() {
            let mut file = file.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            file.rewind()?;
            for batch in FileReader::try_new_buffered(file, None)? {
                self.file.write(&used.prune(&batch?)?)?;
            }
        }
        self.file.finish()?;
        Ok(self.file.flush()?)
    }
}

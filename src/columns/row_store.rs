//! Rows that outlive their batches: appended in transactions, and read back by number.

use arrow_array::{Array, ArrayRef, new_empty_array};
use arrow_schema::DataType;

use super::batches::batch_of;
use super::buffer::NO_ROW;
use super::compact::without_unused_values;
use super::footprint::own_bytes_of_all;
use super::take::{Room, concat, interleave, take};
use crate::kernels::keyed::{Decoder, Encoder, damaged};
use crate::spec::{Error, Result, check_row_limit, ipc};

/// A chunk is joined to the one before it until it is this large, so that each row is copied a few times.
const MAX_JOINED_BYTES: usize = 256 << 20;

/// Its chunks shrink by half from each to the next, so there are few of them.
pub struct RowStore {
    types: Vec<DataType>,
    chunks: Vec<Chunk>,
    committed_chunks: usize,
}

struct Chunk {
    first_row: usize,
    rows: usize,
    columns: Vec<ArrayRef>,
    bytes: usize,
}

impl RowStore {
    /// For columns that are decoded.
    pub fn new(types: Vec<DataType>) -> Self {
        Self { types, chunks: Vec::new(), committed_chunks: 0 }
    }

    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.first_row + chunk.rows)
    }

    pub fn types(&self) -> &[DataType] {
        &self.types
    }

    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.bytes).sum()
    }

    /// Appends a copy of these rows, which shares no buffer that the caller may change. Returns the copy.
    pub fn append_rows(&mut self, columns: &[ArrayRef], rows: &[u32]) -> Result<Vec<ArrayRef>> {
        let copy = |column| without_unused_values(take(column, rows.to_vec())?);
        let columns = columns.iter().map(copy).collect::<Result<Vec<_>>>()?;
        self.append(columns.clone(), rows.len())?;
        Ok(columns)
    }

    /// Appends columns that hold nothing but their rows.
    pub fn append(&mut self, columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        check_row_limit(self.len() + rows)?;
        if rows > 0 {
            let bytes = own_bytes_of_all(&columns);
            self.chunks.push(Chunk { first_row: self.len(), rows, columns, bytes });
        }
        Ok(())
    }

    pub fn take(&self, rows: &[u32]) -> Result<Vec<ArrayRef>> {
        self.take_columns(&Vec::from_iter(0..self.types.len()), rows)
    }

    pub fn take_columns(&self, columns: &[usize], rows: &[u32]) -> Result<Vec<ArrayRef>> {
        if rows.is_empty() || columns.is_empty() {
            return Ok(columns
                .iter()
                .map(|&column| new_empty_array(&self.types[column]))
                .collect());
        }
        let mut chunk = 0;
        let locate = |&row: &u32| {
            let row = row as usize;
            if row.wrapping_sub(self.chunks[chunk].first_row) >= self.chunks[chunk].rows {
                chunk = self.chunks.partition_point(|it| it.first_row <= row) - 1;
            }
            (chunk, row - self.chunks[chunk].first_row)
        };
        let picks = Vec::from_iter(rows.iter().map(locate));
        let pick = |&column: &usize| {
            let arrays = Vec::from_iter(self.chunks.iter().map(|it| it.columns[column].as_ref()));
            let room = if self.types[column].is_primitive() { Room::Enough } else { Room::ANY };
            interleave(&arrays, &picks, room)?.or_refuse()
        };
        columns.iter().map(pick).collect()
    }

    /// Each chunk's columns, and its number of rows.
    pub fn chunks(&self) -> impl Iterator<Item = (&[ArrayRef], usize)> {
        self.chunks.iter().map(|chunk| (&chunk.columns[..], chunk.rows))
    }

    pub fn commit(&mut self) {
        while let [.., earlier, later] = &mut self.chunks[..]
            && earlier.rows <= 2 * later.rows
            && earlier.bytes + later.bytes <= MAX_JOINED_BYTES
        {
            let pairs = earlier.columns.iter().zip(&later.columns);
            let joined = pairs.map(|(earlier, later)| concat(&[earlier.clone(), later.clone()]));
            // Chunks that Arrow can't join serve as well apart.
            let Ok(columns) = joined.collect() else { break };
            earlier.columns = columns;
            earlier.rows += later.rows;
            earlier.bytes += later.bytes;
            self.chunks.pop();
        }
        self.committed_chunks = self.chunks.len();
    }

    pub fn roll_back(&mut self) {
        self.chunks.truncate(self.committed_chunks);
    }

    /// Drops all rows but these, which ascend, and numbers them from 0. Nothing may be uncommitted.
    pub fn retain(&mut self, mut rows: &[u32]) {
        for chunk in std::mem::take(&mut self.chunks) {
            let own;
            let end = chunk.first_row + chunk.rows;
            (own, rows) = rows.split_at(rows.partition_point(|&row| (row as usize) < end));
            let own = Vec::from_iter(own.iter().map(|row| row - chunk.first_row as u32));
            self.append_rows(&chunk.columns, &own).expect("a part of a chunk fits if that does");
            self.commit();
        }
        self.commit();
    }

    /// Keeps only the rows of a list, and renumbers that. It may have [`NO_ROW`], but no row twice.
    pub fn retain_listed(&mut self, list: &mut [u32]) {
        let mut rows = Vec::from_iter(list.iter().copied().filter(|&row| row != NO_ROW));
        rows.sort_unstable();
        for row in list.iter_mut().filter(|row| **row != NO_ROW) {
            *row = rows.partition_point(|earlier| earlier < row) as u32;
        }
        self.retain(&rows);
    }

    /// Saves the rows of a list that may have [`NO_ROW`].
    pub fn save_listed(&self, mut list: Vec<u32>, out: &mut Encoder) -> Result<()> {
        list.iter().for_each(|&row| out.put(&(row != NO_ROW)));
        list.retain(|&row| row != NO_ROW);
        self.save(&list, out)
    }

    /// Appends the rows of a saved list of this length, and gives that list.
    pub fn load_listed(&mut self, len: usize, input: &mut Decoder) -> Result<Vec<u32>> {
        let mut rows = self.len() as u32..u32::MAX;
        let next = |_| Ok(input.get::<bool>()?.then(|| rows.next()).flatten().unwrap_or(NO_ROW));
        let list = (0..len).map(next).collect::<Result<_>>()?;
        let count = rows.start as usize - self.len();
        self.append(self.read(count, input)?, count)?;
        Ok(list)
    }

    pub fn save(&self, rows: &[u32], out: &mut Encoder) -> Result<()> {
        let columns =
            self.take(rows)?.into_iter().map(without_unused_values).collect::<Result<_>>()?;
        save_columns(columns, rows.len(), out)
    }

    /// Reads so many rows, which [`Self::save`] wrote. It doesn't append them.
    pub fn read(&self, rows: usize, input: &mut Decoder) -> Result<Vec<ArrayRef>> {
        load_columns(&self.types, Some(rows), input)
    }
}

/// Writes columns as an Arrow IPC stream. Without rows or without columns that would say nothing, and
/// is left out.
pub fn save_columns(columns: Vec<ArrayRef>, rows: usize, out: &mut Encoder) -> Result<()> {
    if rows == 0 || columns.is_empty() {
        out.put_bytes(&[]);
        return Ok(());
    }
    let batch = batch_of(columns, rows)?;
    let refusal = |cause| Error::invalid_data(format!("the state's rows can't be saved: {cause}"));
    out.put_bytes(&ipc::write(batch.schema_ref(), Some(&batch)).map_err(refusal)?);
    Ok(())
}

/// Reads what [`save_columns`] wrote, and checks its types and, if that is known, its number of rows.
pub fn load_columns(
    types: &[DataType],
    rows: Option<usize>,
    input: &mut Decoder,
) -> Result<Vec<ArrayRef>> {
    let columns = match input.get_bytes()? {
        [] => types.iter().map(new_empty_array).collect(),
        bytes => match &ipc::read(bytes).map_err(damaged)?.1[..] {
            [batch] => batch.columns().to_vec(),
            _ => return Err(damaged("its rows aren't one batch")),
        },
    };
    let fits = |(column, data_type): (&ArrayRef, &DataType)| {
        column.data_type() == data_type && rows.is_none_or(|rows| column.len() == rows)
    };
    if columns.len() != types.len() || !columns.iter().zip(types).all(fits) {
        return Err(damaged("its rows don't fit its plan"));
    }
    Ok(columns)
}

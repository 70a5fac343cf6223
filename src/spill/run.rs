//! Batches in a spill file, in blocks that are each a whole Arrow IPC stream with a checksum.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;

use super::pieces::{Batches, cut_by_size};
use super::store::{SpillFile, SpillStore};
use crate::columns::compact::unpinned;
use crate::columns::footprint::own_bytes_of_all;
use crate::runtime::schedule::Schedule;
use crate::spec::{Error, Result};

/// A file that many runs append to. It is deleted once the last of their blocks is dropped.
struct SharedFile {
    /// The file, and its length.
    file: Mutex<(Box<dyn SpillFile>, u64)>,
}

/// Where a block lies. This stays in memory, so a damaged file can't pass for a shorter one.
#[derive(Clone)]
struct Block {
    file: Arc<SharedFile>,
    offset: u64,
    len: usize,
    checksum: u32,
}

impl Block {
    fn write(file: &Arc<SharedFile>, batches: Vec<RecordBatch>) -> Result<Self> {
        let bytes: usize =
            batches.iter().map(|batch| own_bytes_of_all(batch.columns()) + 256).sum();
        let mut writer =
            StreamWriter::try_new(Vec::with_capacity(bytes + 1024), &batches[0].schema())?;
        for batch in batches {
            // Arrow writes all of a view's buffers, however little of them its rows take.
            let has_views = batch.columns().iter().any(|column| may_hold_views(column.data_type()));
            writer.write(&if has_views { unpinned(batch)? } else { batch })?;
        }
        let bytes = writer.into_inner()?;
        let checksum = crc32fast::hash(&bytes);
        let (handle, end) = &mut *file.file.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = *end;
        let written = handle
            .seek(SeekFrom::Start(offset))
            .and_then(|_| handle.write_all(&bytes))
            .and_then(|()| handle.flush());
        written.map_err(|error| Error::io("can't write a spill file", error))?;
        *end += bytes.len() as u64;
        Ok(Self { file: file.clone(), offset, len: bytes.len(), checksum })
    }

    fn read(&self) -> Result<Vec<RecordBatch>> {
        let failed = |error| Error::io("can't read a spill file", error);
        let mut bytes = Vec::with_capacity(self.len);
        {
            let (handle, _) = &mut *self.file.file.lock().unwrap_or_else(PoisonError::into_inner);
            handle.seek(SeekFrom::Start(self.offset)).map_err(failed)?;
            Read::take(handle, self.len as u64).read_to_end(&mut bytes).map_err(failed)?;
        }
        if bytes.len() != self.len || crc32fast::hash(&bytes) != self.checksum {
            return Err(failed(io::Error::new(
                io::ErrorKind::InvalidData,
                "it is damaged or cut short",
            )));
        }
        let mut rest = Buffer::from_vec(bytes);
        let mut decoder = StreamDecoder::new();
        let mut batches = Vec::new();
        while !rest.is_empty() {
            batches.extend(decoder.decode(&mut rest)?);
        }
        Ok(batches)
    }
}

fn may_hold_views(data_type: &arrow_schema::DataType) -> bool {
    use arrow_schema::DataType::{BinaryView, Utf8View};
    matches!(data_type, Utf8View | BinaryView) || data_type.is_nested()
}

/// Batches of one schema, in order.
#[derive(Clone, Default)]
pub struct Run {
    blocks: Vec<Block>,
    pub rows: u64,
    /// What its batches take in memory.
    pub bytes: u64,
}

impl Run {
    /// Reads a block for each thread at a time.
    pub fn batches(&self, schedule: Schedule) -> Batches {
        let mut blocks = VecDeque::from(self.blocks.clone());
        let at_once = schedule.threads(self.rows as usize);
        let groups = std::iter::from_fn(move || {
            let next: Vec<_> = blocks.drain(..at_once.min(blocks.len())).collect();
            (!next.is_empty()).then(|| schedule.map(next, |block| block.read()))
        });
        Box::new(groups.flatten().flat_map(|block| match block {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }
}

/// Writes several runs to one new file, a block for each thread at a time.
pub struct RunWriter {
    file: Arc<SharedFile>,
    runs: Vec<Run>,
    /// Blocks that wait to be written, each with its run. The last may have room left.
    waiting: Vec<(usize, Vec<RecordBatch>)>,
    last_bytes: usize,
    block_bytes: usize,
    threads: usize,
    schedule: Schedule,
}

impl RunWriter {
    pub fn new(store: &dyn SpillStore, block_bytes: usize, schedule: Schedule) -> Result<Self> {
        let file = store.create().map_err(|error| Error::io("can't create a spill file", error))?;
        Ok(Self {
            file: Arc::new(SharedFile { file: Mutex::new((file, 0)) }),
            runs: Vec::new(),
            waiting: Vec::new(),
            last_bytes: 0,
            block_bytes,
            threads: schedule.threads(usize::MAX),
            schedule,
        })
    }

    /// Appends a batch to the run with this number.
    pub fn write(&mut self, run: usize, batch: RecordBatch) -> Result<()> {
        self.runs.resize_with(self.runs.len().max(run + 1), Run::default);
        for (batch, bytes) in cut_by_size(batch, self.block_bytes, &own_bytes_of_all) {
            self.runs[run].rows += batch.num_rows() as u64;
            self.runs[run].bytes += bytes as u64;
            match self.waiting.last_mut() {
                Some((last, batches))
                    if *last == run && self.last_bytes + bytes <= self.block_bytes =>
                {
                    batches.push(batch);
                    self.last_bytes += bytes;
                }
                _ => {
                    if self.waiting.len() >= 2 * self.threads {
                        self.flush()?;
                    }
                    self.waiting.push((run, vec![batch]));
                    self.last_bytes = bytes;
                }
            }
        }
        Ok(())
    }

    /// Writes the batches that wait, and so lets go of them.
    pub fn flush(&mut self) -> Result<()> {
        let file = &self.file;
        let written = self.schedule.map(std::mem::take(&mut self.waiting), |(run, batches)| {
            (run, Block::write(file, batches))
        });
        for (run, block) in written {
            self.runs[run].blocks.push(block?);
        }
        Ok(())
    }

    /// The runs by their numbers, of which there are at least `count`.
    pub fn finish(mut self, count: usize) -> Result<Vec<Run>> {
        self.flush()?;
        self.runs.resize_with(self.runs.len().max(count), Run::default);
        Ok(self.runs)
    }
}

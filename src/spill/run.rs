//! Runs of batches in a spill file.
//!
//! A run is one Arrow IPC stream, so its schema and each of its dictionaries are stored once. The stream
//! is cut into blocks with checksums, and the blocks of many runs share a file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::DataType;

use super::context::{SpillContext, SpillCounters};
use crate::columns::batches::{Batches, cut_by_size};
use crate::columns::compact::unpinned;
use crate::columns::footprint::own_bytes_of_all;
use crate::memory::{Share, SpillFile};
use crate::runtime::interrupt::checkpoint;
use crate::spec::{Error, Result};

/// Larger blocks are read no faster.
const MAX_BLOCK_BYTES: usize = 4 << 20;

/// A file that many runs append to. It is deleted once the last of their blocks is dropped.
struct SharedFile {
    handle: Box<dyn SpillFile>,
    len: u64,
}

/// Where a block lies. This stays in memory, so a damaged file can't pass for a shorter one.
#[derive(Clone)]
struct FileBlock {
    file: Arc<Mutex<SharedFile>>,
    offset: u64,
    len: usize,
    checksum: u32,
}

impl FileBlock {
    fn write(file: &Arc<Mutex<SharedFile>>, bytes: &[u8]) -> Result<Self> {
        let checksum = crc32fast::hash(bytes);
        let SharedFile { handle, len } = &mut *file.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = *len;
        let written = handle
            .seek(SeekFrom::Start(offset))
            .and_then(|_| handle.write_all(bytes))
            .and_then(|()| handle.flush());
        written.map_err(|error| Error::io("can't write a spill file", error))?;
        *len += bytes.len() as u64;
        Ok(Self { file: file.clone(), offset, len: bytes.len(), checksum })
    }

    fn read(&self) -> Result<Buffer> {
        let failed = |error| Error::io("can't read a spill file", error);
        let mut bytes = Vec::with_capacity(self.len);
        {
            let handle = &mut self.file.lock().unwrap_or_else(PoisonError::into_inner).handle;
            handle.seek(SeekFrom::Start(self.offset)).map_err(failed)?;
            Read::take(handle, self.len as u64).read_to_end(&mut bytes).map_err(failed)?;
        }
        if bytes.len() != self.len || crc32fast::hash(&bytes) != self.checksum {
            let cause = io::Error::new(io::ErrorKind::InvalidData, "it is damaged or cut short");
            return Err(failed(cause));
        }
        Ok(Buffer::from_vec(bytes))
    }
}

/// Batches of one schema on disk, in order.
#[derive(Clone, Default)]
pub struct SpillRun {
    blocks: Vec<FileBlock>,
    pub rows: usize,
    pub batch_count: usize,
    /// What its batches take in memory.
    pub bytes: usize,
}

impl SpillRun {
    /// Reads one block at a time.
    pub fn batches(&self) -> Batches {
        let mut blocks = self.blocks.clone().into_iter();
        let mut decoder = StreamDecoder::new();
        let mut rest = Buffer::default();
        let mut next = move || -> Result<Option<RecordBatch>> {
            loop {
                if rest.is_empty() {
                    // An empty slice would keep the last block alive while the next is read.
                    rest = Buffer::default();
                    checkpoint();
                    let Some(block) = blocks.next() else { return Ok(None) };
                    rest = block.read()?;
                }
                if let Some(batch) = decoder.decode(&mut rest)? {
                    return Ok(Some(batch));
                }
            }
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

#[derive(Default)]
struct OpenRun {
    run: SpillRun,
    /// It encodes into a buffer, which becomes the next block.
    encoder: Option<StreamWriter<Vec<u8>>>,
}

impl OpenRun {
    fn buffered(&self) -> usize {
        self.encoder.as_ref().map_or(0, |encoder| encoder.get_ref().len())
    }
}

/// Writes several runs to one new file.
pub struct RunWriter {
    file: Arc<Mutex<SharedFile>>,
    counters: Arc<SpillCounters>,
    runs: Vec<OpenRun>,
    block_bytes: usize,
    /// What waits in the buffers of all runs, and the most that may.
    buffered: usize,
    max_buffered: usize,
}

impl RunWriter {
    /// For runs of which so many are read side by side.
    pub fn new(context: &SpillContext, runs_read_together: usize) -> Result<Self> {
        // A reader may still hold its last block while it reads the next.
        let block_bytes = context.share(Share::ReadBuffer) / 2 / runs_read_together.max(1);
        Self::with_block_bytes(context, block_bytes)
    }

    pub fn with_block_bytes(context: &SpillContext, block_bytes: usize) -> Result<Self> {
        Ok(Self {
            file: Arc::new(Mutex::new(SharedFile { handle: context.create_file()?, len: 0 })),
            counters: context.counters.clone(),
            runs: Vec::new(),
            block_bytes: block_bytes.min(MAX_BLOCK_BYTES),
            buffered: 0,
            max_buffered: max_buffered(context),
        })
    }

    /// Appends a batch to the run with this number. It keeps nothing of the batch but its dictionaries.
    pub fn write(&mut self, run: usize, batch: RecordBatch) -> Result<()> {
        self.runs.resize_with(self.runs.len().max(run + 1), OpenRun::default);
        for (slice, bytes) in cut_by_size(batch, self.block_bytes, &own_bytes_of_all) {
            checkpoint();
            if self.runs[run].buffered() + bytes > self.block_bytes {
                self.write_block(run)?;
            }
            self.encode(run, slice, bytes)?;
            if self.buffered > self.max_buffered {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Writes all that waits, and frees its buffers.
    pub fn flush(&mut self) -> Result<()> {
        (0..self.runs.len()).try_for_each(|run| self.write_block(run))
    }

    /// Keeps to another allowance from now on.
    pub fn set_context(&mut self, context: &SpillContext) {
        self.max_buffered = max_buffered(context);
        self.block_bytes = self.block_bytes.min(self.max_buffered);
    }

    fn encode(&mut self, run: usize, batch: RecordBatch, bytes: usize) -> Result<()> {
        let open = &mut self.runs[run];
        self.buffered -= open.buffered();
        open.run.rows += batch.num_rows();
        open.run.batch_count += 1;
        open.run.bytes += bytes;
        let encoder = match &mut open.encoder {
            Some(encoder) => encoder,
            None => open.encoder.insert(StreamWriter::try_new(Vec::new(), batch.schema_ref())?),
        };
        // Each column adds some metadata and padding.
        encoder.get_mut().reserve(bytes.min(self.block_bytes) + 256 * batch.num_columns());
        // Arrow writes all of a view's buffers, however little of them its rows take.
        let has_views = batch.columns().iter().any(|column| may_hold_views(column.data_type()));
        encoder.write(&if has_views { unpinned(batch)? } else { batch })?;
        self.buffered += open.buffered();
        Ok(())
    }

    fn write_block(&mut self, run: usize) -> Result<()> {
        let OpenRun { run, encoder: Some(encoder) } = &mut self.runs[run] else { return Ok(()) };
        let bytes = std::mem::take(encoder.get_mut());
        if !bytes.is_empty() {
            self.buffered -= bytes.len();
            run.blocks.push(FileBlock::write(&self.file, &bytes)?);
            self.counters.bytes.fetch_add(bytes.len() as u64, Relaxed);
        }
        Ok(())
    }

    /// Ends a run, which takes no more batches, and lets go of its buffer.
    pub fn end_run(&mut self, run: usize) -> Result<SpillRun> {
        let Some(open) = self.runs.get_mut(run) else { return Ok(SpillRun::default()) };
        self.buffered -= open.buffered();
        // The decoder gives a batch without any bytes only once something follows it.
        open.encoder.as_mut().map(StreamWriter::finish).transpose()?;
        self.buffered += open.buffered();
        self.write_block(run)?;
        Ok(std::mem::take(&mut self.runs[run]).run)
    }

    /// Writes all of some batches as a run of their own.
    pub fn write_run(&mut self, batches: Batches) -> Result<SpillRun> {
        let run = self.runs.len();
        for batch in batches {
            self.write(run, batch?)?;
        }
        let written = self.end_run(run);
        self.runs.truncate(run);
        written
    }

    /// Ends the first `count` runs.
    pub fn finish(mut self, count: usize) -> Result<Vec<SpillRun>> {
        (0..count).map(|run| self.end_run(run)).collect()
    }
}

/// A buffer's capacity may be twice its length.
fn max_buffered(context: &SpillContext) -> usize {
    context.share(Share::WriteBuffer) / 2
}

fn may_hold_views(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8View | DataType::BinaryView) || data_type.is_nested()
}

//! Spill files from DataFusion's disk manager.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use datafusion::execution::{DiskManager, SpillFile, SpillWriter};
use windrow::SpillStore;

pub(crate) struct Disk(pub Arc<DiskManager>);

impl SpillStore for Disk {
    fn create(&self) -> io::Result<Box<dyn windrow::SpillFile>> {
        let owner = self.0.create_tmp_file("windrow")?;
        let Some(path) = owner.path() else {
            let cause = "windrow spills only to local files, and the disk manager's have no path";
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        };
        let reader = File::open(path)?;
        let writer = owner.open_writer()?;
        Ok(Box::new(ManagedFile { reader, writer, _owner: owner }))
    }
}

/// The manager's writer counts bytes against its limit. It can only append, which is all that
/// windrow asks of it, so a seek moves just the reader.
struct ManagedFile {
    reader: File,
    writer: Box<dyn SpillWriter>,
    /// Deletes the file when it is dropped.
    _owner: Arc<dyn SpillFile>,
}

impl Read for ManagedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer)
    }
}

impl Seek for ManagedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}

impl Write for ManagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

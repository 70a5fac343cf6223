//! `windrow_spill_store`: the host's own spill files.

use std::ffi::c_void;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use windrow::{SpillFile, SpillStore};

use crate::arguments::required;
use crate::host::{Context, HostError, Message, RawContext};
use crate::status::Result;

type Create = unsafe extern "C" fn(*mut c_void, *mut *mut c_void) -> Message;
type Append = unsafe extern "C" fn(*mut c_void, *const u8, usize) -> Message;
type ReadAt = unsafe extern "C" fn(*mut c_void, u64, *mut u8, usize) -> Message;
type Close = unsafe extern "C" fn(*mut c_void);

#[repr(C)]
pub struct RawSpillStore {
    context: RawContext,
    create: Option<Create>,
    append: Option<Append>,
    read: Option<ReadAt>,
    close: Option<Close>,
}

#[derive(Clone)]
pub struct HostStore {
    context: Arc<Context>,
    create: Create,
    append: Append,
    read: ReadAt,
    close: Close,
}

impl HostStore {
    /// # Safety
    ///
    /// The store keeps to the header, and nothing else releases its context.
    pub unsafe fn new(raw: &RawSpillStore) -> Result<Self> {
        Ok(Self {
            // SAFETY: the caller promises it.
            context: Arc::new(unsafe { Context::new(raw.context) }),
            create: required(raw.create, "store->create")?,
            append: required(raw.append, "store->append")?,
            read: required(raw.read, "store->read")?,
            close: required(raw.close, "store->close")?,
        })
    }
}

impl SpillStore for HostStore {
    fn create(&self) -> io::Result<Box<dyn SpillFile>> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the caller of `new` promised the callback.
        let created = unsafe {
            HostError::check("create", (self.create)(self.context.pointer(), &raw mut handle))
        };
        created.map_err(io::Error::other)?;
        Ok(Box::new(HostFile { store: self.clone(), handle, len: 0, position: 0 }))
    }
}

/// The library only appends, so a seek moves just the place where it reads.
struct HostFile {
    store: HostStore,
    handle: *mut c_void,
    len: u64,
    position: u64,
}

// SAFETY: the header asks for files that any one thread at a time may use.
unsafe impl Send for HostFile {}

impl Write for HostFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let append = self.store.append;
        // SAFETY: the file is open, and the caller of `HostStore::new` promised the callback.
        let appended =
            unsafe { HostError::check("append", append(self.handle, bytes.as_ptr(), bytes.len())) };
        appended.map_err(io::Error::other)?;
        self.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for HostFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let size = self.len.saturating_sub(self.position).min(out.len() as u64) as usize;
        if size > 0 {
            let read = self.store.read;
            // SAFETY: as for `write`, and both the file and `out` have so many bytes.
            let read = unsafe {
                HostError::check("read", read(self.handle, self.position, out.as_mut_ptr(), size))
            };
            read.map_err(io::Error::other)?;
            self.position += size as u64;
        }
        Ok(size)
    }
}

impl Seek for HostFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.len.checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Drop for HostFile {
    fn drop(&mut self) {
        // SAFETY: the file is open, and isn't used again.
        unsafe { (self.store.close)(self.handle) };
    }
}

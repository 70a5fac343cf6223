//! Memory pools and spill files that an engine lends, some of them faulty.

use std::error::Error as _;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use windrow::{
    Budget, ErrorKind, InputOrder, MemoryPool, Options, Plan, Result, SpillFile, SpillStore,
    Stream, sql, testing,
};

use crate::memory::drain;

const ROWS: i64 = 1200;
const BUDGET: usize = 100_000;
const RUNNING_SUM: &str = "sum(v) OVER (PARTITION BY p ORDER BY v)";

fn inputs() -> Vec<RecordBatch> {
    let batch = |first: i64| {
        let column = |value: fn(i64) -> i64| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values((first..first + 100).map(value)))
        };
        let p = column(|row| row % 37);
        let v = column(|row| row * 7919 % 1009);
        RecordBatch::try_from_iter([("n", column(|row| row)), ("p", p), ("v", v)]).unwrap()
    };
    (0..ROWS).step_by(100).map(batch).collect()
}

/// One window is hash partitioned, and the other sorted in runs.
fn stream(budget: Budget) -> Stream {
    stream_of(&[RUNNING_SUM, "rank() OVER (ORDER BY v)"], budget)
}

fn stream_of(windows: &[&str], budget: Budget) -> Stream {
    let schema = inputs()[0].schema();
    let windows = Vec::from_iter(windows.iter().map(|it| sql::parse_window(it, &schema).unwrap()));
    let mut options = testing::with_block_rows(Options::default(), 16);
    options.parallel = false;
    let plan = Plan::new(schema, &windows, &options).unwrap();
    plan.stream(InputOrder::any()).unwrap().with_budget(budget)
}

/// The ranks that came out, and how it ended.
fn run(budget: Budget) -> (Vec<i64>, Result<usize>) {
    let mut ranks = Vec::new();
    let outcome = drain(stream(budget), inputs(), |column| {
        ranks.extend(column.as_primitive::<Int64Type>().values());
    });
    (ranks, outcome)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    NoFile,
    FullDisk,
    FailedRead,
    ShortRead,
    FlippedByte,
}

/// Files in memory. The operations that can have its fault are counted, and one of them has it.
#[derive(Clone)]
struct Disk {
    fault: Fault,
    faulty_operation: usize,
    operations: Arc<AtomicUsize>,
    open_files: Arc<AtomicUsize>,
}

impl Disk {
    fn new(fault: Fault, faulty_operation: usize) -> Self {
        Self { fault, faulty_operation, operations: Arc::default(), open_files: Arc::default() }
    }

    fn has(&self, fault: Fault) -> bool {
        fault == self.fault && self.operations.fetch_add(1, Relaxed) == self.faulty_operation
    }

    fn under(&self, budget: Budget) -> Budget {
        budget.with_spill_store(Arc::new(self.clone()))
    }
}

impl SpillStore for Disk {
    fn create(&self) -> io::Result<Box<dyn SpillFile>> {
        if self.has(Fault::NoFile) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        self.open_files.fetch_add(1, Relaxed);
        Ok(Box::new(File { disk: self.clone(), bytes: Cursor::default() }))
    }
}

struct File {
    disk: Disk,
    bytes: Cursor<Vec<u8>>,
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.disk.has(Fault::FailedRead) {
            return Err(io::Error::other("a bad sector"));
        }
        if self.disk.has(Fault::ShortRead) {
            return Ok(0);
        }
        let count = self.bytes.read(buffer)?;
        if self.disk.has(Fault::FlippedByte) {
            buffer[count * 3 / 4] ^= 1;
        }
        Ok(count)
    }
}

impl Write for File {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        if self.disk.has(Fault::FullDisk) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.bytes.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for File {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(position)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.disk.open_files.fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
struct Pool {
    taken: AtomicUsize,
}

impl MemoryPool for Pool {
    fn try_grow(&self, bytes: usize) -> bool {
        let grown = |taken: usize| taken.checked_add(bytes).filter(|&sum| sum <= BUDGET);
        self.taken.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    fn shrink(&self, bytes: usize) {
        assert!(self.taken.fetch_sub(bytes, Relaxed) >= bytes, "more came back than was taken");
    }
}

#[test]
fn a_fault_in_any_phase_is_an_error_after_only_right_rows() {
    let (expected, _) = run(Budget::new(usize::MAX));
    for (fault, cause) in [
        (Fault::NoFile, "can't create a spill file"),
        (Fault::FullDisk, "can't write a spill file"),
        (Fault::FailedRead, "can't read a spill file: a bad sector"),
        (Fault::ShortRead, "damaged or cut short"),
        (Fault::FlippedByte, "damaged or cut short"),
    ] {
        let sound = Disk::new(fault, usize::MAX);
        assert_eq!(run(sound.under(Budget::new(BUDGET))).0, expected);
        let last = sound.operations.load(Relaxed) - 1;
        for operation in (0..=4).map(|quarter| last * quarter / 4) {
            let disk = Disk::new(fault, operation);
            let (ranks, outcome) = run(disk.under(Budget::new(BUDGET)));
            let error = outcome.expect_err(&format!("{fault:?} at {operation} of {last}"));
            assert_eq!(error.kind(), ErrorKind::Io, "{error}");
            assert!(error.to_string().contains(cause), "{error}");
            assert!(error.source().unwrap().is::<io::Error>());
            assert!(expected.starts_with(&ranks), "{fault:?} at {operation}");
            assert_eq!(disk.open_files.load(Relaxed), 0);
        }
    }
}

#[test]
fn memory_and_files_go_back_after_success_an_error_and_a_drop() {
    let pool = Arc::new(Pool::default());
    let held = |disk: &Disk| (pool.taken.load(Relaxed), disk.open_files.load(Relaxed));
    let pushed = |disk: &Disk| {
        let mut stream = stream(disk.under(Budget::from_pool(pool.clone())));
        inputs().into_iter().for_each(|batch| stream.push(batch).unwrap());
        assert!(matches!(held(disk), (1.., 1..)), "{:?}", held(disk));
        stream
    };

    let disk = Disk::new(Fault::FailedRead, usize::MAX);
    let mut stream = pushed(&disk);
    stream.finish().unwrap();
    let outputs = std::iter::from_fn(|| stream.next_batch().unwrap());
    assert_eq!(outputs.map(|batch| batch.num_rows() as i64).sum::<i64>(), ROWS);
    assert_eq!(held(&disk), (0, 0));

    drop(pushed(&disk));
    assert_eq!(held(&disk), (0, 0));
    let mut stream = pushed(&disk);
    stream.finish().unwrap();
    stream.next_batch().unwrap();
    drop(stream);
    assert_eq!(held(&disk), (0, 0));

    let disk = Disk::new(Fault::FailedRead, 0);
    let mut stream = pushed(&disk);
    assert_eq!(stream.finish().unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(held(&disk), (0, 0));
}

#[test]
fn rows_in_any_order_need_one_file_and_give_the_memory_back() {
    let pool = Arc::new(Pool::default());
    let disk = Disk::new(Fault::NoFile, usize::MAX);
    let budget = disk.under(Budget::from_pool(pool.clone())).with_any_output_order();
    let mut stream = stream_of(&[RUNNING_SUM], budget);
    inputs().into_iter().for_each(|batch| stream.push(batch).unwrap());
    stream.finish().unwrap();
    let outputs = std::iter::from_fn(|| stream.next_batch().unwrap());
    assert_eq!(outputs.map(|batch| batch.num_rows() as i64).sum::<i64>(), ROWS);
    assert_eq!(disk.operations.load(Relaxed), 1);
    assert_eq!((pool.taken.load(Relaxed), disk.open_files.load(Relaxed)), (0, 0));
}

#[test]
fn a_failed_read_between_parts_is_an_error_that_names_the_window() {
    let run = |disk: &Disk| {
        let budget = disk.under(Budget::new(BUDGET)).with_any_output_order();
        drain(stream_of(&[RUNNING_SUM], budget), inputs(), |_| ())
    };
    let sound = Disk::new(Fault::FailedRead, usize::MAX);
    assert_eq!(run(&sound).unwrap(), ROWS as usize);
    let disk = Disk::new(Fault::FailedRead, sound.operations.load(Relaxed) - 1);
    let error = run(&disk).unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.window().is_some(), "{error}");
    assert_eq!(disk.open_files.load(Relaxed), 0);
}

#[test]
fn a_budget_without_spill_is_an_error_that_names_a_window() {
    let pool = Arc::new(Pool::default());
    for budget in [Budget::new(BUDGET), Budget::from_pool(pool.clone())] {
        let error = run(budget).1.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.window().is_some() && error.to_string().contains("let it spill"), "{error}");
    }
    assert_eq!(pool.taken.load(Relaxed), 0);
}

#[test]
fn spill_files_have_no_names() {
    let folder = tempfile::tempdir().unwrap();
    let mut stream = stream(Budget::new(BUDGET).with_spill_dir(folder.path()));
    inputs().into_iter().for_each(|batch| stream.push(batch).unwrap());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    #[cfg(target_os = "linux")]
    {
        let open_files = || {
            let path = folder.path().canonicalize().unwrap();
            let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
            let targets = descriptors.filter_map(|entry| std::fs::read_link(entry.path()).ok());
            targets.filter(|target| target.starts_with(&path)).count()
        };
        assert!(open_files() > 0);
        drop(stream);
        assert_eq!(open_files(), 0);
    }

    let error = run(Budget::new(BUDGET).with_spill_dir(folder.path().join("absent"))).1;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Io);
}

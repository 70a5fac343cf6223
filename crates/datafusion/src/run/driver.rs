//! Drives an operator from an asynchronous stream.
//!
//! Work goes in rounds: the polling task gathers some input, and the session's threads push it and
//! take some output. A round is long enough to pay for that hand-over, and to keep all threads busy.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::record_batch::RecordBatch;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, RecordOutput, SpillMetrics, Time,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::TryStreamExt;
use windrow::Cancellation;

use super::account::{Account, Terms, limit_of};
use super::node_stream::Resources;
use super::rebatcher::Rebatcher;
use super::spill::Disk;
use super::threads::Threads;
use crate::config::WindrowConfig;

/// An input of at most this many rows starts no thread.
const SMALL_ROWS: usize = 8192;
/// Rounds grow to this many rows for each thread. The first are short, in case a limit is above.
const ROUND_ROWS_PER_THREAD: usize = 1 << 17;
const ROUND_BYTES: usize = 128 << 20;
/// What windrow needs for each thread before it can spill at all.
const SPILLING_BYTES_PER_THREAD: usize = 2 << 20;
/// A partition works on one thread if its share of the pool has less than this for each.
const PARALLEL_BYTES_PER_THREAD: usize = 16 << 20;
/// Sliding frames can't spill, and a sort below them may have filled the pool. DataFusion's own
/// operator reserves nothing for them.
const SLIDING_BYTES: usize = 64 << 20;

/// What a node does with each partition of its input.
pub(crate) trait Job: Send + 'static {
    /// Whether it holds only a batch and the frames that reach it.
    fn slides(&self) -> bool;

    /// Whether small batches of its output are worth a copy to join them.
    fn joins_batches(&self) -> bool;

    fn start(&self, resources: Resources) -> Result<Box<dyn Operator>>;
}

/// Takes the batches of one partition of the plan, and gives batches of any size.
pub(crate) trait Operator: Send {
    fn push(&mut self, batch: RecordBatch) -> Result<()>;

    fn finish(&mut self) -> Result<()>;

    /// Nothing, if it needs more input or has ended.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;
}

/// Runs a job over one partition of the node's only child.
pub(crate) fn drive(
    node: &dyn ExecutionPlan,
    metrics: &ExecutionPlanMetricsSet,
    job: impl Job,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let child = node.children()[0];
    let partitions = child.output_partitioning().partition_count().max(1);
    let pool = context.memory_pool();
    let share = limit_of(pool.as_ref()).unwrap_or(usize::MAX) / partitions;
    let thread_count = Threads::allowed(&context);
    let parallel = thread_count > 1 && share / thread_count >= PARALLEL_BYTES_PER_THREAD;

    let manager = Arc::clone(&context.runtime_env().disk_manager);
    let is_unbounded = child.boundedness().is_unbounded();
    let may_spill =
        WindrowConfig::of(context.session_config().options()).spill && manager.tmp_files_enabled();
    let terms = match (job.slides(), may_spill) {
        (true, _) => Terms { least: SLIDING_BYTES, shares: None },
        (false, true) => {
            let threads = if parallel { thread_count } else { 1 };
            Terms { least: SPILLING_BYTES_PER_THREAD * threads, shares: Some(partitions) }
        }
        (false, false) => Terms { least: 0, shares: None },
    };
    let consumer = MemoryConsumer::new(format!("{}[{partition}]", node.name()));
    let reservation = consumer.with_can_spill(terms.shares.is_some()).register(pool);
    let gathered = reservation.new_empty();
    let peak = MetricBuilder::new(metrics).peak_memory_usage("peak_mem_used", partition);
    let baseline = BaselineMetrics::new(metrics, partition);
    let disk = Disk(manager);

    let driver = Driver {
        // A long partition may take in many batches and give out none, so both sides must yield.
        input: Some(make_cooperative(child.execute(partition, Arc::clone(&context))?)),
        is_unbounded,
        job: Box::new(job),
        worker: None,
        threads: None,
        thread_count,
        parallel,
        account: Arc::new(Account::new(Arc::clone(pool), reservation, terms, peak)),
        disk: may_spill.then(|| Arc::new(disk)),
        spill_metrics: SpillMetrics::new(metrics, partition),
        gathered,
        round: Round { rows: SMALL_ROWS + 1, bytes: ROUND_BYTES.min(share / 32) },
        ready: VecDeque::new(),
        needs_input: true,
        cancellation: Cancellation::new(),
        baseline,
        context,
    };
    let batches = futures::stream::try_unfold(driver, |mut driver| async {
        Ok(driver.next().await?.map(|batch| (batch, driver)))
    });
    Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(node.schema(), batches))))
}

/// A round stops taking input, or output, once it has this much.
#[derive(Clone, Copy)]
struct Round {
    rows: usize,
    bytes: usize,
}

struct Driver {
    /// Absent once it has ended, which frees what it holds.
    input: Option<SendableRecordBatchStream>,
    is_unbounded: bool,
    job: Box<dyn Job>,
    /// Absent before the first round, and during each.
    worker: Option<Worker>,
    /// Absent if the input is small.
    threads: Option<Threads>,
    thread_count: usize,
    parallel: bool,
    account: Arc<Account>,
    disk: Option<Arc<Disk>>,
    spill_metrics: SpillMetrics,
    /// For input that the operator hasn't seen yet.
    gathered: MemoryReservation,
    round: Round,
    ready: VecDeque<RecordBatch>,
    /// Whether the operator has given all that it can from the input so far.
    needs_input: bool,
    cancellation: Cancellation,
    baseline: BaselineMetrics,
    context: Arc<TaskContext>,
}

impl Driver {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.ready.pop_front() {
                return Ok(Some(batch.record_output(&self.baseline)));
            }
            if self.needs_input && self.input.is_none() {
                return Ok(None);
            }
            let batches = if self.needs_input { self.gather().await? } else { Vec::new() };
            if self.worker.is_none() && batches.is_empty() {
                return Ok(None);
            }
            self.run_round(batches).await?;
            self.round.rows = (self.round.rows * 2).min(ROUND_ROWS_PER_THREAD * self.thread_count);
        }
    }

    async fn gather(&mut self) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        let mut rows = 0;
        let mut counter = RecordBatchMemoryCounter::new();
        while let Some(input) = &mut self.input {
            let Some(batch) = input.try_next().await? else {
                self.input = None;
                break;
            };
            rows += batch.num_rows();
            let bytes = counter.count_batch(&batch);
            batches.push(batch);
            // The next batch of an unbounded input may never come.
            if self.is_unbounded
                || rows >= self.round.rows
                || counter.memory_usage() >= self.round.bytes
                || self.gathered.try_grow(bytes).is_err()
            {
                break;
            }
        }
        self.gathered.free();
        Ok(batches)
    }

    async fn run_round(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.start()?,
        };
        let round = self.round;
        let is_last = self.input.is_none();
        let cancellation = self.cancellation.clone();
        let work = move || {
            let needs_input = cancellation.watch(|| worker.run(batches, is_last, round));
            needs_input.map(|needs_input| (worker, needs_input))
        };
        let (mut worker, needs_input) = match &self.threads {
            Some(threads) => threads.run(work).await??,
            None => work()?,
        };
        self.needs_input = needs_input;
        self.ready = std::mem::take(&mut worker.rebatcher.finished);
        self.worker = Some(worker);
        Ok(())
    }

    fn start(&mut self) -> Result<Worker> {
        let is_small = self.input.is_none();
        if !is_small {
            let session = self.context.session_id();
            self.threads = Some(Threads::of_session(session, self.thread_count)?);
        }
        let batch_rows = self.context.session_config().batch_size().max(1);
        let resources = Resources {
            account: Arc::clone(&self.account),
            disk: self.disk.clone(),
            parallel: self.parallel && !is_small,
            is_small,
            spill_metrics: self.spill_metrics.clone(),
            advice: if self.disk.is_some() { "" } else { " (spilling is disabled)" },
        };
        Ok(Worker {
            operator: self.job.start(resources)?,
            rebatcher: Rebatcher::new(batch_rows),
            joins_batches: self.job.joins_batches(),
            is_unbounded: self.is_unbounded,
            is_finished: false,
            compute: self.baseline.elapsed_compute().clone(),
        })
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.cancellation.cancel();
        self.account.close();
    }
}

/// What goes to the threads for a round.
struct Worker {
    operator: Box<dyn Operator>,
    rebatcher: Rebatcher,
    joins_batches: bool,
    is_unbounded: bool,
    is_finished: bool,
    compute: Time,
}

impl Worker {
    /// Says whether the operator has nothing more to give.
    fn run(&mut self, batches: Vec<RecordBatch>, is_last: bool, round: Round) -> Result<bool> {
        let _timer = self.compute.timer();
        batches.into_iter().try_for_each(|batch| self.operator.push(batch))?;
        if is_last && !self.is_finished {
            self.is_finished = true;
            self.operator.finish()?;
        }
        let mut rows = 0;
        let mut counter = RecordBatchMemoryCounter::new();
        while let Some(batch) = self.operator.next_batch()? {
            rows += batch.num_rows();
            counter.count_batch(&batch);
            self.rebatcher.push(&batch);
            if !self.joins_batches {
                self.rebatcher.flush();
            }
            // Twice the input's measure, so that a stream's output seldom takes a round of its own.
            if rows / 2 >= round.rows || counter.memory_usage() / 2 >= round.bytes {
                return Ok(false);
            }
        }
        if is_last || self.is_unbounded {
            self.rebatcher.flush();
        }
        Ok(true)
    }
}

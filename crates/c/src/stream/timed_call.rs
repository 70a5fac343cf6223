//! A call on a stream that returns when its time is up, and goes on when it is resumed.

use std::time::Duration;

use arrow_array::RecordBatch;
use windrow::{Cancellation, Metrics, Steps};

use crate::options::Threads;
use crate::status::{Result, catch};

/// What a call does. Only one that takes rows gives any.
pub enum Call {
    Push(RecordBatch),
    Finish,
    Next,
    Spill,
}

impl Call {
    pub fn run(self, stream: &mut windrow::Stream) -> windrow::Result<Option<RecordBatch>> {
        match self {
            Self::Push(batch) => stream.push(batch).map(|()| None),
            Self::Finish => stream.finish().map(|()| None),
            Self::Next => stream.next_batch(),
            Self::Spill => stream.spill().map(|_| None),
        }
    }
}

pub struct Outcome {
    pub stream: Box<windrow::Stream>,
    pub rows: Result<Option<RecordBatch>>,
}

pub struct TimedCall {
    /// It is absent only while it is dropped.
    steps: Option<Steps<Outcome>>,
    /// Stops work that has gone to a pool's threads, which the steps' own signal doesn't reach.
    stop: Cancellation,
    pub takes_rows: bool,
    /// The stream's, from before the call.
    pub metrics: Metrics,
}

impl TimedCall {
    pub fn new(call: Call, mut stream: Box<windrow::Stream>, threads: &Threads) -> Result<Self> {
        let takes_rows = matches!(call, Call::Next);
        let metrics = stream.metrics();
        let stop = Cancellation::new();
        let watched = threads.has_pool().then(|| stop.clone());
        let threads = threads.clone();
        let steps = Steps::new(move || {
            let rows = catch(|| threads.run(watched.as_ref(), || call.run(&mut stream)));
            Outcome { stream, rows }
        })?;
        Ok(Self { steps: Some(steps), stop, takes_rows, metrics })
    }

    /// Nothing, if the time wasn't enough.
    pub fn resume(&mut self, time: Duration) -> Option<Outcome> {
        self.steps.as_mut()?.step(time)
    }
}

impl Drop for TimedCall {
    /// It waits, so that the host's pool and files have everything back once a stream is freed.
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(steps) = self.steps.take() {
            steps.cancel();
        }
    }
}

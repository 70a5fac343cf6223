//! Drives windrow's synchronous stream from DataFusion's asynchronous one.

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, Gauge, MetricBuilder, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;
use windrow::InputOrder;

use crate::exec::NAME;
use crate::program::Program;

pub(crate) fn evaluate(
    program: Arc<Program>,
    input: SendableRecordBatchStream,
    partition: usize,
    context: &TaskContext,
    metrics: &ExecutionPlanMetricsSet,
) -> Result<SendableRecordBatchStream> {
    let schema = Arc::clone(&program.output);
    let batch_rows = NonZeroUsize::new(context.session_config().batch_size());
    let windows = program.plan.stream(InputOrder::sorted()).map_err(external)?;
    let consumer = MemoryConsumer::new(format!("{NAME}[{partition}]"));
    let evaluation = Evaluation {
        program,
        // A long partition may take in many batches and give out none, so both sides must yield.
        input: Some(make_cooperative(input)),
        windows: windows.with_max_batch_rows(batch_rows.unwrap_or(NonZeroUsize::MIN)),
        reservation: consumer.register(context.memory_pool()),
        baseline: BaselineMetrics::new(metrics, partition),
        peak_memory: MetricBuilder::new(metrics).gauge("peak_mem_used", partition),
    };
    let batches = futures::stream::try_unfold(evaluation, |mut evaluation| async {
        Ok(evaluation.next().await?.map(|batch| (batch, evaluation)))
    });
    Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(schema, batches))))
}

struct Evaluation {
    program: Arc<Program>,
    /// None once it has ended, which frees what it holds.
    input: Option<SendableRecordBatchStream>,
    windows: windrow::Stream,
    reservation: MemoryReservation,
    baseline: BaselineMetrics,
    peak_memory: Gauge,
}

impl Evaluation {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.ready()? {
                return Ok(Some(batch));
            }
            let Some(input) = &mut self.input else { return Ok(None) };
            let batch = input.try_next().await?;
            self.take(batch)?;
        }
    }

    fn ready(&mut self) -> Result<Option<RecordBatch>> {
        let _timer = self.baseline.elapsed_compute().timer();
        let batch = self.windows.next_batch().map_err(external)?;
        // Every push is followed by a call to this, so one resize covers growing and shrinking.
        let retained = self.windows.retained_bytes();
        self.reservation.try_resize(retained)?;
        self.peak_memory.set_max(retained);
        let Some(batch) = batch else { return Ok(None) };
        Ok(Some(self.program.to_output(&batch)?.record_output(&self.baseline)))
    }

    fn take(&mut self, batch: Option<RecordBatch>) -> Result<()> {
        let _timer = self.baseline.elapsed_compute().timer();
        match batch {
            Some(batch) => self.windows.push(self.program.to_input(&batch)?).map_err(external),
            None => {
                self.input = None;
                self.windows.finish().map_err(external)
            }
        }
    }
}

fn external(error: windrow::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

//! The first rows of each partition, from a stream in any order.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::input_order::InputOrder;
use super::interface::Metrics;
use super::stream::Stream;
use crate::memory::Budget;
use crate::plan::Plan;
use crate::spec::{Options, Result, Window};

/// Keeps the rows whose `row_number`, `rank` or `dense_rank` is at most `n`.
///
/// Rows come in any order. It holds those that may still be among the first `n` of their partition,
/// and prunes the new ones in bulk, so its memory follows the result and not the input. After an error,
/// every call gives that error.
///
/// It gives its result all at once. [`Stream::with_qualify`] does the same work, and gives a batch at
/// a time.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Function, Options, Over, SortKey, TopN};
///
/// let batch = record_batch!(("shop", Utf8, ["a", "b", "a"]), ("sales", Int64, [10, 20, 30]))?;
/// let by_sales = Over::new().partition_by("shop").order_by(SortKey::desc("sales"));
/// let place = Call::new(Function::RowNumber).over(by_sales);
///
/// let mut best = TopN::new(batch.schema(), &place, 1, &Options::default())?;
/// best.push(batch)?;
/// let batches = best.finish()?;
/// assert_eq!(batches[0].column(1).as_primitive::<Int64Type>().values(), &[20, 30]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Debug)]
pub struct TopN(Stream);

impl TopN {
    /// Checks the window against the schema. Its function must be one of the three.
    pub fn new(schema: SchemaRef, window: &Window, n: usize, options: &Options) -> Result<Self> {
        let plan = Plan::new(schema, std::slice::from_ref(window), options)?;
        plan.stream(InputOrder::any())?.with_qualify(0, 1..=n as u64).map(Self)
    }

    /// As [`Stream::with_budget`]. The batches that [`finish`](Self::finish) gives don't count.
    #[must_use]
    pub fn with_budget(self, budget: Budget) -> Self {
        Self(self.0.with_budget(budget))
    }

    /// The output's schema: the input's fields, then the window's.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    /// Takes the next rows.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.0.push(batch)
    }

    /// What it has done so far, and what it holds.
    pub fn metrics(&self) -> Metrics {
        self.0.metrics()
    }

    /// The rows that it holds in memory.
    pub fn retained_rows(&self) -> usize {
        self.metrics().retained_rows
    }

    /// The bytes of the rows that it holds. A slice counts as its own rows.
    pub fn retained_bytes(&self) -> usize {
        self.0.retained_bytes()
    }

    /// Ends the input, and gives the rows that are kept, in input order, each with its rank.
    pub fn finish(mut self) -> Result<Vec<RecordBatch>> {
        self.0.finish()?;
        std::iter::from_fn(|| self.0.next_batch().transpose()).collect()
    }
}

//! count as a fold with an empty state. The fold driver already counts each partition's values, and
//! that count is the result.

use arrow_schema::DataType;

use crate::columns::output::Writer;
use crate::eval::{CountPolicy, EvalContext, FoldAggregate};
use crate::kernels::fold::Fold;
use crate::spec::{Error, Result};

pub struct PartitionCount;

impl Fold for PartitionCount {
    type Value = ();
    type State = ();

    fn blank(&self) {}

    fn lift(&self, (): &()) {}

    fn combine(&self, (): &(), (): &()) {}
}

impl FoldAggregate for PartitionCount {
    type Value = ();
    type State = ();

    fn fold(&self, _: EvalContext) -> impl Fold<Value = (), State = ()> {
        Self
    }

    fn load(&self, _: EvalContext, _: usize, _: &mut [()]) {}

    fn write(
        &self,
        context: EvalContext,
        _: &[()],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let counts = counts.unwrap_or_default();
        // Only a row number can be so narrow.
        if context.call.result_type != DataType::Int32 {
            writer.values.copy(counts);
        } else if counts.iter().all(|&count| count <= i32::MAX as u64) {
            writer.values.extend(counts.iter().map(|&count| count as i32));
        } else {
            return Err(Error::overflow(&context.call.callee, &DataType::Int32));
        }
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        CountPolicy::Always
    }
}

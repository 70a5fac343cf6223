//! count as a fold with an empty state. The fold driver already counts each partition's values, and
//! that count is the result.

use crate::columns::output::Writer;
use crate::eval::{CountPolicy, EvalContext, FoldAggregate};
use crate::kernels::fold::Fold;
use crate::spec::Result;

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
        _: EvalContext,
        _: &[()],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        writer.values.copy(counts.unwrap_or_default());
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        CountPolicy::Always
    }
}

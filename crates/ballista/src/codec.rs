//! Ballista's codec, with windrow's nodes added.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};

use crate::message;

/// No protobuf message starts with a zero byte, so none of Ballista's nodes starts with this.
const MARK: &[u8] = b"\0windrow";
/// The byte after the mark.
const VERSION: u8 = 1;

/// Ballista's physical codec, extended to window nodes. The scheduler and all executors need it.
///
/// All other nodes are the same bytes as with Ballista's own codec.
pub fn codec() -> Arc<dyn PhysicalExtensionCodec> {
    Arc::new(Codec::default())
}

#[derive(Debug, Default)]
struct Codec {
    ballista: BallistaPhysicalExtensionCodec,
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(message) = message::encode(node.as_ref(), self, converter)? else {
            return self.ballista.try_encode(node, bytes, converter);
        };
        bytes.extend([MARK, &[VERSION], &message].concat());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (bytes.strip_prefix(MARK), inputs) {
            (None, _) => self.ballista.try_decode(bytes, inputs, task, converter),
            (Some([VERSION, message @ ..]), [input]) => {
                let context = PhysicalPlanDecodeContext::new(task, self);
                message::decode(message, Arc::clone(input), &context, converter)
            }
            (Some([version, ..]), [_]) => not_impl_err!(
                "a window node has version {version}, and this process reads version {VERSION}; \
                 run the same windrow in the whole cluster"
            ),
            (Some(_), _) => internal_err!("a window node is corrupt"),
        }
    }
}

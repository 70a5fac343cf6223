//! Window nodes as bytes.
//!
//! DataFusion's message for a window has no place for FILTER or reversal, and leaves out IGNORE
//! NULLS. Ours wraps it with those. Nodes that windrow refused travel the same way, so that they
//! lose nothing either.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::parse_physical_window_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_window_expr;
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalPlanDecodeContext,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalWindowExprNode};
use prost::Message;
use windrow_datafusion::__transport::{Modifiers, Parts};

/// Ballista's physical codec, extended to window nodes. The scheduler and all executors need it.
pub fn codec() -> Arc<dyn PhysicalExtensionCodec> {
    let ballista = Arc::new(BallistaPhysicalExtensionCodec::default());
    Arc::new(ComposedPhysicalExtensionCodec::new(vec![ballista, Arc::new(WindowCodec)]))
}

#[derive(Message)]
struct NodeMessage {
    #[prost(message, repeated, tag = "1")]
    windows: Vec<WindowMessage>,
    #[prost(bool, tag = "2")]
    reversed: bool,
    #[prost(bool, tag = "3")]
    can_repartition: bool,
}

#[derive(Message)]
struct WindowMessage {
    #[prost(message, required, tag = "1")]
    expr: PhysicalWindowExprNode,
    #[prost(bool, tag = "2")]
    distinct: bool,
    #[prost(bool, tag = "3")]
    ignore_nulls: bool,
    #[prost(message, optional, tag = "4")]
    filter: Option<PhysicalExprNode>,
}

#[derive(Debug)]
struct WindowCodec;

impl PhysicalExtensionCodec for WindowCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Parts { windows, reversed, can_repartition } = Parts::of(node.as_ref())?;
        let windows = windows.into_iter().map(|(window, modifiers)| {
            let Modifiers { distinct, ignore_nulls, filter } = modifiers;
            let expr = serialize_physical_window_expr(&window, self, converter)?;
            let filter = filter.map(|filter| converter.physical_expr_to_proto(&filter, self));
            Ok(WindowMessage { expr, distinct, ignore_nulls, filter: filter.transpose()? })
        });
        let windows = windows.collect::<Result<_>>()?;
        bytes.extend(NodeMessage { windows, reversed, can_repartition }.encode_to_vec());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [input] = inputs else {
            return internal_err!("a window node has one input, not {}", inputs.len());
        };
        let NodeMessage { windows, reversed, can_repartition } = NodeMessage::decode(bytes)
            .map_err(|error| internal_datafusion_err!("a window node is corrupt: {error}"))?;
        let (schema, context) = (input.schema(), PhysicalPlanDecodeContext::new(task, self));
        let windows = windows.into_iter().map(|message| {
            let WindowMessage { expr, distinct, ignore_nulls, filter } = message;
            let window = parse_physical_window_expr(&expr, &context, &schema, converter)?;
            let filter = filter.map(|f| converter.proto_to_physical_expr(&f, &schema, &context));
            Ok((window, Modifiers { distinct, ignore_nulls, filter: filter.transpose()? }))
        });
        let windows = windows.collect::<Result<_>>()?;
        Parts { windows, reversed, can_repartition }.into_plan(Arc::clone(input))
    }
}

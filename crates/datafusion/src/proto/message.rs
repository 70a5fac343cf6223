//! A window node as a protobuf message.
//!
//! DataFusion's message for a window has no place for FILTER or reversal, and leaves out IGNORE
//! NULLS. Ours wraps it with those, and adds what windrow is to run, in windrow's own format.

use std::sync::Arc;

use datafusion::common::{internal_datafusion_err, not_impl_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use datafusion_proto::physical_plan::from_proto::parse_physical_window_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_window_expr;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalWindowExprNode};
use prost::Message;
use windrow::{Options, Window};

use super::parts::Parts;
use crate::nodes::Role;
use crate::translate::Modifiers;

#[derive(Message)]
struct NodeMessage {
    #[prost(message, repeated, tag = "1")]
    windows: Vec<WindowMessage>,
    #[prost(bool, tag = "2")]
    reversed: bool,
    #[prost(bool, tag = "3")]
    can_repartition: bool,
    #[prost(bool, tag = "4")]
    is_streaming: bool,
    /// Present if the node prunes rows.
    #[prost(uint64, optional, tag = "5")]
    top_n: Option<u64>,
    /// The windows and the options, as JSON. Absent if windrow refused the node.
    #[prost(string, optional, tag = "6")]
    spec: Option<String>,
    /// Present unless the input is sorted by all partition keys.
    #[prost(message, optional, tag = "7")]
    interleaved: Option<InterleavedMessage>,
}

#[derive(Message)]
struct InterleavedMessage {
    /// The positions of the partition keys that the input is sorted by.
    #[prost(uint32, repeated, tag = "1")]
    sorted_keys: Vec<u32>,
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

/// Nothing, if the node isn't windrow's.
pub(super) fn encode(
    node: &dyn ExecutionPlan,
    codec: &dyn PhysicalExtensionCodec,
    converter: &dyn PhysicalProtoConverterExtension,
) -> Result<Option<Vec<u8>>> {
    let Some(Parts { windows, reversed, can_repartition, mode, role }) = Parts::of(node)? else {
        return Ok(None);
    };
    let windows = windows.into_iter().map(|(window, modifiers)| {
        let Modifiers { distinct, ignore_nulls, filter } = modifiers;
        let expr = serialize_physical_window_expr(&window, codec, converter)?;
        let filter = filter.map(|filter| converter.physical_expr_to_proto(&filter, codec));
        Ok(WindowMessage { expr, distinct, ignore_nulls, filter: filter.transpose()? })
    });
    let message = NodeMessage {
        windows: windows.collect::<Result<_>>()?,
        reversed,
        can_repartition,
        is_streaming: role == Role::Streaming,
        top_n: if let Role::Pruning(n) = role { Some(n as u64) } else { None },
        spec: spec_of(node)?,
        interleaved: match mode {
            InputOrderMode::Sorted => None,
            InputOrderMode::Linear => Some(InterleavedMessage { sorted_keys: Vec::new() }),
            InputOrderMode::PartiallySorted(keys) => {
                Some(InterleavedMessage { sorted_keys: keys.iter().map(|&it| it as u32).collect() })
            }
        },
    };
    Ok(Some(message.encode_to_vec()))
}

pub(super) fn decode(
    bytes: &[u8],
    input: Arc<dyn ExecutionPlan>,
    context: &PhysicalPlanDecodeContext,
    converter: &dyn PhysicalProtoConverterExtension,
) -> Result<Arc<dyn ExecutionPlan>> {
    let NodeMessage { windows, reversed, can_repartition, is_streaming, top_n, spec, interleaved } =
        NodeMessage::decode(bytes)
            .map_err(|error| internal_datafusion_err!("a window node is corrupt: {error}"))?;
    let sent = spec.as_deref().map(respell).transpose()?;
    let schema = input.schema();
    let windows = windows.into_iter().map(|message| {
        let WindowMessage { expr, distinct, ignore_nulls, filter } = message;
        let window = parse_physical_window_expr(&expr, context, &schema, converter)?;
        let filter = filter.map(|f| converter.proto_to_physical_expr(&f, &schema, context));
        Ok((window, Modifiers { distinct, ignore_nulls, filter: filter.transpose()? }))
    });
    let windows = windows.collect::<Result<_>>()?;
    let role = match (top_n, is_streaming) {
        (Some(n), _) => Role::Pruning(n.try_into().unwrap_or(usize::MAX)),
        (None, true) => Role::Streaming,
        (None, false) => Role::Arranging,
    };
    let mode = match interleaved.map(|message| message.sorted_keys) {
        None => InputOrderMode::Sorted,
        Some(keys) if keys.is_empty() => InputOrderMode::Linear,
        Some(keys) => InputOrderMode::PartiallySorted(keys.iter().map(|&it| it as usize).collect()),
    };
    let node = Parts { windows, reversed, can_repartition, mode, role }.into_plan(input)?;
    // Functions travel by name, so this process may have another by that name, or other rules.
    if sent.is_some() && spec_of(node.as_ref())? != sent {
        return not_impl_err!(
            "this process would run other windows than were planned; \
             give every process the same windrow and the same functions"
        );
    }
    Ok(node)
}

fn spec_of(node: &dyn ExecutionPlan) -> Result<Option<String>> {
    Parts::windrow_plan(node).map(|plan| to_json(plan.windows(), plan.options())).transpose()
}

/// A spec as this release writes it. One of an unknown version is an error.
fn respell(spec: &str) -> Result<String> {
    let (windows, options): (Vec<Window>, Options) = serde_json::from_str(spec)
        .map_err(|error| not_impl_datafusion_err!("a window node can't be read: {error}"))?;
    to_json(&windows, &options)
}

fn to_json(windows: &[Window], options: &Options) -> Result<String> {
    serde_json::to_string(&(windows, options))
        .map_err(|error| internal_datafusion_err!("a window node can't be written: {error}"))
}

//! Reads DataFusion's windows, and says them in windrow's terms.

mod call;
mod columns;
mod compiled_windows;
mod datafusion_node;
mod first_rows;
mod functions;
mod logical_windows;
mod masked_window;
mod over;
mod refusal;

pub(crate) use call::DecimalRisk;
pub(crate) use compiled_windows::{CompiledWindows, plan_for};
pub(crate) use datafusion_node::{DataFusionNode, Invocation};
pub(crate) use first_rows::FirstRows;
pub(crate) use logical_windows::{LogicalOnly, LogicalWindows, Modifiers};
pub(crate) use masked_window::aggregate_of;
pub(crate) use refusal::Refusal;

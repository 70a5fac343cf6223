//! Reads DataFusion's windows, and says them in windrow's terms.

mod call;
mod columns;
mod compiled_windows;
mod datafusion_node;
mod functions;
mod logical_windows;
mod masked_window;
mod over;
mod refusal;

pub(crate) use call::DecimalRisk;
pub(crate) use compiled_windows::CompiledWindows;
pub(crate) use datafusion_node::{DataFusionNode, Invocation};
pub use logical_windows::Modifiers;
pub(crate) use logical_windows::{LogicalOnly, LogicalWindows};
pub(crate) use refusal::Refusal;

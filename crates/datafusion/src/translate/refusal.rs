//! The reason that a node doesn't run on windrow.

use std::borrow::Cow;

/// Why a node stays on DataFusion's own operator.
pub(crate) type Refusal = Cow<'static, str>;

pub(crate) fn refuse(error: impl ToString) -> Refusal {
    error.to_string().into()
}

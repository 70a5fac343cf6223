//! An expression as it was parsed, before its names are looked up.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::call::WindowCall;
use super::error::Result;
use super::names::Name;
use super::tokens::Tokens;
use crate::spec::{Expr, MAX_EXPR_DEPTH, Op};

/// Clones share it, as both tests of a BETWEEN and all uses of a named window do.
#[derive(Clone, Debug)]
pub(super) struct Term {
    kind: Arc<TermKind>,
    pub span: Range<usize>,
    depth: usize,
}

#[derive(Debug)]
pub(super) enum TermKind {
    Column(Name),
    Literal(ArrayRef),
    Window(Box<WindowCall>),
    Apply(Op, Vec<Term>),
    Cast(Term, DataType),
}

impl Term {
    /// A term of the tokens that were taken since byte `start`.
    pub fn new(kind: TermKind, tokens: &Tokens, start: usize) -> Result<Self> {
        let deepest = match &kind {
            TermKind::Column(_) | TermKind::Literal(_) => None,
            TermKind::Window(call) => call.terms().map(|term| term.depth).max(),
            TermKind::Apply(_, operands) => operands.iter().map(|term| term.depth).max(),
            TermKind::Cast(value, _) => Some(value.depth),
        };
        let depth = deepest.unwrap_or(0) + 1;
        if depth > MAX_EXPR_DEPTH {
            return Err(tokens.error_from(start, Expr::too_deep().to_string()));
        }
        Ok(Self { kind: Arc::new(kind), span: tokens.span_from(start), depth })
    }

    pub fn kind(&self) -> &TermKind {
        &self.kind
    }

    /// Is the same for all clones.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.kind).addr()
    }

    pub fn literal(&self) -> Option<&ArrayRef> {
        if let TermKind::Literal(value) = self.kind() { Some(value) } else { None }
    }

    /// The text of a string.
    pub fn text(&self) -> Option<&str> {
        Some(self.literal()?.as_string_opt::<i32>()?.value(0))
    }
}

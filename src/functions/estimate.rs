//! An upper estimate of the memory that a window's kernel takes while it works.

use crate::frames::Motion;
use crate::spec::catalog::Family;
use crate::spec::{CheckedWindow, Operand};

/// Bytes for each row, besides those of the rows' own text.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// For each row that is evaluated: its arguments in the kernel's form, and its result.
    pub for_each_result: usize,
    /// For each row that is held, since one structure may span all of those.
    pub for_each_held: usize,
}

/// A sort's items and their copy, ranks both ways, codes with their table, and frames' edges.
const HOLISTIC_BYTES: usize = 128;
/// What a value of no fixed width takes besides its text: its offset, or its pick.
const PICK_BYTES: usize = 32;

pub fn work(window: &CheckedWindow, motion: Motion) -> Work {
    let call = &window.call;
    // A table of scattered frames has each row's value, two states, and a share of its levels.
    let fold =
        |state_bytes: usize| if motion == Motion::Scattered { 5 * state_bytes + 8 } else { 0 };
    let for_each_held = match call.family() {
        _ if call.distinct || !call.order_by.is_empty() => 2 * HOLISTIC_BYTES,
        Some(
            Family::Ranking(_)
            | Family::Shift(_)
            | Family::Nth(_)
            | Family::Count
            | Family::CountIf,
        ) => 0,
        Some(Family::Fill | Family::Change(_) | Family::Run(_) | Family::List | Family::Concat) => {
            16
        }
        Some(Family::Extreme(_) | Family::ExtremeBy(_) | Family::Bitwise(_) | Family::Product) => {
            fold(16)
        }
        Some(Family::Sum(_) | Family::Spread(_) | Family::WeightedAvg | Family::Ratio(_))
        | None => fold(64),
        Some(Family::Bivariate(_) | Family::Regression(_) | Family::Shape(_) | Family::Ewm(_)) => {
            fold(144)
        }
        Some(Family::Quantile(_) | Family::Mode | Family::Mad) => HOLISTIC_BYTES,
    };
    let width =
        |operand: &Operand| operand.data_type.primitive_width().unwrap_or(PICK_BYTES).max(8);
    // A RANGE offset may need a wide target for each row.
    let targets = if window.frame.range_key.is_some() { 32 } else { 0 };
    let inputs: usize = call.operands().chain(window.frame.operands()).map(width).sum();
    let items =
        if call.has_fraction_list() { call.quantiles().map_or(1, |it| it.len()) } else { 1 };
    let result = items * call.result_type.primitive_width().unwrap_or(PICK_BYTES);
    Work { for_each_result: 2 * inputs + targets + 2 * result + 1, for_each_held }
}

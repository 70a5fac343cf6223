//! The library's windows, filled in from the dataclasses of `windrow._spec`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use windrow::{Call, Expr, Frame, Function, Over, RankTies, SortKey, Window};

/// A function's own name, whichever of its names this is.
#[pyfunction]
pub fn own_name(function: &str) -> Option<&'static str> {
    Function::from_name(function).map(Function::name)
}

/// The place of an operand. Its expression comes from the [`Operands`].
type Slot = Py<PyAny>;

/// An expression for each slot: the arguments, the call's own order keys, the window's order keys,
/// the partition keys, the filter, the half-life and the frame's offsets.
type Operands<'a> = &'a mut dyn Iterator<Item = Expr>;

#[derive(FromPyObject)]
pub struct CallSpec {
    function: PyBackedStr,
    args: Vec<Slot>,
    by: Vec<Slot>,
    order: Vec<KeySpec>,
    frame: Option<FrameSpec>,
    call_order: Vec<KeySpec>,
    filter: Option<Slot>,
    distinct: bool,
    ignore_nulls: bool,
    min_count: usize,
    alpha: Option<f64>,
    half_life: Option<Slot>,
    adjust: bool,
    bias: bool,
    ties: PyBackedStr,
    as_fraction: bool,
}

#[derive(FromPyObject)]
struct KeySpec {
    descending: bool,
    nulls_first: bool,
}

#[derive(FromPyObject)]
struct FrameSpec {
    is_range: bool,
    start: BoundSpec,
    end: BoundSpec,
    open_start: bool,
    open_end: bool,
    end_at_row: bool,
}

#[derive(FromPyObject)]
struct BoundSpec {
    side: PyBackedStr,
    offset: Option<Slot>,
}

impl CallSpec {
    /// `missing` is as in `windrow._spec.Missing`.
    pub fn window(&self, operands: Operands, missing: u8) -> PyResult<Window> {
        let mut call = self.call_without_operands()?;
        call = match missing {
            0 => call,
            1 => call.nan_as_null().null_as_nan(),
            _ => call.non_finite_as_null().null_as_nan(),
        };
        let mut over = Over::new();
        for _ in &self.args {
            call = call.arg(next(operands)?);
        }
        for key in &self.call_order {
            call = call.order_by(key.key(operands)?);
        }
        for key in &self.order {
            over = over.order_by(key.key(operands)?);
        }
        for _ in &self.by {
            over = over.partition_by(next(operands)?);
        }
        if self.filter.is_some() {
            call = call.filter(next(operands)?);
        }
        if self.half_life.is_some() {
            call = call.half_life(next(operands)?);
        }
        if let Some(frame) = &self.frame {
            over = over.frame(frame.frame(operands)?);
        }
        Ok(call.over(over))
    }

    fn call_without_operands(&self) -> PyResult<Call> {
        let function = Function::from_name(&self.function);
        let function = function.ok_or_else(|| unknown("function", &self.function))?;
        let ties = match &*self.ties {
            "min" => RankTies::Min,
            "average" => RankTies::Average,
            "max" => RankTies::Max,
            other => return Err(unknown("rank method", other)),
        };
        let call = Call::new(function).min_count(self.min_count).ties(ties);
        let call = call.adjust(self.adjust).bias(self.bias);
        let call = self.alpha.into_iter().fold(call, Call::alpha);
        let call = apply_if(self.distinct, Call::distinct, call);
        let call = apply_if(self.ignore_nulls, Call::ignore_nulls, call);
        Ok(apply_if(self.as_fraction, Call::as_fraction, call))
    }
}

impl KeySpec {
    fn key(&self, operands: Operands) -> PyResult<SortKey> {
        let column = next(operands)?;
        let key = if self.descending { SortKey::desc(column) } else { SortKey::asc(column) };
        Ok(if self.nulls_first { key.nulls_first() } else { key.nulls_last() })
    }
}

impl FrameSpec {
    fn frame(&self, operands: Operands) -> PyResult<Frame> {
        let start = self.start.bound(operands)?;
        let end = self.end.bound(operands)?;
        let frame = if self.is_range { Frame::range(start, end) } else { Frame::rows(start, end) };
        let frame = apply_if(self.open_start, Frame::open_start, frame);
        let frame = apply_if(self.open_end, Frame::open_end, frame);
        Ok(apply_if(self.end_at_row, Frame::end_at_row, frame))
    }
}

impl BoundSpec {
    fn bound(&self, operands: Operands) -> PyResult<windrow::Bound> {
        Ok(match (&*self.side, &self.offset) {
            ("preceding", None) => windrow::Bound::UnboundedPreceding,
            ("preceding", Some(_)) => windrow::Bound::preceding(next(operands)?),
            ("current", None) => windrow::Bound::CurrentRow,
            ("following", Some(_)) => windrow::Bound::following(next(operands)?),
            ("following", None) => windrow::Bound::UnboundedFollowing,
            (other, _) => return Err(unknown("bound", other)),
        })
    }
}

fn next(operands: Operands) -> PyResult<Expr> {
    operands.next().ok_or_else(|| PyValueError::new_err("a window lacks an operand"))
}

fn apply_if<T>(is_wanted: bool, modifier: fn(T) -> T, target: T) -> T {
    if is_wanted { modifier(target) } else { target }
}

pub fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown {what} `{name}`"))
}

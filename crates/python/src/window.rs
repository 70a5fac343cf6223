//! The library's spec, filled in from the dataclasses of `windrow._spec`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use windrow::{Arg, Call, Column, Frame, Function, Over, RankTies, SortKey};

use crate::batches::Batches;
use crate::error::{Failure, Result};

#[pyclass(module = "windrow._native", frozen)]
pub struct Window(pub windrow::Window);

#[pymethods]
impl Window {
    /// `resolve` turns each operand into a column's position, or into a table of one value.
    #[new]
    fn new(call: CallSpec, name: String, resolve: Bound<PyAny>) -> Result<Self> {
        let resolver = Resolver(resolve);
        Ok(Self(resolver.call(&call)?.over(resolver.over(&call)?).alias(name)))
    }

    /// The function's own name, whichever was written.
    #[getter]
    fn function(&self) -> Option<&'static str> {
        self.0.get_call().get_function().map(Function::name)
    }

    /// For each argument, its name if it is a column that has one.
    #[getter]
    fn arguments(&self) -> Vec<Option<&str>> {
        let args = self.0.get_call().get_args().iter();
        args.map(|arg| if let Arg::Column(column) = arg { column.get_name() } else { None })
            .collect()
    }

    #[getter]
    fn distinct(&self) -> bool {
        self.0.get_call().get_distinct()
    }

    /// The same window over another column. Only its serialized form can be edited.
    fn with_first_argument_at(&self, position: usize) -> Result<Self> {
        let edited = serde_json::to_value(&self.0).and_then(|mut spec| {
            spec["args"][0] = serde_json::json!({ "column": { "index": position } });
            serde_json::from_value(spec)
        });
        edited.map(Self).map_err(|error| Failure::Internal(error.to_string()))
    }
}

/// A function's own name, whichever of its names this is.
#[pyfunction]
pub fn own_name(function: &str) -> Option<&'static str> {
    Function::from_name(function).map(Function::name)
}

type Operand = Py<PyAny>;

#[derive(FromPyObject)]
struct CallSpec {
    function: String,
    args: Vec<Operand>,
    by: Vec<Operand>,
    order: Vec<KeySpec>,
    frame: Option<FrameSpec>,
    call_order: Vec<KeySpec>,
    filter: Option<Operand>,
    distinct: bool,
    ignore_nulls: bool,
    min_count: usize,
    alpha: Option<f64>,
    half_life: Option<Operand>,
    adjust: bool,
    bias: bool,
    ties: String,
    as_fraction: bool,
}

#[derive(FromPyObject)]
struct KeySpec {
    operand: Operand,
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
    side: String,
    offset: Option<Operand>,
}

struct Resolver<'py>(Bound<'py, PyAny>);

impl Resolver<'_> {
    fn column(&self, operand: &Operand) -> Result<Column> {
        Ok(Column::at(self.0.call1((operand,))?.extract()?))
    }

    fn arg(&self, operand: &Operand) -> Result<Arg> {
        let resolved = self.0.call1((operand,))?;
        if let Ok(position) = resolved.extract() {
            return Ok(Column::at(position).into());
        }
        let value = Batches::import(&resolved)?.into_chunks().pop();
        Ok(Arg::Literal(value.ok_or_else(|| PyValueError::new_err("a literal has no value"))?))
    }

    fn key(&self, spec: &KeySpec) -> Result<SortKey> {
        let column = self.column(&spec.operand)?;
        let key = if spec.descending { SortKey::desc(column) } else { SortKey::asc(column) };
        Ok(if spec.nulls_first { key.nulls_first() } else { key.nulls_last() })
    }

    fn call(&self, spec: &CallSpec) -> Result<Call> {
        let function = Function::from_name(&spec.function);
        let function = function.ok_or_else(|| unknown("function", &spec.function))?;
        let ties = match spec.ties.as_str() {
            "min" => RankTies::Min,
            "average" => RankTies::Average,
            "max" => RankTies::Max,
            other => return Err(unknown("rank method", other).into()),
        };
        let call = Call::new(function).min_count(spec.min_count).ties(ties);
        let mut call = call.adjust(spec.adjust).bias(spec.bias);
        for operand in &spec.args {
            call = call.arg(self.arg(operand)?);
        }
        for key in &spec.call_order {
            call = call.order_by(self.key(key)?);
        }
        if let Some(operand) = &spec.filter {
            call = call.filter(self.column(operand)?);
        }
        if let Some(alpha) = spec.alpha {
            call = call.alpha(alpha);
        }
        if let Some(operand) = &spec.half_life {
            call = call.half_life(self.arg(operand)?);
        }
        let call = apply_if(spec.distinct, Call::distinct, call);
        let call = apply_if(spec.ignore_nulls, Call::ignore_nulls, call);
        Ok(apply_if(spec.as_fraction, Call::as_fraction, call))
    }

    fn over(&self, spec: &CallSpec) -> Result<Over> {
        let mut over = Over::new();
        for operand in &spec.by {
            over = over.partition_by(self.column(operand)?);
        }
        for key in &spec.order {
            over = over.order_by(self.key(key)?);
        }
        if let Some(frame) = &spec.frame {
            over = over.frame(self.frame(frame)?);
        }
        Ok(over)
    }

    fn frame(&self, spec: &FrameSpec) -> Result<Frame> {
        let start = self.bound(&spec.start)?;
        let end = self.bound(&spec.end)?;
        let frame = if spec.is_range { Frame::range(start, end) } else { Frame::rows(start, end) };
        let frame = apply_if(spec.open_start, Frame::open_start, frame);
        let frame = apply_if(spec.open_end, Frame::open_end, frame);
        Ok(apply_if(spec.end_at_row, Frame::end_at_row, frame))
    }

    fn bound(&self, spec: &BoundSpec) -> Result<windrow::Bound> {
        let offset = spec.offset.as_ref().map(|operand| self.arg(operand)).transpose()?;
        Ok(match (spec.side.as_str(), offset) {
            ("preceding", None) => windrow::Bound::UnboundedPreceding,
            ("preceding", Some(offset)) => windrow::Bound::Preceding(offset),
            ("current", None) => windrow::Bound::CurrentRow,
            ("following", Some(offset)) => windrow::Bound::Following(offset),
            ("following", None) => windrow::Bound::UnboundedFollowing,
            (other, _) => return Err(unknown("bound", other).into()),
        })
    }
}

fn apply_if<T>(is_wanted: bool, modifier: fn(T) -> T, target: T) -> T {
    if is_wanted { modifier(target) } else { target }
}

fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown {what} `{name}`"))
}

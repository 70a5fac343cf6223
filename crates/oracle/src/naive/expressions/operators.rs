//! Each operator on one row: which operands it reads, and what it makes of nulls.

use std::cmp::Ordering;

use arrow_schema::DataType;
use windrow::{Op, Options};

use super::{Scalar, arithmetic, casts, times};
use crate::model::Value;
use crate::naive::{Expected, Outcome};

/// A value of SQL's logic, in which `None` is unknown.
type Truth = Option<bool>;

pub(super) fn apply(
    op: Op,
    operands: &[Outcome<Scalar>],
    to: &DataType,
    options: &Options,
) -> Outcome<Expected> {
    let test = |other: usize, holds: fn(Ordering) -> bool| -> Outcome<Truth> {
        Ok(compare(operands[0]?, operands[other]?, options)?.map(holds))
    };
    let boolean = |truth: Truth| truth.map_or(Value::Null, Value::Bool);
    Ok(Expected::Exactly(match op {
        Op::Equal => boolean(test(1, Ordering::is_eq)?),
        Op::NotEqual => boolean(test(1, Ordering::is_ne)?),
        Op::Less => boolean(test(1, Ordering::is_lt)?),
        Op::LessOrEqual => boolean(test(1, Ordering::is_le)?),
        Op::Greater => boolean(test(1, Ordering::is_gt)?),
        Op::GreaterOrEqual => boolean(test(1, Ordering::is_ge)?),
        Op::In => boolean(connect(true, (1..operands.len()).map(|it| test(it, Ordering::is_eq)))?),
        Op::And => boolean(connect(false, operands.iter().map(truth))?),
        Op::Or => boolean(connect(true, operands.iter().map(truth))?),
        Op::Not => boolean(truth(&operands[0])?.map(|it| !it)),
        Op::IsNull => Value::Bool(operands[0]?.value.is_null()),
        Op::Case => case(operands, to, options)?,
        Op::Coalesce => {
            let first = operands.iter().find(|it| !it.is_ok_and(|it| it.value.is_null()));
            first.map_or(Ok(Value::Null), |&first| widen(first?, to, options))?
        }
        Op::NullIf if test(1, Ordering::is_eq)? == Some(true) => Value::Null,
        Op::NullIf => operands[0]?.value.clone(),
        Op::Subtract if operands[1]?.is_point() => {
            times::difference(operands[0]?, operands[1]?, to, options)?
        }
        _ => {
            let operands = operands.iter().copied().collect::<Outcome<Vec<_>>>()?;
            if operands.iter().any(|it| it.value.is_null()) {
                Value::Null
            } else if operands.iter().any(|it| it.data_type.is_temporal()) {
                times::apply(op, &operands, to, options)?
            } else {
                return arithmetic::apply(op, &operands, to, options);
            }
        }
    }))
}

fn truth(operand: &Outcome<Scalar>) -> Outcome<Truth> {
    Ok(if let Value::Bool(truth) = (*operand)?.value { Some(*truth) } else { None })
}

/// AND or OR. An operand that is `decisive` gives the result, even if another fails.
fn connect(decisive: bool, operands: impl Iterator<Item = Outcome<Truth>>) -> Outcome<Truth> {
    let operands = Vec::from_iter(operands);
    if operands.contains(&Ok(Some(decisive))) {
        return Ok(Some(decisive));
    }
    let truths = operands.into_iter().collect::<Outcome<Vec<_>>>()?;
    Ok((!truths.contains(&None)).then_some(!decisive))
}

fn case(operands: &[Outcome<Scalar>], to: &DataType, options: &Options) -> Outcome<Value> {
    for branch in operands.chunks(2) {
        if branch.len() == 1 || truth(&branch[0])? == Some(true) {
            return widen(branch[branch.len() - 1]?, to, options);
        }
    }
    Ok(Value::Null)
}

/// A branch's value in the type of all branches, which may round it only to a float.
fn widen(branch: Scalar, to: &DataType, options: &Options) -> Outcome<Value> {
    let value = casts::cast(branch, to)?;
    if branch.data_type != to && !to.is_floating() {
        let order = compare(branch, Scalar { value: &value, data_type: to, ..branch }, options)?;
        assert!(order.is_none_or(Ordering::is_eq), "{to} doesn't hold {:?}", branch.value);
    }
    Ok(value)
}

/// `None` if either is null.
fn compare(a: Scalar, b: Scalar, options: &Options) -> Outcome<Option<Ordering>> {
    if a.data_type != b.data_type && a.data_type.is_temporal() {
        return Ok(times::on_one_clock(a, b)?.map(|nanos| nanos[0].cmp(&nanos[1])));
    }
    if a.value.is_null() || b.value.is_null() {
        return Ok(None);
    }
    Ok(Some(if a.data_type.is_floating() || b.data_type.is_floating() {
        float_beside(a, b).compare(&float_beside(b, a), options)
    } else if a.data_type.is_numeric() {
        a.exact().cmp(&b.exact())
    } else {
        a.value.compare(b.value, options)
    }))
}

/// Beside a column of Float32, the literal 0.1 means the nearest Float32, if that has all its bits.
fn float_beside(own: Scalar, other: Scalar) -> Value {
    let narrow = own.float() as f32;
    let is_narrowed = own.is_literal
        && !own.data_type.is_integer()
        && !other.is_literal
        && *other.data_type == DataType::Float32
        && narrow.is_normal();
    Value::Float(if is_narrowed { narrow.into() } else { own.float() })
}

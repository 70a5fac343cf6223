//! The type rules: picks the kernels for an operator, and casts its operands to what those take.

mod casts;
mod choices;
mod comparisons;
mod numbers;
mod times;

use arrow_schema::DataType;

use super::graph::{Graph, NodeId};
use super::kernels::{Arithmetic, Comparison, FloatFunction, Kernel};
use crate::spec::{Error, Op, Result, type_name};

impl Graph {
    pub(super) fn operation(&mut self, op: Op, operands: &[NodeId]) -> Result<NodeId> {
        check_operand_count(op, operands.len())?;
        let a = operands[0];
        let b = operands.get(1).copied().unwrap_or(a);
        match op {
            Op::Add => self.arithmetic(op, Arithmetic::Add, a, b),
            Op::Subtract => self.arithmetic(op, Arithmetic::Subtract, a, b),
            Op::Multiply => self.arithmetic(op, Arithmetic::Multiply, a, b),
            Op::Divide => self.arithmetic(op, Arithmetic::Divide, a, b),
            Op::Remainder => self.arithmetic(op, Arithmetic::Remainder, a, b),
            Op::Negate => self.negate(a),
            Op::Equal => self.compare(Comparison::Equal, a, b),
            Op::NotEqual => self.compare(Comparison::Equal, a, b).and_then(|equal| self.not(equal)),
            Op::Less => self.compare(Comparison::Less, a, b),
            Op::LessOrEqual => self.compare(Comparison::LessOrEqual, a, b),
            Op::Greater => self.compare(Comparison::Less, b, a),
            Op::GreaterOrEqual => self.compare(Comparison::LessOrEqual, b, a),
            Op::In => {
                let tests =
                    operands[1..].iter().map(|&item| self.compare(Comparison::Equal, a, item));
                let tests = tests.collect::<Result<Vec<_>>>()?;
                self.connect(op, Kernel::Or, &tests)
            }
            Op::IsNull => self.apply(Kernel::IsNull, &[a], DataType::Boolean),
            Op::And => self.connect(op, Kernel::And, operands),
            Op::Or => self.connect(op, Kernel::Or, operands),
            Op::Not => self.not(a),
            Op::Case => self.case(operands),
            Op::Coalesce => self.coalesce(operands),
            Op::NullIf => self.null_if(a, b),
            Op::Abs => self.abs(a),
            Op::Sign => self.sign(a),
            Op::Ln => self.in_floats(op, Kernel::FloatFunction(FloatFunction::Ln), operands),
            Op::Exp => self.in_floats(op, Kernel::FloatFunction(FloatFunction::Exp), operands),
            Op::Sqrt => self.in_floats(op, Kernel::FloatFunction(FloatFunction::Sqrt), operands),
            Op::Power => self.in_floats(op, Kernel::Power, operands),
            Op::Round => self.round(a, operands.get(1).copied()),
        }
    }

    /// A node as a condition. `user` names what needs one.
    pub(super) fn boolean(&mut self, id: NodeId, user: &str) -> Result<NodeId> {
        match self.type_of(id) {
            DataType::Boolean => Ok(id),
            DataType::Null => self.null(&DataType::Boolean),
            other => Err(Error::invalid_window(format!(
                "{user} takes booleans, not {}",
                type_name(&other)
            ))),
        }
    }

    fn not(&mut self, id: NodeId) -> Result<NodeId> {
        let condition = self.boolean(id, "NOT")?;
        self.apply(Kernel::Not, &[condition], DataType::Boolean)
    }

    fn connect(&mut self, op: Op, kernel: Kernel, operands: &[NodeId]) -> Result<NodeId> {
        let name = op.to_string();
        let mut result = self.boolean(operands[0], &name)?;
        for &operand in &operands[1..] {
            let condition = self.boolean(operand, &name)?;
            result = self.apply(kernel.clone(), &[result, condition], DataType::Boolean)?;
        }
        Ok(result)
    }

    /// The error for operands that an operator doesn't take.
    fn mismatch(&self, op: Op, operands: &[NodeId]) -> Error {
        let types = Vec::from_iter(operands.iter().map(|&id| type_name(&self.type_of(id))));
        Error::invalid_window(format!("`{op}` doesn't take {}", types.join(" and ")))
    }
}

fn check_operand_count(op: Op, given: usize) -> Result<()> {
    let counts = op.operand_counts();
    let wanted = match (*counts.start(), *counts.end()) {
        _ if counts.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{most} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(Error::invalid_window(format!("{op} takes {wanted}, not {given}")))
}

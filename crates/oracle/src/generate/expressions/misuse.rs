//! Operators, casts and windows on operands of any type.

use arbitrary::{Arbitrary, Unstructured};
use arrow_array::StringArray;
use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit;
use windrow::{Arg, Bound, Call, Expr, Frame, Function, Op, Over};

use super::ExpressionCase;
use super::kinds::{COMPARABLE, Kind, signatures};
use crate::generate::Dice;
use crate::model::types;

const ATTEMPTS: usize = 16;

/// Text that a plan reads as a value of the type beside it.
const TEXTS: &[&str] = &[
    "1",
    " -2.5 ",
    "1e400",
    "NaN",
    "true",
    "",
    "2025-03-30",
    "2025-03-30 02:30:00",
    "9999-12-31 23:59:59.999999999-23:59",
    "23:59:60",
    "1 day",
    "2147483647 years",
    "99999999999999999999999999999999999999999999999999999999999999999999999999999999",
];

/// Expressions over a case's nodes that need not be well-typed.
#[derive(Debug)]
pub struct ExpressionMisuse {
    pub(crate) case: ExpressionCase,
    pub(crate) attempts: Vec<Attempt>,
}

#[derive(Debug)]
pub(crate) struct Attempt {
    pub expr: Expr,
    /// Whether a plan must refuse it. If not, it still may.
    pub is_ill_typed: bool,
}

impl<'a> Arbitrary<'a> for ExpressionMisuse {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let case = ExpressionCase::for_plan(input)?;
        let exprs = case.expressions.to_exprs();
        let mut dice = Dice(input);
        let attempts = (0..ATTEMPTS).map(|_| dice.attempt(&case, &exprs)).collect();
        Ok(Self { case, attempts })
    }
}

impl Dice<'_, '_> {
    fn attempt(&mut self, case: &ExpressionCase, exprs: &[Expr]) -> Attempt {
        let mut operands = Vec::new();
        let mut types = Vec::new();
        for _ in 0..self.pick(&[2, 2, 2, 2, 2, 1, 1, 1, 3, 0]) {
            let node = self.up_to(exprs.len() - 1);
            if self.percent(15) {
                operands.push(self.text_literal());
                types.push(Utf8);
            } else {
                operands.push(exprs[node].clone());
                types.push(case.expressions.nodes[node].data_type.clone());
            }
        }
        let expr = match self.up_to(5) {
            0..=2 => {
                let op = self.pick(&Vec::from_iter(Op::all()));
                return Attempt {
                    expr: op.apply(operands),
                    is_ill_typed: is_ill_typed(op, &types),
                };
            }
            3 | 4 => {
                let value = operands.pop().unwrap_or_else(|| self.text_literal());
                let value = if self.percent(40) { value.cast(Utf8) } else { value };
                value.cast(self.cast_target())
            }
            _ => {
                let call = Call::new(self.pick(&Vec::from_iter(Function::all())));
                let start = Bound::Preceding(self.pick(exprs).into());
                let between = self.pick(&[Frame::rows, Frame::range, Frame::groups]);
                let over = Over::new().order_by(windrow::SortKey::asc(self.pick(exprs)));
                let frame = self.percent(30).then(|| between(start, Bound::CurrentRow));
                let over = frame.into_iter().fold(over, Over::frame);
                operands.into_iter().fold(call, Call::arg).over(over).into()
            }
        };
        Attempt { expr, is_ill_typed: false }
    }

    fn text_literal(&mut self) -> Expr {
        Arg::Literal(std::sync::Arc::new(StringArray::from(vec![self.pick(TEXTS)]))).into()
    }

    fn cast_target(&mut self) -> DataType {
        match self.up_to(9) {
            0..=5 => {
                let kind = self.pick(COMPARABLE);
                self.type_of_kind(kind)
            }
            6 | 7 => {
                let values = self.any_type();
                self.encoding(&values, 0)
            }
            _ => self.pick(&[
                Decimal128(0, 0),
                Decimal128(39, 0),
                Decimal32(5, 9),
                Decimal128(38, -128),
                Decimal256(76, -100),
                Time32(TimeUnit::Nanosecond),
                Timestamp(TimeUnit::Second, Some("Nowhere".into())),
                FixedSizeBinary(-1),
            ]),
        }
    }
}

fn is_ill_typed(op: Op, types: &[DataType]) -> bool {
    // The null type fits anywhere, a literal of text is parsed, and one of a time takes a zone.
    let may_adapt = types.iter().any(|it| it.is_null() || it.is_string())
        || types.iter().all(types::has_calendar);
    let all_are = |kind: &Kind| types.iter().all(|it| kind.has(it));
    let fits = |kinds: &&[Kind]| {
        kinds.len() == types.len() && kinds.iter().zip(types).all(|pair| pair.0.has(pair.1))
    };
    match (signatures(op), op) {
        _ if types.is_empty() => true,
        (Some(signatures), _) if signatures[0].len() != types.len() => true,
        _ if may_adapt => false,
        (Some(signatures), _) => !signatures.iter().any(fits),
        (None, Op::IsNull) => types.len() != 1,
        (None, Op::And | Op::Or) => !all_are(&Kind::Flag),
        (None, Op::Case) => types[0] != Boolean,
        (None, Op::Round) => !all_are(&Kind::Number),
        (None, _) => !COMPARABLE.iter().any(all_are) && types.iter().any(|it| *it != types[0]),
    }
}

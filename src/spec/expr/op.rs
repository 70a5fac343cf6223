//! The operators and scalar functions of an expression.

use std::fmt;
use std::ops::RangeInclusive;

const MANY: usize = usize::MAX;

/// Declares the enum, its names and its numbers of operands together.
macro_rules! operators {
    ($($(#[$doc:meta])+ $op:ident = $name:literal, $operands:expr;)+) => {
        /// An operator or a scalar function. [`apply`](Self::apply) makes an [`Expr`](super::Expr) of it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Op {
            $($(#[$doc])+ $op,)+
        }

        impl Op {
            /// Every operator.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$op),+].into_iter()
            }

            /// Its symbol or its name in SQL, in lower case. Unary minus is `negate`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => $name,)+
                }
            }

            pub(crate) fn operand_counts(self) -> RangeInclusive<usize> {
                match self {
                    $(Self::$op => $operands,)+
                }
            }
        }
    };
}

// The names are stored in serialized expressions.
operators! {
    /// `a + b`.
    Add = "+", 2..=2;
    /// `a - b`.
    Subtract = "-", 2..=2;
    /// `a * b`.
    Multiply = "*", 2..=2;
    /// `a / b`, in Float64 unless the options divide integers as integers.
    Divide = "/", 2..=2;
    /// `a % b`, which has the sign of `a`.
    Remainder = "%", 2..=2;
    /// `-a`.
    Negate = "negate", 1..=1;
    /// `a = b`.
    Equal = "=", 2..=2;
    /// `a <> b`.
    NotEqual = "<>", 2..=2;
    /// `a < b`.
    Less = "<", 2..=2;
    /// `a <= b`.
    LessOrEqual = "<=", 2..=2;
    /// `a > b`.
    Greater = ">", 2..=2;
    /// `a >= b`.
    GreaterOrEqual = ">=", 2..=2;
    /// `a IN (b, ...)`.
    In = "in", 2..=MANY;
    /// `a IS NULL`.
    IsNull = "is null", 1..=1;
    /// `a AND b AND ...`.
    And = "and", 2..=MANY;
    /// `a OR b OR ...`.
    Or = "or", 2..=MANY;
    /// `NOT a`.
    Not = "not", 1..=1;
    /// `CASE WHEN a THEN b ... [ELSE z] END`: each test and then its value, and last the default.
    Case = "case", 2..=MANY;
    /// `coalesce(a, ...)`: the first that isn't null.
    Coalesce = "coalesce", 1..=MANY;
    /// `nullif(a, b)`: `a`, but null where it equals `b`.
    NullIf = "nullif", 2..=2;
    /// `abs(a)`.
    Abs = "abs", 1..=1;
    /// `sign(a)`: -1, 0 or 1.
    Sign = "sign", 1..=1;
    /// `ln(a)`: the natural logarithm.
    Ln = "ln", 1..=1;
    /// `exp(a)`.
    Exp = "exp", 1..=1;
    /// `sqrt(a)`.
    Sqrt = "sqrt", 1..=1;
    /// `power(a, b)`, in Float64.
    Power = "power", 2..=2;
    /// `round(a [, digits])`, with halves away from zero. `digits` is a literal.
    Round = "round", 1..=2;
}

impl Op {
    /// The operator with this [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|op| op.name().eq_ignore_ascii_case(name))
    }

    /// Whether SQL writes it as `name(operands)`.
    pub(crate) fn is_function(self) -> bool {
        use Op::*;
        matches!(self, Coalesce | NullIf | Abs | Sign | Ln | Exp | Sqrt | Power | Round)
    }
}

/// As messages name it.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Negate => f.write_str("-"),
            _ if self.is_function() => f.write_str(self.name()),
            _ => f.write_str(&self.name().to_uppercase()),
        }
    }
}

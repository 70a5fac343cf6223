//! Expressions as SQL text, with no more parentheses than the precedence of operators needs.

use arrow_schema::DataType::{self, *};
use arrow_schema::{IntervalUnit, TimeUnit};
use chrono::{DateTime, Datelike};
use num_traits::{Signed, ToPrimitive};
use windrow::{Exclude, Op};

use super::{Callee, Edge, Expressions, Key, Operand, Query, Table, Term, Unit, Value, types};

/// From the operator that binds least to the one that binds most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    IsNull,
    Comparison,
    In,
    Sum,
    Product,
    Operand,
}

pub(crate) struct SqlWriter<'a> {
    pub expressions: &'a Expressions,
    /// The nodes that are written as the names `r0`, `r1` and so on of earlier items.
    pub named: &'a [usize],
}

impl SqlWriter<'_> {
    pub fn text(&self, node: usize) -> String {
        self.at_least(Precedence::Or, node)
    }

    fn at_least(&self, least: Precedence, node: usize) -> String {
        if let Some(item) = self.named.iter().position(|&it| it == node) {
            return format!("r{item}");
        }
        let data_type = &self.expressions.nodes[node].data_type;
        match &self.expressions.nodes[node].term {
            Term::Input(position) => Table::column_name(*position),
            Term::Literal(value) => sql_literal(value, data_type).expect("a literal of SQL"),
            Term::Apply(op, operands) => match self.operation(*op, operands) {
                (precedence, text) if precedence < least => format!("({text})"),
                (_, text) => text,
            },
            Term::Cast(value) => {
                let to = sql_type(data_type).expect("a type of SQL");
                format!("CAST({} AS {to})", self.text(*value))
            }
            Term::Window(query) => self.window(query),
        }
    }

    fn operation(&self, op: Op, operands: &[usize]) -> (Precedence, String) {
        use Precedence::*;
        let name = op.name();
        let first = |least| self.at_least(least, operands[0]);
        let joined = |nodes: &[usize], least, separator: &str| {
            Vec::from_iter(nodes.iter().map(|&it| self.at_least(least, it))).join(separator)
        };
        let infix =
            |left, right| format!("{} {name} {}", first(left), self.at_least(right, operands[1]));
        match op {
            Op::Or => (Or, joined(operands, And, " OR ")),
            Op::And => (And, joined(operands, Not, " AND ")),
            Op::Not => (Not, format!("NOT {}", first(Not))),
            Op::IsNull => (IsNull, format!("{} IS NULL", first(IsNull))),
            Op::Equal
            | Op::NotEqual
            | Op::Less
            | Op::LessOrEqual
            | Op::Greater
            | Op::GreaterOrEqual => (Comparison, infix(In, In)),
            Op::In => (In, format!("{} IN ({})", first(Sum), joined(&operands[1..], Or, ", "))),
            Op::Add | Op::Subtract => (Sum, infix(Sum, Product)),
            Op::Multiply | Op::Divide | Op::Remainder => (Product, infix(Product, Operand)),
            // Without parentheses, the sign would become a part of a literal.
            Op::Negate => (Operand, format!("-({})", first(Or))),
            Op::Case => {
                let branches = operands.chunks(2).map(|branch| match *branch {
                    [test, value] => format!("WHEN {} THEN {}", self.text(test), self.text(value)),
                    _ => format!("ELSE {}", self.text(branch[0])),
                });
                (Operand, format!("CASE {} END", Vec::from_iter(branches).join(" ")))
            }
            _ => (Operand, format!("{name}({})", joined(operands, Or, ", "))),
        }
    }

    fn window(&self, query: &Query) -> String {
        let Callee::BuiltIn(function) = query.callee else {
            panic!("SQL names built-in functions")
        };
        let word = |applies: bool, word: &'static str| if applies { word } else { "" };
        let args = Vec::from_iter(query.args.iter().map(|arg| self.operand(Precedence::Or, arg)));
        let filter = query.filter.map(|node| format!(" FILTER (WHERE {})", self.text(node)));
        let partition_by = query.partition_by.iter().map(|key| self.text(key.column));
        format!(
            "{function}({}{}{}{}){}{} OVER ({}{}{})",
            word(query.distinct, "DISTINCT "),
            word(args.is_empty() && !query.is_ranking(), "*"),
            args.join(", "),
            self.order_by(&query.call_order_by),
            word(query.ignore_nulls, " IGNORE NULLS"),
            filter.unwrap_or_default(),
            clause("PARTITION BY", partition_by.collect()),
            self.order_by(&query.order_by),
            self.frame(query),
        )
    }

    fn order_by(&self, keys: &[Key]) -> String {
        let key = |key: &Key| {
            let direction = if key.descending { " DESC" } else { "" };
            let nulls = match key.nulls_first {
                None => "",
                Some(true) => " NULLS FIRST",
                Some(false) => " NULLS LAST",
            };
            format!("{}{direction}{nulls}", self.text(key.column))
        };
        clause(" ORDER BY", keys.iter().map(key).collect())
    }

    fn frame(&self, query: &Query) -> String {
        let Some(frame) = &query.frame else { return String::new() };
        let bound = |edge: &Edge, side| match edge {
            Edge::Unbounded => format!("UNBOUNDED {side}"),
            Edge::Preceding(it) => format!("{} PRECEDING", self.operand(Precedence::Sum, it)),
            Edge::Current => "CURRENT ROW".to_owned(),
            Edge::Following(it) => format!("{} FOLLOWING", self.operand(Precedence::Sum, it)),
        };
        let unit = match frame.unit {
            Unit::Rows => "ROWS",
            Unit::Range => "RANGE",
            Unit::Groups => "GROUPS",
        };
        let exclude = match frame.exclude {
            Exclude::CurrentRow => " EXCLUDE CURRENT ROW",
            Exclude::Group => " EXCLUDE GROUP",
            Exclude::Ties => " EXCLUDE TIES",
            _ => "",
        };
        let start = bound(&frame.start, "PRECEDING");
        format!(" {unit} BETWEEN {start} AND {}{exclude}", bound(&frame.end, "FOLLOWING"))
    }

    fn operand(&self, least: Precedence, operand: &Operand) -> String {
        match operand {
            Operand::Column(node) => self.at_least(least, *node),
            Operand::Literal(value, data_type) => {
                sql_literal(value, data_type).expect("a literal of SQL")
            }
        }
    }
}

fn clause(words: &str, items: Vec<String>) -> String {
    if items.is_empty() { String::new() } else { format!("{words} {}", items.join(", ")) }
}

/// The literal that has this value and this very type, if SQL has one.
pub(crate) fn sql_literal(value: &Value, data_type: &DataType) -> Option<String> {
    let clock = || {
        let nanos = value.as_int().to_i128()? * types::tick_nanos(data_type)?;
        let clock = DateTime::from_timestamp_nanos(nanos.try_into().ok()?).naive_utc();
        (clock.year() > 1900).then_some(clock)
    };
    Some(match (value, data_type) {
        (_, Null) => "NULL".to_owned(),
        (Value::Null, _) => return None,
        (_, Boolean | Int64) => format!("{value:?}"),
        (Value::Float(number), Float64) if number.is_finite() => format!("{number:e}"),
        (Value::Int(digits), &Decimal128(precision, scale @ 1..)) => {
            let needed = digits.abs().to_string().len().max(scale as usize);
            (needed == usize::from(precision)).then(|| decimal_text(value, scale as usize))?
        }
        (Value::Bytes(text), Utf8) => format!("'{}'", String::from_utf8_lossy(text)),
        (_, Date32) => format!("DATE '{}'", clock()?.date()),
        (_, Time64(TimeUnit::Nanosecond)) => format!("TIME '{}'", clock()?.time()),
        (_, Timestamp(TimeUnit::Microsecond, zone)) => match zone.as_deref() {
            None => format!("TIMESTAMP '{}'", clock()?),
            Some("+00:00") => format!("TIMESTAMP '{}+00:00'", clock()?),
            Some(_) => return None,
        },
        (Value::Interval(parts), Interval(IntervalUnit::MonthDayNano)) => {
            format!("INTERVAL '{:?} month {:?} day {:?} nanosecond'", parts[0], parts[1], parts[2])
        }
        _ => return None,
    })
}

/// A decimal with all its digits after the point, and at least one before it.
pub(crate) fn decimal_text(digits: &Value, scale: usize) -> String {
    let sign = if digits.as_int().is_negative() { "-" } else { "" };
    let padded = format!("{:0>1$}", digits.as_int().abs().to_string(), scale + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale == 0 { "" } else { "." })
}

/// The name that means this very type in a CAST, if SQL has one.
pub(crate) fn sql_type(data_type: &DataType) -> Option<String> {
    let name = match data_type {
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INTEGER",
        Int64 => "BIGINT",
        UInt8 => "UTINYINT",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "UINTEGER",
        UInt64 => "BIGINT UNSIGNED",
        Float32 => "REAL",
        Float64 => "DOUBLE PRECISION",
        Utf8 => "VARCHAR",
        Date32 => "DATE",
        Time64(TimeUnit::Nanosecond) => "TIME",
        Timestamp(TimeUnit::Microsecond, None) => "TIMESTAMP",
        Timestamp(TimeUnit::Microsecond, Some(zone)) if &**zone == "+00:00" => "TIMESTAMPTZ",
        Interval(IntervalUnit::MonthDayNano) => "INTERVAL",
        Decimal128(precision, scale @ 0..) | Decimal256(precision @ 39.., scale @ 0..) => {
            return Some(format!("DECIMAL({precision}, {scale})"));
        }
        _ => return None,
    };
    Some(name.to_owned())
}

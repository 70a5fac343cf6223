//! The type of a CAST.

use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, IntervalUnit, TimeUnit,
};
use sqlparser::tokenizer::Token;

use super::error::Result;
use super::tokens::Tokens;

/// A longer name comes before one that it begins with.
const TYPES: &[(&[&str], DataType)] = &[
    (&["BOOLEAN", "BOOL"], DataType::Boolean),
    (&["TINYINT UNSIGNED", "UTINYINT"], DataType::UInt8),
    (&["SMALLINT UNSIGNED", "USMALLINT"], DataType::UInt16),
    (&["INTEGER UNSIGNED", "UINTEGER"], DataType::UInt32),
    (&["BIGINT UNSIGNED", "UBIGINT"], DataType::UInt64),
    (&["TINYINT"], DataType::Int8),
    (&["SMALLINT"], DataType::Int16),
    (&["INTEGER", "INT"], DataType::Int32),
    (&["BIGINT"], DataType::Int64),
    (&["REAL"], DataType::Float32),
    (&["DOUBLE PRECISION", "DOUBLE", "FLOAT"], DataType::Float64),
    (&["VARCHAR", "TEXT", "STRING"], DataType::Utf8),
    (&["DATE"], DataType::Date32),
    (&["TIME"], DataType::Time64(TimeUnit::Nanosecond)),
    (
        &["TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP"],
        DataType::Timestamp(TimeUnit::Microsecond, None),
    ),
    (&["INTERVAL"], DataType::Interval(IntervalUnit::MonthDayNano)),
];

pub(super) fn parse(tokens: &mut Tokens) -> Result<DataType> {
    if tokens.eat("DECIMAL") || tokens.eat("NUMERIC") {
        return decimal(tokens);
    }
    if tokens.eat("TIMESTAMP WITH TIME ZONE") || tokens.eat("TIMESTAMPTZ") {
        return Ok(DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())));
    }
    let found = TYPES.iter().find(|(names, _)| names.iter().any(|name| tokens.eat(name)));
    let wanted = "a type such as BIGINT, DOUBLE, DECIMAL(9, 2), VARCHAR or DATE";
    found.map(|(_, data_type)| data_type.clone()).ok_or_else(|| tokens.expected(wanted))
}

/// Engines disagree on a bare DECIMAL. This one is DuckDB's.
fn decimal(tokens: &mut Tokens) -> Result<DataType> {
    let start = tokens.span().start;
    if !tokens.eat_token(&Token::LParen) {
        return Ok(DataType::Decimal128(18, 3));
    }
    let precision = tokens.whole_number()?;
    let scale = if tokens.eat_token(&Token::Comma) { tokens.whole_number()? } else { 0 };
    tokens.expect_token(&Token::RParen)?;
    match u8::try_from(precision) {
        Ok(digits @ 1..=DECIMAL128_MAX_PRECISION) if scale <= precision => {
            Ok(DataType::Decimal128(digits, scale as i8))
        }
        Ok(digits @ 1..=DECIMAL256_MAX_PRECISION) if scale <= precision => {
            Ok(DataType::Decimal256(digits, scale as i8))
        }
        _ => {
            let cause = format!(
                "a decimal has 1 to {DECIMAL256_MAX_PRECISION} digits, and no more after its point"
            );
            Err(tokens.error_from(start, cause))
        }
    }
}

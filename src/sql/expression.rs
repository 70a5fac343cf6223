//! The grammar of expressions, by recursive descent. The functions go from the operator that binds
//! least to the one that binds most, as in PostgreSQL.

use sqlparser::tokenizer::Token;

use super::call::WindowCall;
use super::error::Result;
use super::term::{Term, TermKind};
use super::tokens::{MAX_ITEMS, Tokens, USE_ADAPTER};
use super::{cast_type, literal};
use crate::spec::Op;

type Rule = fn(&mut Tokens) -> Result<Term>;

const COMPARISONS: &[(Token, Op)] = &[
    (Token::Eq, Op::Equal),
    (Token::DoubleEq, Op::Equal),
    (Token::Neq, Op::NotEqual),
    (Token::Lt, Op::Less),
    (Token::LtEq, Op::LessOrEqual),
    (Token::Gt, Op::Greater),
    (Token::GtEq, Op::GreaterOrEqual),
];

pub(super) fn parse(tokens: &mut Tokens) -> Result<Term> {
    tokens.nested(|tokens| {
        connected(tokens, "OR", Op::Or, |tokens| connected(tokens, "AND", Op::And, negation))
    })
}

/// A distance, where a string is read as a number or an interval. It has no test outside parentheses,
/// since the AND of a frame may follow.
pub(super) fn parse_distance(tokens: &mut Tokens) -> Result<Term> {
    let term = tokens.nested(sum)?;
    let Some(text) = term.text() else { return Ok(term) };
    let cause = "this string is neither a number nor an interval such as '1 day 2 hours'";
    let value = literal::distance(text).ok_or_else(|| tokens.error_from(term.span.start, cause))?;
    Term::new(TermKind::Literal(value), tokens, term.span.start)
}

/// An argument that may also be a list of numbers.
pub(super) fn parse_with_lists(tokens: &mut Tokens) -> Result<Term> {
    let start = tokens.span().start;
    match literal::list(tokens)? {
        Some(list) => Term::new(TermKind::Literal(list), tokens, start),
        None => parse(tokens),
    }
}

/// A key of a call's own order, where a literal is a likely mistake.
pub(super) fn parse_call_key(tokens: &mut Tokens) -> Result<Term> {
    let term = parse(tokens)?;
    if term.literal().is_some() {
        let cause = format!(
            "expected a column, found a literal (a name takes double quotes); {USE_ADAPTER}"
        );
        return Err(tokens.error_from(term.span.start, cause));
    }
    Ok(term)
}

fn apply(op: Op, operands: Vec<Term>, tokens: &Tokens, start: usize) -> Result<Term> {
    Term::new(TermKind::Apply(op, operands), tokens, start)
}

fn connected(tokens: &mut Tokens, word: &str, op: Op, operand: Rule) -> Result<Term> {
    let start = tokens.span().start;
    let mut operands = vec![operand(tokens)?];
    while tokens.eat(word) {
        operands.push(operand(tokens)?);
    }
    if operands.len() == 1 { Ok(operands.remove(0)) } else { apply(op, operands, tokens, start) }
}

fn negation(tokens: &mut Tokens) -> Result<Term> {
    let start = tokens.span().start;
    if tokens.eat("NOT") {
        return apply(Op::Not, vec![tokens.nested(negation)?], tokens, start);
    }
    let mut term = comparison(tokens)?;
    while tokens.eat("IS") {
        let is_negated = tokens.eat("NOT");
        tokens.expect("NULL")?;
        term = negated_if(is_negated, apply(Op::IsNull, vec![term], tokens, start)?, tokens)?;
    }
    Ok(term)
}

fn negated_if(is_negated: bool, test: Term, tokens: &Tokens) -> Result<Term> {
    let start = test.span.start;
    if is_negated { apply(Op::Not, vec![test], tokens, start) } else { Ok(test) }
}

fn comparison(tokens: &mut Tokens) -> Result<Term> {
    let start = tokens.span().start;
    let left = membership(tokens)?;
    let Some(op) = tokens.choose_token(COMPARISONS) else { return Ok(left) };
    apply(op, vec![left, membership(tokens)?], tokens, start)
}

fn membership(tokens: &mut Tokens) -> Result<Term> {
    let start = tokens.span().start;
    let value = sum(tokens)?;
    let is_negated =
        tokens.at_any(&["NOT BETWEEN", "NOT IN", "NOT LIKE", "NOT ILIKE"]) && tokens.eat("NOT");
    let test = if tokens.eat("BETWEEN") {
        let low = sum(tokens)?;
        tokens.expect("AND")?;
        let high = sum(tokens)?;
        let from_low = apply(Op::GreaterOrEqual, vec![value.clone(), low], tokens, start)?;
        let up_to_high = apply(Op::LessOrEqual, vec![value, high], tokens, start)?;
        apply(Op::And, vec![from_low, up_to_high], tokens, start)?
    } else if tokens.eat("IN") {
        let operands = [vec![value], arguments(tokens)?].concat();
        apply(Op::In, operands, tokens, start)?
    } else {
        tokens.refuse_other_operators()?;
        value
    };
    negated_if(is_negated, test, tokens)
}

fn sum(tokens: &mut Tokens) -> Result<Term> {
    left_to_right(tokens, &[(Token::Plus, Op::Add), (Token::Minus, Op::Subtract)], product)
}

fn product(tokens: &mut Tokens) -> Result<Term> {
    left_to_right(
        tokens,
        &[(Token::Mul, Op::Multiply), (Token::Div, Op::Divide), (Token::Mod, Op::Remainder)],
        signed,
    )
}

fn left_to_right(tokens: &mut Tokens, operators: &[(Token, Op)], operand: Rule) -> Result<Term> {
    let start = tokens.span().start;
    let mut term = operand(tokens)?;
    while let Some(op) = tokens.choose_token(operators) {
        term = apply(op, vec![term, operand(tokens)?], tokens, start)?;
    }
    Ok(term)
}

fn signed(tokens: &mut Tokens) -> Result<Term> {
    let start = tokens.span().start;
    // A number's sign is a part of the literal, so that the least Int64 is one.
    if !matches!(tokens.peek(1), Token::Number(..)) {
        if tokens.eat_token(&Token::Minus) {
            return apply(Op::Negate, vec![tokens.nested(signed)?], tokens, start);
        }
        if tokens.eat_token(&Token::Plus) {
            return tokens.nested(signed);
        }
    }
    let mut term = primary(tokens)?;
    while tokens.eat_token(&Token::DoubleColon) {
        term = Term::new(TermKind::Cast(term, cast_type::parse(tokens)?), tokens, start)?;
    }
    Ok(term)
}

fn primary(tokens: &mut Tokens) -> Result<Term> {
    let start = tokens.span().start;
    if tokens.eat_token(&Token::LParen) {
        let term = parse(tokens)?;
        return tokens.expect_token(&Token::RParen).map(|()| term);
    }
    let kind = match literal::literal(tokens)? {
        Some(value) => TermKind::Literal(value),
        None if tokens.at("SELECT") => return Err(tokens.unsupported("subqueries")),
        None if tokens.eat("CASE") => case(tokens)?,
        None if tokens.at_name() && *tokens.peek(1) == Token::LParen => call(tokens)?,
        None => TermKind::Column(tokens.name("a column, a literal or a call")?),
    };
    Term::new(kind, tokens, start)
}

fn call(tokens: &mut Tokens) -> Result<TermKind> {
    if tokens.eat("CAST") {
        tokens.expect_token(&Token::LParen)?;
        let value = parse(tokens)?;
        tokens.expect("AS")?;
        let to = cast_type::parse(tokens)?;
        return tokens.expect_token(&Token::RParen).map(|()| TermKind::Cast(value, to));
    }
    let function =
        if tokens.at("pow") { Some(Op::Power) } else { tokens.word(0).and_then(Op::from_name) };
    match function.filter(|op| op.is_function()) {
        Some(op) => {
            tokens.advance();
            Ok(TermKind::Apply(op, arguments(tokens)?))
        }
        None => Ok(TermKind::Window(Box::new(WindowCall::parse(tokens)?))),
    }
}

fn arguments(tokens: &mut Tokens) -> Result<Vec<Term>> {
    tokens.expect_token(&Token::LParen)?;
    let terms = tokens.list(MAX_ITEMS, parse)?;
    tokens.expect_token(&Token::RParen).map(|()| terms)
}

/// Reads what follows `CASE`.
fn case(tokens: &mut Tokens) -> Result<TermKind> {
    let subject = if tokens.at("WHEN") { None } else { Some(parse(tokens)?) };
    let mut operands = Vec::new();
    while operands.is_empty() || tokens.at("WHEN") {
        if operands.len() == 2 * MAX_ITEMS {
            return Err(
                tokens.error(format!("this CASE is past its limit of {MAX_ITEMS} branches"))
            );
        }
        tokens.expect("WHEN")?;
        let start = tokens.span().start;
        let test = parse(tokens)?;
        operands.push(match &subject {
            Some(subject) => apply(Op::Equal, vec![subject.clone(), test], tokens, start)?,
            None => test,
        });
        tokens.expect("THEN")?;
        operands.push(parse(tokens)?);
    }
    if tokens.eat("ELSE") {
        operands.push(parse(tokens)?);
    }
    tokens.expect("END").map(|()| TermKind::Apply(Op::Case, operands))
}

//! A window call: the function, its arguments and its modifiers, then OVER.

use arrow_array::cast::AsArray;
use sqlparser::tokenizer::Token;

use super::error::{ParseError, Result, excerpt};
use super::expression;
use super::over::{KeyClause, OverClause};
use super::settings;
use super::term::Term;
use super::tokens::{MAX_ITEMS, Tokens, USE_ADAPTER};
use crate::spec::catalog::Family;
use crate::spec::signature::Param;
use crate::spec::{Call, Function, Op};

/// Planning compares each window with the others.
const MAX_CALLS: usize = 2 * MAX_ITEMS;

#[derive(Debug)]
pub(super) struct WindowCall {
    /// Absent for one of the caller's own aggregates.
    pub function: Option<Function>,
    pub args: Vec<Term>,
    /// A call that has nothing but the named arguments, which are all literals.
    pub settings: Call,
    pub order_by: Vec<KeyClause>,
    pub distinct: bool,
    pub filter: Option<Term>,
    /// This and `from_last` are `None` unless the text specifies them, which it may do only once.
    pub ignore_nulls: Option<bool>,
    pub from_last: Option<bool>,
    pub over: OverClause,
}

impl WindowCall {
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        let name = tokens.name("a window function")?;
        let has_name = |call: &&Call| call.callee.to_string().eq_ignore_ascii_case(&name.text);
        let own = tokens.aggregates.iter().rfind(has_name).map(|it| Call::to(it.callee.clone()));
        let settings = own.or_else(|| Function::from_name(&name.text).map(Call::new));
        let settings = settings.ok_or_else(|| {
            let advice = match nearest_name(&name.text) {
                Some(nearest) => format!(" (did you mean `{nearest}`?)"),
                None => String::new(),
            };
            let name_shown = excerpt(&name.text);
            let cause = format!("`{name_shown}` is not a window function{advice}; {USE_ADAPTER}");
            ParseError::new(tokens.text, &name.span, cause)
        })?;
        let mut call = Self {
            function: settings.get_function(),
            args: Vec::new(),
            settings,
            order_by: Vec::new(),
            distinct: false,
            filter: None,
            ignore_nulls: None,
            from_last: None,
            over: OverClause::default(),
        };
        call.arguments(tokens)?;
        call.within_group(tokens)?;
        while call.modifier(tokens)? {}
        if !tokens.eat("OVER") {
            let callee = &call.settings.callee;
            let cause = format!("expected OVER after the call to {callee}; {USE_ADAPTER}");
            return Err(tokens.error(cause));
        }
        call.over = OverClause::parse(tokens)?;
        if tokens.over_clauses.len() == MAX_CALLS {
            let cause = format!("the text is past its limit of {MAX_CALLS} window calls");
            return Err(ParseError::new(tokens.text, &name.span, cause));
        }
        tokens.over_clauses.push(call.over.clone());
        Ok(call)
    }

    /// What its arguments may be, if it is a built-in function.
    pub fn params(&self) -> &'static [Param] {
        self.function.map_or(&[], |function| function.signature().params)
    }

    pub fn family(&self) -> Option<Family> {
        self.function.map(|function| function.signature().kernel)
    }

    /// All expressions that are written in it.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let keys = self.order_by.iter().map(|key| &key.term);
        self.args.iter().chain(keys).chain(&self.filter).chain(self.over.terms())
    }

    fn arguments(&mut self, tokens: &mut Tokens) -> Result<()> {
        tokens.expect_token(&Token::LParen)?;
        if *tokens.peek(0) != Token::RParen && !tokens.at("ORDER BY") {
            let is_column = matches!(tokens.peek(1), Token::RParen | Token::Comma);
            if !is_column {
                self.distinct = tokens.choose(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
            }
            let mut named = Vec::new();
            tokens.list(MAX_ITEMS, |tokens| self.argument(tokens, &mut named))?;
        }
        if tokens.eat("ORDER BY") {
            self.order_by = KeyClause::parse_list(tokens, expression::parse_call_key)?;
            self.null_treatment(tokens)?;
        }
        // Hive and Spark spell IGNORE NULLS as a second argument.
        if let (Some(Function::FirstValue | Function::LastValue), [_, flag], None) =
            (self.function, self.args.as_slice(), self.ignore_nulls)
            && let Some(flag) = flag.literal().and_then(|it| it.as_boolean_opt())
        {
            self.ignore_nulls = Some(flag.value(0));
            self.args.pop();
        }
        tokens.expect_token(&Token::RParen)
    }

    /// Parses one argument. `named` holds the names of the earlier named arguments.
    fn argument(&mut self, tokens: &mut Tokens, named: &mut Vec<String>) -> Result<()> {
        let is_star = *tokens.peek(0) == Token::Mul
            && (*tokens.peek(1) == Token::RParen || *tokens.peek(3) == Token::RArrow);
        if *tokens.peek(1) == Token::RArrow {
            settings::parse(tokens, &mut self.settings, named)?;
        } else if !named.is_empty() {
            return Err(tokens.error("an argument without a name can't follow one with a name"));
        } else if is_star && self.args.is_empty() && !self.distinct {
            if self.function != Some(Function::Count) {
                let callee = &self.settings.callee;
                return Err(tokens.error(format!("only count takes `*`, not {callee}")));
            }
            tokens.advance();
        } else if self.params().contains(&Param::Fraction) {
            self.args.push(expression::parse_with_lists(tokens)?);
        } else if self.params().contains(&Param::Gap) {
            self.args.push(expression::parse_distance(tokens)?);
        } else {
            self.args.push(expression::parse(tokens)?);
        }
        self.null_treatment(tokens).map(drop)
    }

    /// `percentile_cont(q) WITHIN GROUP (ORDER BY x)` is `percentile_cont(x, q)`, and
    /// `listagg(x) WITHIN GROUP (ORDER BY y)` is `listagg(x ORDER BY y)`.
    fn within_group(&mut self, tokens: &mut Tokens) -> Result<()> {
        use Function::*;
        let orders_values = matches!(self.function, Some(StringAgg | ArrayAgg | CollectList));
        let takes_clause =
            orders_values || matches!(self.function, Some(QuantileCont | QuantileDisc | Mode));
        if !(takes_clause && tokens.eat("WITHIN GROUP")) {
            return Ok(());
        }
        if !self.order_by.is_empty() {
            return Err(tokens.error("the call has an ORDER BY already"));
        }
        tokens.expect_token(&Token::LParen)?;
        tokens.expect("ORDER BY")?;
        if orders_values {
            self.order_by = KeyClause::parse_list(tokens, expression::parse_call_key)?;
        } else {
            self.args.insert(0, expression::parse_call_key(tokens)?);
            if !tokens.eat("ASC") && tokens.at("DESC") {
                return Err(tokens.error("WITHIN GROUP takes an ascending order only"));
            }
        }
        tokens.expect_token(&Token::RParen)
    }

    /// Takes one modifier after the parentheses, and says whether there was one.
    fn modifier(&mut self, tokens: &mut Tokens) -> Result<bool> {
        let start = tokens.span().start;
        if let Some(from_last) = tokens.choose(&[("FROM LAST", true), ("FROM FIRST", false)]) {
            set_once(&mut self.from_last, from_last, tokens, start)
        } else if tokens.eat("FILTER") {
            tokens.expect_token(&Token::LParen)?;
            tokens.expect("WHERE")?;
            let condition = expression::parse(tokens)?;
            tokens.expect_token(&Token::RParen)?;
            set_once(&mut self.filter, condition, tokens, start)
        } else {
            self.null_treatment(tokens)
        }
    }

    fn null_treatment(&mut self, tokens: &mut Tokens) -> Result<bool> {
        let start = tokens.span().start;
        match tokens.choose(&[("IGNORE NULLS", true), ("RESPECT NULLS", false)]) {
            Some(ignore) => set_once(&mut self.ignore_nulls, ignore, tokens, start),
            None => Ok(false),
        }
    }
}

/// The function's name that is most like a misspelled one, unless none is close.
fn nearest_name(unknown: &str) -> Option<&'static str> {
    let unknown = excerpt(unknown).to_lowercase();
    let max_edits = (unknown.len() + 1) / 3;
    let scalar_names = Op::all().filter(|op| op.is_function()).map(Op::name);
    let names = Function::all()
        .flat_map(|function| function.signature().names)
        .copied()
        .chain(scalar_names);
    let by_distance = names.map(|name| (strsim::osa_distance(&unknown, name), name));
    let (edits, name) = by_distance.min_by_key(|&(edits, _)| edits)?;
    (edits <= max_edits).then_some(name)
}

fn set_once<T>(modifier: &mut Option<T>, value: T, tokens: &Tokens, start: usize) -> Result<bool> {
    match modifier.replace(value) {
        Some(_) => Err(tokens.error_from(start, "the call has a clause of this kind already")),
        None => Ok(true),
    }
}

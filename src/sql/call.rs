//! A window call: the function, its arguments and its modifiers, then OVER.

use arrow_array::cast::AsArray;
use sqlparser::tokenizer::Token;

use super::error::{ParseError, Result, excerpt};
use super::literal::Term;
use super::names::Name;
use super::over::OverClause;
use super::tokens::{MAX_ITEMS, Tokens, USE_ADAPTER};
use crate::spec::Function;

#[derive(Clone, Debug)]
pub(super) struct WindowCall {
    pub function: Function,
    pub args: Vec<Term>,
    pub distinct: bool,
    pub filter: Option<Name>,
    /// Each is `None` until the text says either way, which it may do once.
    pub ignore_nulls: Option<bool>,
    pub from_last: Option<bool>,
    pub over: OverClause,
}

impl WindowCall {
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        let name = tokens.name("a window function")?;
        let function = Function::from_name(&name.text).ok_or_else(|| {
            let cause =
                format!("`{}` is not a window function; {USE_ADAPTER}", excerpt(&name.text));
            ParseError::new(tokens.text, &name.span, cause)
        })?;
        let mut call = Self {
            function,
            args: Vec::new(),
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
            let cause = format!("expected OVER after the call to {function}; {USE_ADAPTER}");
            return Err(tokens.error(cause));
        }
        call.over = OverClause::parse(tokens)?;
        Ok(call)
    }

    fn arguments(&mut self, tokens: &mut Tokens) -> Result<()> {
        tokens.expect_token(&Token::LParen)?;
        if *tokens.peek(0) == Token::Mul && *tokens.peek(1) == Token::RParen {
            if self.function != Function::Count {
                return Err(tokens.error(format!("only count takes `*`, not {}", self.function)));
            }
            tokens.advance();
        } else if *tokens.peek(0) != Token::RParen {
            if !matches!(tokens.peek(1), Token::RParen | Token::Comma) {
                self.distinct = tokens.choose(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
            }
            self.args = tokens.list(MAX_ITEMS, |tokens| {
                let arg = Term::parse(tokens)?;
                self.null_treatment(tokens)?;
                Ok(arg)
            })?;
        }
        // Hive and Spark spell IGNORE NULLS as a second argument.
        if let (Function::FirstValue | Function::LastValue, [_, Term::Literal(flag)], None) =
            (self.function, self.args.as_slice(), self.ignore_nulls)
            && let Some(flag) = flag.as_boolean_opt()
        {
            self.ignore_nulls = Some(flag.value(0));
            self.args.pop();
        }
        tokens.expect_token(&Token::RParen)
    }

    /// `percentile_cont(q) WITHIN GROUP (ORDER BY x)` is `percentile_cont(x, q)`.
    fn within_group(&mut self, tokens: &mut Tokens) -> Result<()> {
        use Function::*;
        if matches!(self.function, QuantileCont | QuantileDisc | Mode) && tokens.eat("WITHIN GROUP")
        {
            tokens.expect_token(&Token::LParen)?;
            tokens.expect("ORDER BY")?;
            self.args.insert(0, Term::Column(Term::column(tokens)?));
            if !tokens.eat("ASC") && tokens.at("DESC") {
                return Err(tokens.error("WITHIN GROUP takes an ascending order only"));
            }
            tokens.expect_token(&Token::RParen)?;
        }
        Ok(())
    }

    /// Takes one modifier after the parentheses, and says whether there was one.
    fn modifier(&mut self, tokens: &mut Tokens) -> Result<bool> {
        let start = tokens.span().start;
        if let Some(from_last) = tokens.choose(&[("FROM LAST", true), ("FROM FIRST", false)]) {
            set_once(&mut self.from_last, from_last, tokens, start)
        } else if tokens.eat("FILTER") {
            tokens.expect_token(&Token::LParen)?;
            tokens.expect("WHERE")?;
            let column = Term::column(tokens)?;
            tokens.expect_token(&Token::RParen)?;
            set_once(&mut self.filter, column, tokens, start)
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

fn set_once<T>(modifier: &mut Option<T>, value: T, tokens: &Tokens, start: usize) -> Result<bool> {
    match modifier.replace(value) {
        Some(_) => Err(tokens.error_from(start, "the call has a clause of this kind already")),
        None => Ok(true),
    }
}

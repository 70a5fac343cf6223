//! `*` in a select list, with its EXCLUDE and REPLACE.

use std::collections::BTreeMap;

use sqlparser::tokenizer::Token;

use super::bind::Binder;
use super::error::{Result, excerpt};
use super::expression;
use super::names::Name;
use super::term::Term;
use super::tokens::{MAX_ITEMS, Tokens};

/// The exceptions to `*`: each column is excluded (`None`) or replaced.
#[derive(Clone, Debug)]
pub(super) struct Star {
    exceptions: Vec<(Name, Option<Term>)>,
}

impl Star {
    /// Reads what follows the `*`.
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        let mut exceptions = Vec::new();
        if tokens.eat("EXCLUDE") || tokens.eat("EXCEPT") {
            exceptions = one_or_list(tokens, |tokens| Ok((tokens.name("a column")?, None)))?;
        }
        if tokens.eat("REPLACE") {
            exceptions.extend(one_or_list(tokens, |tokens| {
                let replacement = expression::parse(tokens)?;
                tokens.expect("AS")?;
                Ok((tokens.name("the column to replace")?, Some(replacement)))
            })?);
        }
        Ok(Self { exceptions })
    }

    /// The exceptions, by their columns' positions.
    pub fn bind(&self, binder: &Binder) -> Result<BTreeMap<usize, Option<&Term>>> {
        let mut bound = BTreeMap::new();
        for (name, replacement) in &self.exceptions {
            if bound.insert(binder.position(name)?, replacement.as_ref()).is_some() {
                let cause = format!("`{}` is excluded or replaced already", excerpt(&name.text));
                return Err(binder.error(&name.span, cause));
            }
        }
        Ok(bound)
    }
}

/// A single item needs no parentheses.
fn one_or_list<T>(
    tokens: &mut Tokens,
    mut item: impl FnMut(&mut Tokens) -> Result<T>,
) -> Result<Vec<T>> {
    if !tokens.eat_token(&Token::LParen) {
        return Ok(vec![item(tokens)?]);
    }
    let items = tokens.list(MAX_ITEMS, item)?;
    tokens.expect_token(&Token::RParen)?;
    Ok(items)
}

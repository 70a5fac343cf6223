//! The OVER clause, written in place or named in a WINDOW clause.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::error::{ParseError, Result, excerpt};
use super::expression;
use super::names::{Name, Names};
use super::select::parse_source;
use super::term::Term;
use super::tokens::{MAX_ITEMS, Tokens};
use crate::spec::{Distance, Exclude, FrameUnit};

const MAX_KEYS: usize = 64;

const PARTITION_BY: &[&str] = &["PARTITION BY", "DISTRIBUTE BY"];
const ORDER_BY: &[&str] = &["ORDER BY", "SORT BY"];
const UNITS: &[(&str, FrameUnit)] =
    &[("ROWS", FrameUnit::Rows), ("RANGE", FrameUnit::Range), ("GROUPS", FrameUnit::Groups)];

/// Its parts are shared, so that many uses of a named window don't copy them.
#[derive(Clone, Debug, Default)]
pub(super) struct OverClause {
    base: Option<Base>,
    /// What follows `FROM`, and where that stands.
    pub table: Option<(Arc<str>, Range<usize>)>,
    pub without_exact_matches: bool,
    pub partition_by: Arc<[Term]>,
    pub order_by: Arc<[KeyClause]>,
    pub frame: Option<Arc<FrameClause>>,
}

#[derive(Clone, Debug)]
enum Base {
    /// `OVER w`
    Same(Name),
    /// `OVER (w ...)`
    Extended(Name),
}

#[derive(Clone, Debug)]
pub(super) struct KeyClause {
    pub term: Term,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Debug)]
pub(super) struct FrameClause {
    pub unit: FrameUnit,
    pub start: BoundClause,
    pub end: BoundClause,
    pub exclude: Exclude,
    pub open_start: bool,
    pub open_end: bool,
    pub end_at_row: bool,
    pub include_prevailing: bool,
}

/// A bound. Without an offset it is unbounded.
#[derive(Debug)]
pub(super) enum BoundClause {
    Preceding(Option<Term>),
    CurrentRow,
    Following(Option<Term>),
}

impl OverClause {
    /// Reads what follows `OVER`, or `name AS` in a WINDOW clause.
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        let mut over = Self::default();
        if !tokens.eat_token(&Token::LParen) {
            over.base = Some(Base::Same(tokens.name("`(` or a window's name")?));
            return Ok(over);
        }
        let at_clause = tokens.at_any(&["PARTITION", "ORDER", "DISTRIBUTE BY", "SORT BY"])
            || tokens.at("CLUSTER BY")
            || UNITS.iter().any(|(word, _)| tokens.at(word));
        let start = tokens.span().start;
        if tokens.eat("FROM") {
            over.table = Some((parse_source(tokens)?.into(), tokens.span_from(start)));
        } else if tokens.at_name() && !at_clause {
            over.base = Some(Base::Extended(tokens.name("a window's name")?));
        }
        if tokens.eat("CLUSTER BY") {
            over.partition_by = tokens.list(MAX_KEYS, window_key)?.into();
            let ascending = |term| KeyClause { term, descending: false, nulls_first: None };
            over.order_by = over.partition_by.iter().cloned().map(ascending).collect();
        } else {
            if PARTITION_BY.iter().any(|phrase| tokens.eat(phrase)) {
                over.partition_by = tokens.list(MAX_KEYS, window_key)?.into();
            }
            if ORDER_BY.iter().any(|phrase| tokens.eat(phrase)) {
                over.order_by = KeyClause::parse_list(tokens, window_key)?.into();
            }
        }
        over.without_exact_matches = tokens.eat("WITHOUT EXACT MATCHES");
        if let Some(unit) = tokens.choose(UNITS) {
            over.frame = Some(Arc::new(FrameClause::parse(unit, tokens)?));
        }
        if !tokens.eat_token(&Token::RParen) {
            return Err(tokens.expected(over.what_may_follow()));
        }
        Ok(over)
    }

    /// All expressions that are written in it.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let bounds = self.frame.iter().flat_map(|frame| [&frame.start, &frame.end]);
        let offsets = bounds.filter_map(|bound| match bound {
            BoundClause::Preceding(offset) | BoundClause::Following(offset) => offset.as_ref(),
            BoundClause::CurrentRow => None,
        });
        self.partition_by.iter().chain(self.order_by.iter().map(|key| &key.term)).chain(offsets)
    }

    fn what_may_follow(&self) -> &'static str {
        match self {
            Self { frame: Some(_), .. } => "`)`",
            _ if !self.order_by.is_empty() => "ROWS, RANGE, GROUPS or `)`",
            _ if !self.partition_by.is_empty() => "ORDER BY, ROWS, RANGE, GROUPS or `)`",
            _ => "PARTITION BY, ORDER BY, ROWS, RANGE, GROUPS or `)`",
        }
    }
}

impl KeyClause {
    /// Reads what follows `ORDER BY`.
    pub fn parse_list(
        tokens: &mut Tokens,
        term: fn(&mut Tokens) -> Result<Term>,
    ) -> Result<Vec<Self>> {
        tokens.list(MAX_KEYS, |tokens| {
            Ok(Self {
                term: term(tokens)?,
                descending: tokens.choose(&[("ASC", false), ("DESC", true)]) == Some(true),
                nulls_first: tokens.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]),
            })
        })
    }
}

/// What a window is partitioned or ordered by.
fn window_key(tokens: &mut Tokens) -> Result<Term> {
    // SQL Server takes a constant key only as `(SELECT NULL)`.
    let is_selected = *tokens.peek(0) == Token::LParen
        && tokens.word(1).is_some_and(|word| word.eq_ignore_ascii_case("SELECT"))
        && matches!(tokens.peek(3), Token::RParen);
    if !is_selected {
        return expression::parse(tokens);
    }
    (0..2).for_each(|_| tokens.advance());
    let term = expression::parse(tokens)?;
    tokens.expect_token(&Token::RParen).map(|()| term)
}

impl FrameClause {
    fn parse(unit: FrameUnit, tokens: &mut Tokens) -> Result<Self> {
        let has_end = tokens.eat("BETWEEN");
        let start = BoundClause::parse(tokens)?;
        let open_start = tokens.eat("EXCLUSIVE");
        let mut end = BoundClause::CurrentRow;
        if has_end {
            tokens.expect("AND")?;
            end = BoundClause::parse(tokens)?;
        } else if tokens.at("AND") {
            return Err(tokens.error(format!("a frame with two bounds starts with {unit} BETWEEN")));
        }
        let end_at_row = has_end && tokens.eat("ONLY");
        let open_end = has_end && tokens.eat("EXCLUSIVE");
        let mut include_prevailing = tokens.eat("INCLUDE PREVAILING");
        let mut exclude = Exclude::NoOthers;
        if tokens.eat("EXCLUDE") {
            let choice = tokens.choose(&[
                ("CURRENT ROW", Exclude::CurrentRow),
                ("GROUP", Exclude::Group),
                ("TIES", Exclude::Ties),
                ("NO OTHERS", Exclude::NoOthers),
            ]);
            exclude =
                choice.ok_or_else(|| tokens.expected("CURRENT ROW, GROUP, TIES or NO OTHERS"))?;
            include_prevailing = include_prevailing || tokens.eat("INCLUDE PREVAILING");
        }
        Ok(Self { unit, start, end, exclude, open_start, open_end, end_at_row, include_prevailing })
    }

    /// Whether every frame includes all of its row's peers, before EXCLUDE, for any key values.
    pub fn spans_peers(&self) -> bool {
        let is_plain = |offset: &Option<Term>| match offset {
            None => true,
            Some(term) => term.literal().is_some_and(|value| Distance::read(value, 0).is_ok()),
        };
        let starts_before =
            matches!(&self.start, BoundClause::Preceding(offset) if is_plain(offset));
        let ends_after = matches!(&self.end, BoundClause::Following(offset) if is_plain(offset));
        self.unit != FrameUnit::Rows
            && (starts_before || matches!(self.start, BoundClause::CurrentRow))
            && (ends_after || matches!(self.end, BoundClause::CurrentRow))
    }

    /// Whether it measures distances along the order key.
    pub fn measures_key(&self) -> bool {
        let has_offset = |edge| {
            matches!(edge, &BoundClause::Preceding(Some(_)) | &BoundClause::Following(Some(_)))
        };
        self.unit == FrameUnit::Range && (has_offset(&self.start) || has_offset(&self.end))
    }
}

impl BoundClause {
    fn parse(tokens: &mut Tokens) -> Result<Self> {
        if tokens.eat("CURRENT ROW") {
            return Ok(Self::CurrentRow);
        }
        let offset =
            if tokens.eat("UNBOUNDED") { None } else { Some(expression::parse_distance(tokens)?) };
        if tokens.eat("PRECEDING") {
            Ok(Self::Preceding(offset))
        } else if tokens.eat("FOLLOWING") {
            Ok(Self::Following(offset))
        } else {
            Err(tokens.expected("PRECEDING or FOLLOWING"))
        }
    }
}

/// The WINDOW clause. Each definition already includes what it inherits from its base window.
#[derive(Clone, Debug, Default)]
pub(super) struct NamedWindows {
    names: Names,
    pub definitions: Vec<OverClause>,
}

impl NamedWindows {
    /// Reads the clause, if it comes next.
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        let mut named = Self::default();
        if tokens.eat("WINDOW") {
            tokens.list(MAX_ITEMS, |tokens| named.define(tokens))?;
        }
        Ok(named)
    }

    fn define(&mut self, tokens: &mut Tokens) -> Result<()> {
        let name = tokens.name("a window's name")?;
        if !self.names.find(&name).is_empty() {
            let cause = format!("the window `{}` is defined twice", excerpt(&name.text));
            return Err(ParseError::new(tokens.text, &name.span, cause));
        }
        tokens.expect("AS")?;
        let earlier_calls = tokens.over_clauses.len();
        let over = self.complete(&OverClause::parse(tokens)?, tokens.text)?;
        // A call in one of its keys may name only an earlier window, so that none contains itself.
        self.check(&tokens.over_clauses[earlier_calls..], tokens.text)?;
        self.names.insert(&name.text, self.definitions.len());
        self.definitions.push(over);
        Ok(())
    }

    /// Refuses clauses that name a window wrongly.
    pub fn check(&self, clauses: &[OverClause], text: &str) -> Result<()> {
        clauses.iter().try_for_each(|over| self.complete(over, text).map(drop))
    }

    /// Fills in what `over` inherits from the named window that it refers to, by SQL's rules.
    pub fn complete(&self, over: &OverClause, text: &str) -> Result<OverClause> {
        let mut over = over.clone();
        let (name, extends) = match over.base.take() {
            None => return Ok(over),
            Some(Base::Same(name)) => (name, false),
            Some(Base::Extended(name)) => (name, true),
        };
        let refuse = |cause: &str| {
            let cause = format!("the window `{}` {cause}", excerpt(&name.text));
            Err(ParseError::new(text, &name.span, cause))
        };
        let base = match self.names.find(&name) {
            &[position] => &self.definitions[position],
            [] if self.definitions.is_empty() => return refuse("is not defined"),
            [] => return refuse("is not defined, or only after a window that builds on it"),
            _ => return refuse("is ambiguous; put its exact name in double quotes"),
        };
        if !over.partition_by.is_empty() {
            return refuse("sets the partitions, so one that builds on it can't have PARTITION BY");
        }
        if !over.order_by.is_empty() && !base.order_by.is_empty() {
            return refuse("has ORDER BY, so one that builds on it can't have its own");
        }
        if extends && base.frame.is_some() {
            return refuse("has a frame, so nothing can build on it; name it without parentheses");
        }
        over.table = base.table.clone();
        over.without_exact_matches |= base.without_exact_matches;
        over.partition_by = base.partition_by.clone();
        if over.order_by.is_empty() {
            over.order_by = base.order_by.clone();
        }
        over.frame = over.frame.take().or_else(|| base.frame.clone());
        Ok(over)
    }
}

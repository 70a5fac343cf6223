//! Binds a window call: its arguments, its keys and its frame.

use super::Binder;
use crate::spec::catalog::{Family, RunCount};
use crate::spec::{Arg, Bound, Call, Column, Expr, Frame, FrameUnit, Over, SortKey};
use crate::sql::call::WindowCall;
use crate::sql::error::{ParseError, Result, excerpt};
use crate::sql::names::Name;
use crate::sql::over::{BoundClause, KeyClause, OverClause};
use crate::sql::term::Term;
use crate::sql::usage::ColumnUse;

impl Binder<'_> {
    pub(super) fn window(&mut self, syntax: &WindowCall, used: ColumnUse) -> Result<Expr> {
        self.window_depth += 1;
        let family = syntax.family();
        let measures_key = syntax.settings.half_life.is_some()
            || (family == Some(Family::Fill) && syntax.order_by.is_empty())
            || matches!(family, Some(Family::TimeWeightedAvg | Family::Run(RunCount::Sessions)));
        let window = self.with_columns_first(|binder| {
            let over = binder.named.complete(&syntax.over, binder.text)?;
            binder.over_its_table(&over, measures_key, |binder| binder.call(syntax, used))
        });
        self.window_depth -= 1;
        window.map(|(call, over)| call.over(over).into())
    }

    fn call(&mut self, syntax: &WindowCall, used: ColumnUse) -> Result<Call> {
        let mut call = syntax.settings.clone();
        for (position, arg) in syntax.args.iter().enumerate() {
            call.args.push(self.term(arg, used.of_argument(syntax, position))?.into());
        }
        let is_fill = syntax.family() == Some(Family::Fill);
        let key_use = if is_fill { ColumnUse::COMPUTED } else { ColumnUse::ORDER_KEY };
        for key in &syntax.order_by {
            call.order_by.push(sort_key(self.term(&key.term, key_use)?.into(), key));
        }
        if let Some(condition) = &syntax.filter {
            call.filter = Some(self.term(condition, ColumnUse::COMPUTED)?.into());
        }
        call.distinct = syntax.distinct;
        call.ignore_nulls = syntax.ignore_nulls == Some(true);
        call.from_last = syntax.from_last == Some(true);
        Ok(call)
    }

    /// Binds a call and then its OVER clause, in the table that the clause names.
    pub(super) fn over_its_table<T>(
        &mut self,
        syntax: &OverClause,
        call_measures_key: bool,
        call: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Over)> {
        let joined = self.joined_table(syntax)?;
        self.in_table(joined.unwrap_or(self.table), |binder| {
            Ok((call(binder)?, binder.over(syntax, call_measures_key, joined.is_some())?))
        })
    }

    /// The position of the table that a window is joined with, if it is.
    fn joined_table(&self, syntax: &OverClause) -> Result<Option<usize>> {
        let is_nested = self.table > 0 || self.is_in_left_key;
        let wanted = syntax.table.as_ref().map(|(name, _)| &**name);
        let position = (1..self.tables.len()).find(|&table| self.tables[table].name == wanted);
        let Some((name, span)) = &syntax.table else { return Ok(position.filter(|_| !is_nested)) };
        let cause = match position {
            Some(_) if is_nested => {
                "a window inside a window join is over the same table, and takes no FROM".to_owned()
            }
            Some(_) => return Ok(position),
            None => format!(
                "this window is over `{}`, and only one table can be read here",
                excerpt(name)
            ),
        };
        Err(self.error(span, cause))
    }

    fn over(
        &mut self,
        syntax: &OverClause,
        call_measures_key: bool,
        is_joined: bool,
    ) -> Result<Over> {
        let mut over = Over::new();
        over.join.table = syntax.table.as_ref().map(|(name, _)| name.to_string());
        over.join.without_exact_matches = syntax.without_exact_matches;
        let mut left_keys = is_joined.then_some(&mut over.join.left_keys);
        for key in syntax.partition_by.iter() {
            over.partition_by.extend(self.key_of_both(
                key,
                ColumnUse::PARTITION_KEY,
                &mut left_keys,
            )?);
        }
        let is_measured =
            call_measures_key || syntax.frame.as_ref().is_some_and(|frame| frame.measures_key());
        let used = if is_measured { ColumnUse::COMPUTED } else { ColumnUse::ORDER_KEY };
        for key in syntax.order_by.iter() {
            let column = self.key_of_both(&key.term, used, &mut left_keys)?;
            over.order_by.extend(column.map(|column| sort_key(column, key)));
        }
        if let Some(frame) = &syntax.frame {
            // Under constant keys, a partition is one peer group.
            let has_only_constants = over.order_by.is_empty() && !syntax.order_by.is_empty();
            let (unit, start, end) = if has_only_constants && frame.spans_peers() {
                (FrameUnit::Range, Bound::UnboundedPreceding, Bound::UnboundedFollowing)
            } else {
                (frame.unit, self.bound(&frame.start)?, self.bound(&frame.end)?)
            };
            over = over.frame(Frame {
                unit,
                start,
                end,
                exclude: frame.exclude,
                open_start: frame.open_start,
                open_end: frame.open_end,
                end_at_row: frame.end_at_row,
                include_prevailing: frame.include_prevailing,
            });
        }
        Ok(over)
    }

    /// As [`Self::key`]. In a window join, it adds the same key of the statement's source to `left_keys`.
    fn key_of_both(
        &mut self,
        key: &Term,
        used: ColumnUse,
        left_keys: &mut Option<&mut Vec<Column>>,
    ) -> Result<Option<Column>> {
        let Some(left_keys) = left_keys else { return self.key(key, used) };
        let used = ColumnUse { needs_values: true, meeting: Some(self.meeting(key)), ..used };
        let text = self.text;
        let unmatched = |error: ParseError| {
            let key = excerpt(&text[key.span.clone()]);
            error.causing(&format!(
                "the left table's key `{key}` can't be matched with the right table's `{key}`"
            ))
        };
        let right = self.key(key, used).map_err(unmatched)?;
        self.is_in_left_key = true;
        let left = self.in_table(0, |binder| binder.key(key, used));
        self.is_in_left_key = false;
        left_keys.extend(left.map_err(unmatched)?);
        Ok(right)
    }

    /// `None` for a literal, which affects neither partitioning nor order.
    fn key(&mut self, key: &Term, used: ColumnUse) -> Result<Option<Column>> {
        let as_name = key.text().map(|text| Name {
            text: text.to_owned(),
            is_quoted: false,
            span: key.span.clone(),
        });
        if as_name.is_some_and(|name| !self.tables[self.table].columns.find(&name).is_empty()) {
            let cause = "this is a string, and so a constant; the column takes double quotes";
            return Err(self.error(&key.span, cause));
        }
        if key.literal().is_some() { Ok(None) } else { Ok(Some(self.term(key, used)?.into())) }
    }

    fn bound(&mut self, edge: &BoundClause) -> Result<Bound> {
        let mut offset = |term| self.term(term, ColumnUse::COMPUTED).map(Arg::from);
        Ok(match edge {
            BoundClause::Preceding(None) => Bound::UnboundedPreceding,
            BoundClause::Preceding(Some(term)) => Bound::Preceding(offset(term)?),
            BoundClause::CurrentRow => Bound::CurrentRow,
            BoundClause::Following(Some(term)) => Bound::Following(offset(term)?),
            BoundClause::Following(None) => Bound::UnboundedFollowing,
        })
    }
}

fn sort_key(column: Column, key: &KeyClause) -> SortKey {
    SortKey { column, descending: key.descending, nulls_first: key.nulls_first }
}

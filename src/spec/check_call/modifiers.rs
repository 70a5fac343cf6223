//! Checks a call's modifiers and settings, such as DISTINCT and `alpha`, against its function.

use arrow_schema::DataType;

use super::{CheckedCall, Decay};
use crate::spec::catalog::{Ewm, Family};
use crate::spec::signature::{Modifiers, Support};
use crate::spec::{Distance, Error, Function, RankTies, Result, Tick};

impl CheckedCall {
    pub(super) fn check_modifiers(&mut self) -> Result<()> {
        let is_ordered = !self.order_by.is_empty();
        let modifiers = match self.function() {
            Some(function) if is_ordered => function.signature().modifiers.with_order_by(),
            Some(function) => function.signature().modifiers,
            None => Modifiers::IN_WINDOW_ORDER,
        };
        self.reads = modifiers.reads;
        let distinct = match modifiers.distinct {
            _ if matches!(self.family, Some(Family::TopValues(_))) => Support::Refused,
            Support::Honored if self.args.is_empty() => Support::Refused,
            support => support,
        };
        let honored_if = |is_so| if is_so { Support::Honored } else { Support::Refused };
        let with_frame = honored_if(self.uses_frame());
        let is_rank = self.function() == Some(Function::Rank);
        let with_rank = honored_if(is_rank);
        let with_frame_rank = honored_if(is_ordered && is_rank);
        let takes_effect = |is_given: bool, support: Support, modifier: &str| match support {
            Support::Refused if is_given => {
                Err(Error::invalid_window(format!("{} doesn't take {modifier}", self.callee)))
            }
            Support::Refused | Support::Harmless => Ok(false),
            Support::Honored => Ok(is_given),
            Support::Implied => Ok(true),
        };
        self.distinct = takes_effect(self.distinct, distinct, "DISTINCT")?;
        takes_effect(self.filter.is_some(), with_frame, "FILTER")?;
        takes_effect(self.min_count > 0, with_frame, "min_count")?;
        takes_effect(self.ties != RankTies::Min, with_rank, "ties; rank(ORDER BY x) does")?;
        takes_effect(self.as_fraction, with_frame_rank, "as_fraction; rank(ORDER BY x) does")?;
        if !takes_effect(is_ordered, modifiers.order_by, "ORDER BY")? {
            self.order_by.clear();
        }
        self.ignore_nulls =
            takes_effect(self.ignore_nulls, modifiers.ignore_nulls, "IGNORE NULLS")?;
        self.from_last = takes_effect(self.from_last, modifiers.from_last, "FROM LAST")?;
        if let Some(filter) = &self.filter {
            let fits = matches!(filter.data_type, DataType::Boolean | DataType::Null);
            filter.require(fits, "FILTER takes a boolean column")?;
        }
        if self.distinct && self.function() == Some(Function::Mode) {
            // As `family_of` says, the result is the first value.
            self.distinct = false;
            self.ignore_nulls = true;
        }
        if self.distinct && self.order_by.iter().any(|key| Some(&key.operand) != self.args.first())
        {
            let cause =
                format!("{} of distinct values can be ordered only by those values", self.callee);
            return Err(self.with_column(Error::invalid_window(cause)));
        }
        if self.distinct {
            self.order_by.truncate(1);
        }
        Ok(())
    }

    pub(super) fn check_decay(&mut self, alpha: Option<f64>) -> Result<()> {
        let refuse = |cause: &str| Err(Error::invalid_window(format!("{} {cause}", self.callee)));
        let has_bias = |member| matches!(member, Ewm::Variance | Ewm::Deviation | Ewm::Covariance);
        if self.bias && !matches!(self.family(), Some(Family::Ewm(member)) if has_bias(member)) {
            return refuse("doesn't take bias");
        }
        if self.family == Some(Family::EwmSum) {
            if self.half_life.is_some() || !self.adjust {
                return refuse("doesn't take half_life or adjust");
            }
            if alpha.is_none() {
                return refuse("needs alpha");
            }
        } else if !matches!(self.family(), Some(Family::Ewm(_))) {
            if alpha.is_some() || self.half_life.is_some() || !self.adjust {
                return refuse("doesn't take alpha, half_life or adjust");
            }
            return Ok(());
        }
        self.decay = Some(match (alpha, &self.half_life) {
            (Some(alpha), None) if 0.0 < alpha && alpha <= 1.0 => Decay::Alpha(alpha),
            (Some(alpha), None) => {
                return refuse(&format!("needs an alpha above 0 and at most 1, not {alpha}"));
            }
            (None, Some(half_life)) => {
                let distance = half_life.literal().and_then(|it| Distance::read(it, 0).ok());
                let is_usable = |distance: &Distance| {
                    distance.months() == 0 && !distance.steps(Tick::ONE).is_zero()
                };
                match distance.filter(is_usable) {
                    Some(distance) => Decay::HalfLife(distance),
                    None => {
                        return refuse(
                            "needs a half_life that is a literal above 0, without months",
                        );
                    }
                }
            }
            (None, None) | (Some(_), Some(_)) => return refuse("needs either alpha or half_life"),
        });
        Ok(())
    }
}

//! A call as SQL text.

use std::fmt;

use super::signature::Param;
use super::{Arg, Call, Function, RankTies, list_items};

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = |on, text| if on { text } else { "" };
        let args = [positional_args(self), named_args(self)].concat();
        write!(f, "{}({}{}", self.callee, when(self.distinct, "DISTINCT "), args.join(", "))?;
        if !self.order_by.is_empty() {
            let keys: Vec<String> = self.order_by.iter().map(ToString::to_string).collect();
            write!(f, "{}ORDER BY {}", when(!args.is_empty(), " "), keys.join(", "))?;
        }
        f.write_str(")")?;
        f.write_str(when(self.from_last, " FROM LAST"))?;
        f.write_str(when(self.ignore_nulls, " IGNORE NULLS"))?;
        if let Some(column) = &self.filter {
            write!(f, " FILTER (WHERE {column})")?;
        }
        Ok(())
    }
}

fn positional_args(call: &Call) -> Vec<String> {
    let function = call.get_function();
    if call.args.is_empty() && function == Some(Function::Count) {
        return vec!["*".to_owned()];
    }
    let params = function.map_or(&[][..], |function| function.signature().params);
    let text = |(position, arg): (usize, &Arg)| match (params.get(position), arg) {
        (Some(Param::Fraction), Arg::Literal(value)) => match list_items(value) {
            Some(items) => {
                let item = |index| Arg::Literal(items.slice(index, 1)).to_string();
                format!("[{}]", (0..items.len()).map(item).collect::<Vec<_>>().join(", "))
            }
            None => arg.to_string(),
        },
        _ => arg.to_string(),
    };
    call.args.iter().enumerate().map(text).collect()
}

/// The settings that differ from their defaults.
fn named_args(call: &Call) -> Vec<String> {
    let settings = [
        call.alpha.map(|alpha| format!("alpha => {alpha:?}")),
        call.half_life.as_ref().map(|distance| format!("half_life => {distance}")),
        (!call.adjust).then(|| "adjust => false".to_owned()),
        call.bias.then(|| "bias => true".to_owned()),
        (call.ties != RankTies::Min).then(|| format!("ties => '{}'", call.ties.name())),
        call.as_fraction.then(|| "as_fraction => true".to_owned()),
        (call.min_count > 0).then(|| format!("min_count => {}", call.min_count)),
        call.nan_as_null.then(|| "nan_as_null => true".to_owned()),
        call.non_finite_as_null.then(|| "non_finite_as_null => true".to_owned()),
        call.null_as_nan.then(|| "null_as_nan => true".to_owned()),
    ];
    settings.into_iter().flatten().collect()
}

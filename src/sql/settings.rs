//! Named arguments, such as `min_count => 3`.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use sqlparser::tokenizer::Token;

use super::error::{Result, excerpt};
use super::expression;
use super::tokens::Tokens;
use crate::spec::{Arg, Call, Distance, RankTies};

/// Stores a literal in a call, unless it is of the wrong kind.
type Setter = fn(&mut Call, &ArrayRef) -> Option<()>;

/// Each setting's name, a description of its valid values for errors, and its setter.
const SETTINGS: &[(&str, &str, Setter)] = &[
    ("min_count", "a whole number of at least 0", |call, value| {
        let count = value.as_primitive_opt::<Int64Type>()?.value(0);
        call.min_count = usize::try_from(count).ok()?;
        Some(())
    }),
    ("nan_as_null", "true or false", |call, value| set_flag(&mut call.nan_as_null, value)),
    ("non_finite_as_null", "true or false", |call, value| {
        set_flag(&mut call.non_finite_as_null, value)
    }),
    ("null_as_nan", "true or false", |call, value| set_flag(&mut call.null_as_nan, value)),
    ("alpha", "a number above 0 and at most 1", |call, value| {
        let number = Distance::read(value, 0).ok().filter(|_| value.data_type().is_numeric())?;
        call.alpha = Some(number.to_f64());
        Some(())
    }),
    ("half_life", "a number or an interval", |call, value| {
        call.half_life = Some(Arg::Literal(value.clone()));
        Some(())
    }),
    ("adjust", "true or false", |call, value| set_flag(&mut call.adjust, value)),
    ("bias", "true or false", |call, value| set_flag(&mut call.bias, value)),
    ("ties", "'min', 'average' or 'max'", |call, value| {
        let given = value.as_string_opt::<i32>()?.value(0);
        let mut all = [RankTies::Min, RankTies::Average, RankTies::Max].into_iter();
        call.ties = all.find(|ties| ties.name().eq_ignore_ascii_case(given))?;
        Some(())
    }),
    ("as_fraction", "true or false", |call, value| set_flag(&mut call.as_fraction, value)),
];

fn set_flag(flag: &mut bool, value: &ArrayRef) -> Option<()> {
    *flag = value.as_boolean_opt()?.value(0);
    Some(())
}

/// Reads `name => literal` into `call`. `earlier` holds the names that the call has used.
pub(super) fn parse(tokens: &mut Tokens, call: &mut Call, earlier: &mut Vec<String>) -> Result<()> {
    let start = tokens.span().start;
    let name = tokens.name("an argument's name")?.text.to_lowercase();
    let Some((_, wanted, set)) = SETTINGS.iter().find(|(known, ..)| *known == name) else {
        let known: Vec<&str> = SETTINGS.iter().map(|(known, ..)| *known).collect();
        let cause = format!(
            "no argument is named `{}`; the names are: {}",
            excerpt(&name),
            known.join(", ")
        );
        return Err(tokens.error_from(start, cause));
    };
    if earlier.contains(&name) {
        return Err(tokens.error_from(start, format!("the call has {name} already")));
    }
    tokens.expect_token(&Token::RArrow)?;
    let parse = if name == "half_life" { expression::parse_distance } else { expression::parse };
    let stored = parse(tokens)?.literal().and_then(|value| set(call, value));
    stored.ok_or_else(|| tokens.error_from(start, format!("{name} takes a literal: {wanted}")))?;
    earlier.push(name);
    Ok(())
}

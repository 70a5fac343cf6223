//! Text for the SQL parser.

use arbitrary::{Arbitrary, Unstructured};
use windrow::Function;

use super::Dice;

/// A window, an expression or a statement's last clauses with a few words changed, or any text at all.
#[derive(Debug)]
pub struct SqlText(pub(crate) String);

const ARGUMENTS: &[&str] = &[
    "i",
    "{e}",
    "",
    "*",
    "x , 2",
    "s , i , 'none'",
    "DISTINCT m",
    "x , 0.5",
    "t IGNORE NULLS",
    "b , true",
    "x , [ 0.25 , 1e-1 , 1 ]",
    "s , '; ' ORDER BY x DESC",
    "ORDER BY x",
    "x , alpha => 0.5 , min_count => 2 , nan_as_null => true",
    "x , half_life => INTERVAL '1' HOUR",
];
const MODIFIERS: &[&str] = &["", "", "", "IGNORE NULLS", "FROM LAST", "FILTER ( WHERE b )"];
const KEYS: &[&str] = &[
    "ORDER BY i",
    "ORDER BY t",
    "PARTITION BY {e} ORDER BY {e}",
    "PARTITION BY s ORDER BY x DESC NULLS LAST",
    "PARTITION BY b , s ORDER BY m",
    "",
];
const OFFSETS: &[&str] = &[
    "1",
    "UNBOUNDED",
    "( {e} )",
    "i",
    "2.5",
    "INTERVAL '1' MONTH",
    "INTERVAL '1 day 2 hours'",
    "INTERVAL 99999999999 YEAR",
    "18446744073709551616",
    "1e400",
    "1e-400",
    "0.000000000000000000000000000000000000000000000000000000000000000000000000000000001",
];
const EXCLUSIONS: &[&str] = &["", "", "EXCLUDE TIES", "EXCLUDE GROUP", "EXCLUDE CURRENT ROW"];
const CLAUSES: &[&str] = &[
    "QUALIFY r = 1 LIMIT 2",
    "QUALIFY dense_rank ( ) OVER w < 0 WINDOW w AS ( PARTITION BY s ORDER BY t DESC )",
    "WINDOW w AS ( ) QUALIFY row_number ( ) OVER ( w ORDER BY m ) <= 18446744073709551616 ;",
    "LIMIT 0",
    "WHERE {e}",
    "WHERE {e} IS NOT NULL QUALIFY r <= 2 AND {e} > {e} LIMIT 1",
    "QUALIFY {e}",
    "QUALIFY 2 > r OR {e} = {e}",
];
/// Each `{e}` stands for another expression, `{op}` for an operator and `{type}` for a type.
const EXPRESSIONS: &[&str] = &[
    "{e} {op} {e}",
    "{e} {op} {e}",
    "( {e} {op} {e} )",
    "- {e}",
    "NOT {e}",
    "{e} IS NULL",
    "{e} NOT BETWEEN {e} AND {e}",
    "{e} IN ( {e} , {e} )",
    "CAST ( {e} AS {type} )",
    "{e} :: {type}",
    "CASE WHEN {e} < {e} THEN {e} ELSE {e} END",
    "CASE {e} WHEN {e} THEN {e} END",
    "{function} ( {e} )",
    "{function} ( {e} , {e} )",
    "sum ( {e} ) FILTER ( WHERE {e} IS NULL ) OVER ( ORDER BY {e} RANGE {e} PRECEDING )",
    "lag ( {e} , {e} , {e} ) OVER ( PARTITION BY {e} )",
    "max ( {e} ) OVER ( ORDER BY {e} DESC )",
];
const OPERATORS: &[&str] = &["+", "-", "*", "/", "%", "=", "<>", "<", ">=", "AND", "OR"];
const SCALAR_FUNCTIONS: &[&str] =
    &["coalesce", "nullif", "abs", "sign", "ln", "exp", "sqrt", "power", "round"];
const TYPES: &[&str] = &[
    "BOOLEAN",
    "TINYINT",
    "BIGINT UNSIGNED",
    "REAL",
    "DECIMAL",
    "DECIMAL ( 76 , 76 )",
    "VARCHAR",
    "DATE",
    "TIME",
    "TIMESTAMPTZ",
    "INTERVAL",
];
const LEAVES: &[&str] = &[
    "i",
    "i",
    "x",
    "x",
    "m",
    "m",
    "s",
    "b",
    "t",
    "t",
    "0",
    "2",
    "-9223372036854775808",
    "18446744073709551616",
    "0.000000000000000000000000000000000000000000000000000000000000000000000000001",
    "1e308",
    "NULL",
    "TRUE",
    "'1'",
    "'2025-03-30 02:30'",
    "DATE '9999-12-31'",
    "TIME '23:59:59'",
    "INTERVAL '1' MONTH",
    "INTERVAL '-2147483648' DAY",
];
const MAX_EXPRESSION_DEPTH: usize = 3;
const STRAYS: &[&str] = &[
    "(",
    ")",
    ",",
    "-",
    "+",
    "'",
    "\"",
    "`",
    ";",
    ".",
    "--",
    "/*",
    "NULL",
    "AS",
    "OVER",
    "DATE",
    "'2025-01-31'",
    "TIMESTAMP",
    "CAST",
    "CASE",
    "NOT",
    "+ i",
    "::",
    "[",
    "]",
    "WINDOW",
    "SELECT",
    "é",
    "\0",
    "\n",
    "$1",
];

impl<'a> Arbitrary<'a> for SqlText {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        if dice.percent(15) {
            let bytes = input.bytes(input.len())?;
            return Ok(Self(String::from_utf8_lossy(bytes).into_owned()));
        }
        let window = format!(
            "{} ( {} ) {} OVER ( {} {} BETWEEN {} PRECEDING AND {} FOLLOWING {} )",
            dice.pick(&Vec::from_iter(Function::all())),
            dice.pick(ARGUMENTS),
            dice.pick(MODIFIERS),
            dice.pick(KEYS),
            dice.pick(&["ROWS", "RANGE", "GROUPS"]),
            dice.pick(OFFSETS),
            dice.pick(OFFSETS),
            dice.pick(EXCLUSIONS),
        );
        let template = match dice.up_to(9) {
            0..=3 => &window,
            4..=7 => "{e}",
            _ => dice.pick(CLAUSES),
        };
        let mut words = Vec::new();
        dice.fill_in(template, MAX_EXPRESSION_DEPTH, &mut words);
        for _ in 0..dice.pick(&[0, 0, 0, 1, 1, 2, 5]) {
            let at = dice.up_to(words.len() - 1);
            words[at] = match dice.up_to(4) {
                0 => String::new(),
                1 => format!("{} {}", dice.pick(STRAYS), words[at]),
                2 => dice.pick(STRAYS).repeat(dice.pick(&[1, 2, 60, 3000])),
                3 => dice.pick(&words),
                _ => dice.0.arbitrary()?,
            };
        }
        Ok(Self(words.join(" ")))
    }
}

impl Dice<'_, '_> {
    /// Appends a template's words, with expressions that nest at most `depth` deep in its gaps.
    fn fill_in(&mut self, template: &str, depth: usize, words: &mut Vec<String>) {
        for word in template.split_whitespace() {
            let choices = match word {
                "{e}" if depth > 0 && self.percent(30 * depth) => {
                    let inner = self.pick(EXPRESSIONS);
                    self.fill_in(inner, depth - 1, words);
                    continue;
                }
                "{e}" => LEAVES,
                "{op}" => OPERATORS,
                "{function}" => SCALAR_FUNCTIONS,
                "{type}" => TYPES,
                _ => &[word],
            };
            words.extend(self.pick(choices).split_whitespace().map(str::to_owned));
        }
    }
}

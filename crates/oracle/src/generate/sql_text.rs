//! Text for the SQL parser.

use arbitrary::{Arbitrary, Unstructured};
use windrow::Function;

use super::Dice;

/// A window expression or a statement's last clauses with a few words changed, or any text at all.
#[derive(Debug)]
pub struct SqlText(pub(crate) String);

const ARGUMENTS: &[&str] = &[
    "i",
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
    "PARTITION BY s ORDER BY x DESC NULLS LAST",
    "PARTITION BY b , s ORDER BY m",
    "",
];
const OFFSETS: &[&str] = &[
    "1",
    "UNBOUNDED",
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
];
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
        let text = if dice.percent(20) { dice.pick(CLAUSES).to_owned() } else { window };
        let mut words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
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

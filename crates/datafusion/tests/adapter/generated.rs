//! Random queries give the same rows with and without windrow, also if they are optimized twice.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::agreement::difference;
use crate::sessions::{Run, Sessions, tolerance};

const ANY: &[&str] = &["i", "u", "x", "y", "b", "s", "v", "e", "d", "ts", "m", "i + 1"];
const NUMBERS: &[&str] = &["i", "u", "x", "y", "m", "i * 2"];

struct Generator(StdRng);

/// PARTITION BY and ORDER BY, which several windows of a query share.
struct Keys {
    partition: &'static str,
    key: &'static str,
    /// Whether tied rows are told apart, as a function that depends on row order needs.
    is_total: bool,
    descending: bool,
    nulls_first: bool,
}

impl Keys {
    fn sql(&self, turned: bool) -> String {
        let direction = if self.descending != turned { "DESC" } else { "ASC" };
        let nulls = if self.nulls_first != turned { "FIRST" } else { "LAST" };
        let order = format!("{direction} NULLS {nulls}");
        let ties = if self.has_two_keys() { format!(", id {order}") } else { String::new() };
        format!("{} ORDER BY {} {order}{ties}", self.partition, self.key)
    }

    fn has_two_keys(&self) -> bool {
        self.is_total && self.key != "t"
    }

    fn range_offsets(&self) -> &'static [&'static str] {
        match self.key {
            _ if self.has_two_keys() => &[],
            "t" => &["0", "150", "900"],
            "k" | "k + 1" => &["0", "1", "5"],
            "x" | "m" => &["0.25", "7.5", "40"],
            "d" => &["INTERVAL '1' DAY", "INTERVAL '9' DAY"],
            "ts" => &["INTERVAL '90' MINUTE", "INTERVAL '20' HOUR"],
            _ => &[],
        }
    }
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.0).unwrap()
    }

    fn sometimes(&mut self, text: &'static str) -> &'static str {
        self.pick(&["", "", text])
    }

    fn keys(&mut self) -> Keys {
        let key = self.pick(&["t", "t", "k", "k", "k + 1", "x", "m", "d", "ts", "s"]);
        Keys {
            partition: self.pick(&[
                "",
                "PARTITION BY g",
                "PARTITION BY v",
                "PARTITION BY e",
                "PARTITION BY b, g",
                "PARTITION BY id % 3",
            ]),
            key,
            is_total: key == "t" || self.0.random_bool(0.4),
            descending: self.0.random(),
            nulls_first: self.0.random(),
        }
    }

    /// A frame, and whether it only ever grows.
    fn frame(&mut self, keys: &Keys) -> (String, bool) {
        let unit = self.pick(&["GROUPS", "RANGE", if keys.is_total { "ROWS" } else { "RANGE" }]);
        let offsets = if unit == "RANGE" { keys.range_offsets() } else { &["0", "1", "2", "17"] };
        let shapes: &[(usize, usize)] = match offsets {
            [] => &[(0, 2), (0, 4), (2, 2), (2, 4)],
            _ => &[(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4)],
        };
        let &(start, end) = shapes.choose(&mut self.0).unwrap();
        let [from, to] = [start, end].map(|place| match place {
            0 => "UNBOUNDED PRECEDING".to_owned(),
            1 => format!("{} PRECEDING", self.pick(offsets)),
            2 => "CURRENT ROW".to_owned(),
            3 => format!("{} FOLLOWING", self.pick(offsets)),
            _ => "UNBOUNDED FOLLOWING".to_owned(),
        });
        (format!("{unit} BETWEEN {from} AND {to}"), start == 0)
    }

    fn call(&mut self, is_total: bool, grows: bool, may_turn: bool) -> String {
        let any = self.pick(ANY);
        let number = self.pick(NUMBERS);
        let nulls = self.sometimes(" IGNORE NULLS");
        let aggregate = match self.0.random_range(0..if is_total { 16 } else { 10 }) {
            0 => return format!("{}()", self.pick(&["rank", "dense_rank"])),
            1 => return format!("{}()", self.pick(&["percent_rank", "cume_dist"])),
            2 => format!("count({})", self.pick(&["*", "x", "e", "DISTINCT i", "DISTINCT s"])),
            3 => format!("{}({number})", self.pick(&["sum", "avg"])),
            4 => format!("{}({any})", self.pick(&["min", "max"])),
            5 => format!("{}(x)", self.pick(&["var_samp", "var_pop", "stddev", "stddev_pop"])),
            6 => format!("{}(x, t)", self.pick(&["covar_samp", "covar_pop"])),
            7 => self.pick(&["median(x)", "median(y)", "percentile_cont(x, 0.25)"]).to_owned(),
            // DataFusion can't slide these, or drifts away from their null when it does.
            8 if grows && !may_turn => {
                let logic = ["bool_and(b)", "bool_or(b)", "bit_and(i)", "bit_or(u)", "bit_xor(i)"];
                let logic = self.pick(&logic);
                let line =
                    ["slope", "intercept", "r2", "count", "avgx", "avgy", "sxx", "syy", "sxy"];
                let line = format!("regr_{}(x, i)", self.pick(&line));
                let others = self.pick(&[logic, logic, "corr(x, i)", "avg(DISTINCT i)"]);
                if self.0.random() { line } else { others.to_owned() }
            }
            8 | 9 => format!("sum({}i)", self.sometimes("DISTINCT ")),
            10 => return self.pick(&["row_number()", "ntile(1)", "ntile(7)"]).to_owned(),
            11 | 12 => {
                let tails = ["", ", 2", ", -3", ", 500", ", 1, NULL"];
                let function = self.pick(&["lag", "lead"]);
                let tail = self.pick(&tails);
                let with_default = self.pick(&["i, 2, -1", "s, 1, 'none'", "x, -1, 7"]);
                let plain = format!("{any}{tail}");
                let args = if self.0.random_bool(0.3) { with_default } else { &plain };
                return format!("{function}({args}){nulls}");
            }
            13 => return format!("{}({any}){nulls}", self.pick(&["first_value", "last_value"])),
            15 if !may_turn => format!("array_agg({})", self.pick(&["i", "s", "m"])),
            _ => return format!("nth_value({any}, {}){nulls}", self.pick(&["1", "3", "-2", "0"])),
        };
        let filter = self.pick(&["", "", " FILTER (WHERE b)", " FILTER (WHERE i % 3 <> 0)"]);
        aggregate + filter
    }

    /// Windows in opposite directions make DataFusion reverse some of them.
    fn query(&mut self) -> String {
        let keys = self.keys();
        let may_turn = self.0.random_bool(0.4);
        // An expression shared as a key trips a debug assertion in DataFusion's planner.
        let has_expression = keys.sql(false).contains(['+', '%']);
        let count = if has_expression { 1 } else { self.0.random_range(1..4) };
        let windows: Vec<String> = (0..count)
            .map(|n| {
                let (frame, grows) = self.frame(&keys);
                let call = self.call(keys.is_total, grows, may_turn);
                format!("{call} OVER ({} {frame}) AS w{n}", keys.sql(may_turn && n % 2 == 1))
            })
            .collect();
        format!("SELECT id, {} FROM data ORDER BY id", windows.join(", "))
    }
}

#[tokio::test]
async fn random_queries_agree() {
    let mut faults = Vec::new();
    let mut reversed = 0;
    for (seed, (partitions, batch_rows)) in (0..).zip([(1, 8192), (1, 7), (3, 16), (2, 1)]) {
        // DataFusion 55 ends a null key's `RANGE ... AND n PRECEDING` frame at the edge of a batch,
        // so the answers come from a session that has only one.
        let stock = Sessions::new(1, 8192, seed).stock;
        let sessions = Sessions { stock, ..Sessions::new(partitions, batch_rows, seed) };
        let mut generator = Generator(StdRng::seed_from_u64(seed));
        for round in 0..200 {
            let sql = generator.query();
            // Only windows that DataFusion sorts for are reversed.
            let setting = format!("SET windrow.sort = {}", round % 4 < 2);
            Run::sql(&sessions.ours, &setting).await.unwrap();
            let ours = match round % 2 {
                0 => Run::sql(&sessions.ours, &sql).await,
                _ => Run::optimized_again(sessions.ours.sql(&sql).await.unwrap()).await,
            };
            let fault = match (ours, Run::sql(&sessions.stock, &sql).await) {
                (Ok(ours), Ok(stock)) => {
                    reversed +=
                        usize::from(ours.assert_on_windrow().text().contains("reversed=true"));
                    // Each call's text ends with the alias of its column, and the first is `id`.
                    let texts = ["id"].into_iter().chain(sql.split(" AS w"));
                    (0..ours.plan.schema().fields().len()).zip(texts).find_map(|(column, text)| {
                        let of = |run: &Run| {
                            Vec::from_iter(
                                run.batches.iter().map(|it| it.project(&[column]).unwrap()),
                            )
                        };
                        difference(&of(&ours), &of(&stock), tolerance(text))
                    })
                }
                (ours, stock) => Some(format!("ours: {:?}, stock: {:?}", ours.err(), stock.err())),
            };
            faults.extend(fault.map(|fault| format!("seed {seed}: {sql}\n    {fault}")));
        }
    }
    assert!(faults.is_empty(), "{} queries differ:\n{}", faults.len(), faults.join("\n"));
    assert!(reversed > 25, "only {reversed} queries had a reversed window");
}

//! The benchmarks' table. A column is made when a benchmark first names it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

pub struct Table {
    rows: usize,
    shuffle: Option<OnceCell<UInt32Array>>,
    columns: RefCell<BTreeMap<String, Option<ArrayRef>>>,
}

impl Table {
    pub fn sorted(rows: usize) -> Self {
        Self { rows, shuffle: None, columns: RefCell::default() }
    }

    pub fn shuffled(rows: usize) -> Self {
        Self { shuffle: Some(OnceCell::new()), ..Self::sorted(rows) }
    }

    /// The columns whose names are among the words of a text.
    pub fn with_columns_of(&self, text: &str) -> RecordBatch {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let named: BTreeMap<_, _> =
            words.filter_map(|word| Some((word, self.column(word)?))).collect();
        RecordBatch::try_from_iter(named).unwrap()
    }

    pub fn column(&self, name: &str) -> Option<ArrayRef> {
        let make = || {
            let column = generate(name, self.rows)?;
            let Some(shuffle) = &self.shuffle else { return Some(column) };
            let order = shuffle.get_or_init(|| {
                let mut order: Vec<u32> = (0..self.rows as u32).collect();
                order.shuffle(&mut StdRng::seed_from_u64(0));
                order.into()
            });
            arrow_select::take::take(&column, order, None).ok()
        };
        self.columns.borrow_mut().entry(name.to_owned()).or_insert_with(make).clone()
    }
}

fn generate(name: &str, rows: usize) -> Option<ArrayRef> {
    let mut rng = StdRng::seed_from_u64(name.bytes().map(u64::from).sum());
    let mut ints = |value: &mut dyn FnMut(&mut StdRng, usize) -> i64| -> Vec<i64> {
        (0..rows).map(|row| value(&mut rng, row)).collect()
    };
    let mut total = 0;
    let mut running = |step: i64| {
        total += step;
        total
    };
    let text = |key: &i64| format!("customer-{key:09}");
    let int64 = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    Some(match name {
        // Order keys: unique, and with about four peers a value.
        "t" => int64(ints(&mut |rng, _| running(rng.random_range(1..20)))),
        "k" => int64(ints(&mut |rng, _| running(rng.random_bool(0.25).into()))),
        "instant" | "zoned" => {
            let seconds = TimestampMicrosecondArray::from(ints(&mut |rng, _| {
                running(rng.random_range(1..20_000_000))
            }));
            Arc::new(seconds.with_timezone_opt((name == "zoned").then_some("Europe/Berlin")))
        }
        // Partition keys: about 5,000 rows each, about 10, and one half beside many small ones.
        "mid" => int64(ints(&mut |rng, _| running(rng.random_bool(0.0002).into()))),
        "tiny" => int64(ints(&mut |rng, _| running(rng.random_bool(0.1).into()))),
        "skewed" => {
            int64(ints(&mut |rng, row| running((row > rows / 2 && rng.random_bool(0.02)).into())))
        }
        "tiny_text" => {
            let keys = ints(&mut |rng, _| running(rng.random_bool(0.1).into()));
            Arc::new(StringArray::from_iter_values(keys.iter().map(text)))
        }
        "mid_dictionary" => {
            let keys: Vec<_> = ints(&mut |rng, _| running(rng.random_bool(0.0002).into()))
                .iter()
                .map(text)
                .collect();
            Arc::new(keys.iter().map(String::as_str).collect::<DictionaryArray<Int32Type>>())
        }
        "i" => int64(ints(&mut |rng, _| rng.random_range(-1_000_000..1_000_000))),
        "c" => int64(ints(&mut |rng, _| rng.random_range(0..200))),
        "rising" => int64(ints(&mut |_, row| row as i64)),
        "falling" => int64(ints(&mut |_, row| -(row as i64))),
        "constant" => int64(vec![7; rows]),
        "int32" => Arc::new(Int32Array::from_iter_values((0..rows).map(|_| rng.random()))),
        "float32" => Arc::new(Float32Array::from_iter_values((0..rows).map(|_| rng.random()))),
        "money" => {
            let cents = Decimal128Array::from_iter_values(
                (0..rows).map(|_| rng.random_range(0..10_000_000)),
            );
            Arc::new(cents.with_precision_and_scale(15, 2).ok()?)
        }
        "x" => Arc::new(Float64Array::from_iter_values(
            (0..rows).map(|_| rng.random_range(50.0..150.0)),
        )),
        _ => match name.rsplit_once('_')? {
            ("x_null", percent) => {
                let share = percent.parse::<f64>().ok()? / 100.0;
                Arc::new(Float64Array::from_iter(
                    (0..rows).map(|_| (!rng.random_bool(share)).then(|| rng.random())),
                ))
            }
            ("below", limit) => {
                let limit = limit.parse().ok()?;
                int64(ints(&mut |rng, _| rng.random_range(0..limit)))
            }
            _ => return None,
        },
    })
}

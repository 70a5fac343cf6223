//! Reading windows, plans and errors back.

use std::error::Error as _;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use arrow_schema::{ArrowError, DataType, Field, Schema};
use windrow::{
    Arg, Bound, Call, Column, Dialect, Error, ErrorKind, Exclude, Frame, FrameUnit, Function,
    Options, Over, Plan, SortKey,
};

#[test]
fn a_call_gives_its_parts() {
    let plain = Call::new(Function::Lag).arg("x").arg(2);
    assert_eq!(plain.get_function(), Some(Function::Lag));
    assert_eq!(plain.get_args().iter().map(Arg::to_string).collect::<Vec<_>>(), ["x", "2"]);
    assert_eq!((plain.get_filter(), plain.get_returning()), (None, None));

    let flags = |call: Call| [call.get_distinct(), call.get_ignore_nulls(), call.get_from_last()];
    assert_eq!(flags(plain.clone().distinct()), [true, false, false]);
    assert_eq!(flags(plain.clone().ignore_nulls()), [false, true, false]);
    assert_eq!(flags(plain.clone().from_last()), [false, false, true]);

    let full = plain.filter("keep").returning(DataType::Int8);
    assert_eq!(full.get_filter(), Some(&Column::from("keep")));
    assert_eq!(full.get_returning(), Some(&DataType::Int8));
}

#[test]
fn a_window_gives_its_keys_and_frame() {
    let frame = Frame::groups(Bound::preceding("n"), Bound::CurrentRow).exclude(Exclude::Ties);
    let over = Over::new().partition_by("p").partition_by(Column::at(3)).frame(frame);
    let over = over.order_by("t").order_by(SortKey::desc("u").nulls_last());
    let window = Call::new(Function::Count).over(over);
    assert_eq!(window.get_alias(), None);
    assert_eq!(window.clone().alias("n").get_alias(), Some("n"));
    assert_eq!(window.get_call().to_string(), "count(*)");

    let over = window.get_over();
    let keys = over.get_partition_by().iter().map(|key| (key.get_name(), key.get_index()));
    assert_eq!(keys.collect::<Vec<_>>(), [(Some("p"), None), (None, Some(3))]);
    let keys = over.get_order_by().iter();
    let keys =
        keys.map(|key| (key.get_column().get_name(), key.get_descending(), key.get_nulls_first()));
    assert_eq!(
        keys.collect::<Vec<_>>(),
        [(Some("t"), false, None), (Some("u"), true, Some(false))]
    );

    let frame = over.get_frame().unwrap();
    assert_eq!((frame.get_unit(), frame.get_exclude()), (FrameUnit::Groups, Exclude::Ties));
    assert_eq!(frame.get_start().to_string(), "n PRECEDING");
    assert_eq!(frame.get_end().to_string(), "CURRENT ROW");
    assert!(Over::new().get_frame().is_none());
}

#[test]
fn a_plan_says_what_it_reads() {
    let numbers = ["unused", "x", "p", "t", "width", "ignored"];
    let mut fields = numbers.map(|name| Field::new(name, DataType::Int64, true)).to_vec();
    fields.push(Field::new("keep", DataType::Boolean, true));
    let schema = Arc::new(Schema::new(fields));
    let back = |offset| Frame::rows(Bound::preceding(offset), Bound::CurrentRow);
    let by_time = Over::new().partition_by("p").order_by("t").frame(back("width"));
    let by_value = Over::new().order_by(SortKey::desc("x")).frame(back("ignored"));
    let windows = [
        Call::new(Function::Variance).arg("x").filter("keep").over(by_time),
        Call::new(Function::Rank).over(by_value),
    ];
    let options = Options::new(Dialect::Spark);
    let plan = Plan::new(schema.clone(), &windows, &options).unwrap();

    assert_eq!(format!("{:?}", plan.windows()), format!("{windows:?}"));
    assert_eq!((plan.options(), plan.input_schema()), (&options, &schema));
    assert_eq!(plan.columns_read(), [1, 2, 3, 4, 6]);
    assert_eq!(plan.partition_keys(0), Some(vec![2]));
    assert_eq!(plan.partition_keys(1), Some(vec![]));
    assert_eq!(plan.order_keys(0), Some(vec![SortKey::asc(Column::at(3)).nulls_first()]));
    assert_eq!(plan.order_keys(1), Some(vec![SortKey::desc(Column::at(1)).nulls_last()]));
    assert_eq!((plan.partition_keys(2), plan.order_keys(2)), (None, None));
}

#[test]
fn an_error_keeps_its_source() {
    fn clone_with_auto_traits<T>(value: &T) -> T
    where
        T: Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe,
    {
        value.clone()
    }
    let full = || io::Error::new(io::ErrorKind::StorageFull, "no room");
    for (arrow, kind) in [
        (ArrowError::from(full()), ErrorKind::Io),
        (ArrowError::ExternalError(Box::new(full())), ErrorKind::InvalidData),
    ] {
        let text = arrow.to_string();
        let error = clone_with_auto_traits(&Error::from(arrow));
        assert_eq!((error.kind(), error.to_string()), (kind, text));
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::StorageFull);
    }
    assert!(Error::from(ArrowError::DivideByZero).source().is_none());
}

#[test]
fn a_printed_window_reads_back_whatever_its_columns_are_called() {
    let odd = ["a b", "x) OVER (", "say \"hi\"", "1", "", "order", "null", "Distinct", "interval"];
    let keywords = ["true", "current", "unbounded", "all", "rows", "partition", "date", "array"];
    for name in odd.into_iter().chain(keywords).chain(["größe", "plain"]) {
        let fields =
            [Field::new(name, DataType::Int64, true), Field::new("s", DataType::Utf8, true)];
        let schema = Schema::new(fields.to_vec());
        let frame = Frame::rows(Bound::preceding(name), Bound::following(name));
        let over = Over::new().partition_by(name).order_by(name).frame(frame);
        let default = Arg::Literal(Arc::new(arrow_array::StringArray::from(vec!["it's"])));
        for call in [
            Call::new(Function::Sum).arg(name),
            Call::new(Function::Lag).arg("s").arg(name).arg(default),
        ] {
            let window = call.over(over.clone());
            let parsed = windrow::sql::parse_window(&window.to_string(), &schema).unwrap();
            let parts = |it: &windrow::Window| format!("{:?} {:?}", it.get_call(), it.get_over());
            assert_eq!(parts(&parsed), parts(&window));
        }
    }
    assert_eq!(SortKey::desc("a b").to_string(), "\"a b\" DESC");
}

#[test]
fn a_message_has_no_control_character() {
    let schema = Arc::new(Schema::new(vec![Field::new("\u{1b}[2J\n", DataType::Utf8, true)]));
    let sum = Call::new(Function::Sum).arg(Column::at(0)).over(Over::new()).alias("\u{7}");
    let error = Plan::new(schema, &[sum], &Options::default()).unwrap_err();
    assert!(error.to_string().starts_with(r"window `\u{7}`, column `\u{1b}[2J\n`"), "{error}");
    assert_eq!(error.column(), Some("\u{1b}[2J\n"));
}

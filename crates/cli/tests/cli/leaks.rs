//! Output and messages give away nothing that they shouldn't.

use std::fs;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, RunArray, StringArray, StringViewArray, StructArray,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};

use crate::folder::Folder;
use crate::formats::batch;

const SHOWN: &str = "a text that is too long for a view to hold, and that anyone may read";
const HIDDEN: &str = "the text of a dropped row: SECRET";

#[test]
fn dropped_rows_leave_no_text() {
    let texts = [SHOWN, SHOWN, SHOWN, HIDDEN];
    let plain: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
    let keys = DictionaryArray::<Int8Type>::new(
        vec![1, 1, 1, 0].into(),
        Arc::new(StringArray::from(vec![HIDDEN, SHOWN])),
    );
    let dictionary: ArrayRef = Arc::new(keys.clone());
    let views = cast(&dictionary, &DataType::Utf8View).unwrap();
    let mut lists = ListBuilder::new(StringBuilder::new());
    texts.iter().for_each(|text| lists.append_value([Some(text)]));
    let lists: ArrayRef = Arc::new(lists.finish());
    let item = |data_type: &DataType| Arc::new(Field::new_list_field(data_type.clone(), true));
    let columns = [
        plain,
        Arc::new(keys.with_values(cast(keys.values(), &DataType::Utf8View).unwrap())),
        Arc::new(RunArray::<Int32Type>::from_iter(texts)),
        Arc::new(
            StructArray::try_from(vec![("d", dictionary.clone()), ("v", views.clone())]).unwrap(),
        ),
        cast(&lists, &DataType::List(item(dictionary.data_type()))).unwrap(),
        cast(&lists, &DataType::ListView(item(&DataType::Utf8))).unwrap(),
        dictionary,
        views,
        lists,
    ];
    for column in columns {
        let folder = Folder::new();
        let is_shown = Arc::new(BooleanArray::from(vec![true, true, true, false]));
        let rows = batch(vec![("c", column.clone()), ("is_shown", is_shown)]);
        folder.write_batches("in.arrow", &[rows.slice(0, 1), rows.slice(1, 3)]);
        for sql in [
            "SELECT c FROM 'in.arrow' LIMIT 3",
            "SELECT c FROM 'in.arrow' QUALIFY row_number() OVER () <= 3",
            "SELECT c FROM 'in.arrow' WHERE is_shown",
            "SELECT CASE WHEN is_shown THEN c END FROM 'in.arrow'",
        ] {
            let wanted = folder.query(sql, &[]).stdout;
            folder.query(sql, &["-o", "out.arrow"]).gives("");
            folder.query("SELECT * FROM 'out.arrow'", &[]).gives(&wanted);
            let stored = fs::read(folder.path("out.arrow")).unwrap();
            let data_type = column.data_type();
            assert!(!String::from_utf8_lossy(&stored).contains("SECRET"), "{data_type} {sql}");
        }
    }
    // The first row of a partition has no `lag`, whatever comes before it.
    let views = StringViewArray::from(vec!["SECRET", "a", "b"]);
    let columns: Vec<(&str, ArrayRef)> =
        vec![("v", Arc::new(views)), ("g", Arc::new(StringArray::from(vec!["x", "x", "y"])))];
    let folder = Folder::new();
    folder.write_batches("in.arrow", &[batch(columns)]);
    let sql = "SELECT lag(v, 2) OVER (PARTITION BY g) FROM 'in.arrow' LIMIT 3";
    folder.query(sql, &["-o", "out.arrow"]).gives("");
    assert!(
        !String::from_utf8_lossy(&fs::read(folder.path("out.arrow")).unwrap()).contains("SECRET")
    );
}

#[test]
fn a_hidden_number_does_not_stay_under_its_null() {
    let secret = i64::from_le_bytes(*b"SECRET!!");
    let folder = Folder::with("in.csv", format!("v\n{secret}\n1\n"));
    let sql = format!("SELECT nullif(v, {secret}) AS v FROM 'in.csv'");
    folder.query(&sql, &["-o", "out.arrow"]).gives("");
    let stored = fs::read(folder.path("out.arrow")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("SECRET"));
}

#[test]
fn a_message_has_no_control_character_of_a_value_or_a_name() {
    let folder =
        Folder::with("t/in\u{1b}[H.csv", "v,w\u{1b}[2J\n1,\"a\rb\"\n2\u{1b}[1m,\"A\rb\"\n");
    for sql in [
        "SELECT sum(v) OVER () FROM 't'",
        "SELECT nope FROM 't'",
        "SELECT count(*) OVER (PARTITION BY \"w\u{1b}[2J\") AS n FROM 't'",
    ] {
        let messages = folder.query(sql, &[]).stderr;
        assert!(messages.contains(r"\u{1b}"), "{messages}");
        assert!(!messages.contains(|letter: char| letter.is_control() && letter != '\n'));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_replaced_file_keeps_its_group_and_its_access_list() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    const ACL: &str = "system.posix_acl_access";
    let folder = Folder::with("in.csv", "v\n1\n");
    folder.write("out.csv", "");
    let path = folder.path("out.csv");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    // The owner may write, user 4321 may read, and neither the group nor others may.
    let entries: [(u16, u16, u32); 5] =
        [(1, 6, !0), (2, 4, 4321), (4, 0, !0), (16, 4, !0), (32, 0, !0)];
    let entry = |&(tag, rights, id): &(u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    let list = Vec::from_iter(2u32.to_le_bytes().into_iter().chain(entries.iter().flat_map(entry)));
    // The first needs root, and the second a file system with ACLs. The mode is checked anyway.
    let _ = (chown(&path, None, Some(4321)), xattr::set(&path, ACL, &list));
    let rights = || {
        let metadata = fs::metadata(&path).unwrap();
        (metadata.mode(), metadata.gid(), xattr::get(&path, ACL).ok().flatten())
    };
    let before = rights();
    folder.query("SELECT * FROM 'in.csv'", &["-o", "out.csv"]).gives("");
    assert_eq!((folder.text("out.csv").as_str(), rights()), ("v\n1\n", before));
}

//! The prompt, on a terminal of its own.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::ptr::null_mut;

use crate::folder::{BINARY, Folder};

/// All that the terminal shows once these lines are typed.
fn shown(folder: &Folder, args: &[&str], typed: &str) -> String {
    let mut ends = [0; 2];
    let [ours, theirs] = &mut ends;
    // SAFETY: the pointers are valid or may be null, and nothing else owns the new descriptors.
    let [mut terminal, device] = unsafe {
        assert_eq!(libc::openpty(ours, theirs, null_mut(), null_mut(), null_mut()), 0);
        ends.map(|end| File::from_raw_fd(end))
    };
    let copy = |file: &File| file.try_clone().unwrap();
    let mut command = folder.command(BINARY);
    // A dumb terminal is read by lines, and from standard input.
    command.args(args).env("TERM", "dumb").env("HOME", folder.path(""));
    let mut child =
        command.stdin(copy(&device)).stdout(copy(&device)).stderr(copy(&device)).spawn().unwrap();
    terminal.write_all(typed.as_bytes()).unwrap();
    let mut reader = copy(&terminal);
    let reading = std::thread::spawn(move || {
        let mut text = Vec::new();
        let mut byte = [0];
        while reader.read_exact(&mut byte).is_ok() && byte != [0] {
            text.extend(byte);
        }
        String::from_utf8(text).unwrap()
    });
    assert!(child.wait().unwrap().success());
    // Another test's child may hold the device open, so a zero byte marks the end.
    (&device).write_all(&[0]).unwrap();
    reading.join().unwrap()
}

#[test]
fn the_prompt_shows_the_first_rows_of_a_long_result() {
    let folder = Folder::with("in.csv", format!("x\n{}", "seven\n".repeat(100)));
    let all = "SELECT * FROM 'in.csv'";
    let preview = shown(&folder, &["-S"], &format!("{all};\nquit\n"));
    assert_eq!(preview.matches("seven").count(), 40);
    assert!(preview.contains("first 40 of 100 rows"), "{preview}");
    assert_eq!(
        shown(&folder, &["-S"], &format!("{all} LIMIT 70;\nquit\n")).matches("seven").count(),
        70
    );
    assert_eq!(shown(&folder, &["-S", "-e", all], "").matches("seven").count(), 100);
}

#[test]
fn the_preview_counts_the_rows_that_where_keeps() {
    let folder = Folder::with("in.csv", format!("x\n{}", "seven\neight\n".repeat(50)));
    let preview = shown(&folder, &["-S"], "SELECT * FROM 'in.csv' WHERE x > 'f';\nquit\n");
    assert_eq!(preview.matches("seven").count(), 40);
    assert!(preview.contains("first 40 of 50 rows"), "{preview}");
}

#[test]
fn no_control_character_of_a_value_or_a_name_reaches_the_terminal() {
    let folder = Folder::with("in.csv", "a\u{1b}[2J,b\n\"\u{1b}]0;title\u{7}\u{9b}\",1\n");
    let table = shown(&folder, &["-S", "-e", "SELECT * FROM 'in.csv'; describe in.csv"], "");
    assert!(table.contains(r"| \u{1b}]0;title\u{7}\u{9b} |"), "{table}");
    assert!(!table.contains(|letter: char| letter.is_control() && !"\r\n".contains(letter)));
}

//! Damaged input, and output that can't be written.

use std::fs;
use std::io::Read;

use crate::folder::{BINARY, Folder, Run, SALES};

const COPY: &str = "SELECT * FROM 'in.csv'";

/// Its output is larger than a pipe's buffer.
fn folder_with_long_file() -> Folder {
    Folder::with("in.csv", String::from_iter((0..60_000).map(|x| format!("x{x}\n"))))
}

#[test]
fn damaged_files_end_cleanly() {
    let folder = Folder::with("in.csv", SALES);
    for name in ["bad.arrow", "bad.parquet"] {
        folder.query(COPY, &["-o", name]).gives("");
        let whole = fs::read(folder.path(name)).unwrap();
        let read = |bytes: &[u8]| {
            folder.write(name, bytes);
            folder.query(&format!("SELECT *, max(shop) OVER () FROM '{name}'"), &[])
        };
        for length in [0, 5, whole.len() / 2, whole.len() - 1] {
            read(&whole[..length]).fails_with(&["can't read", name]);
        }
        let mut refused = 0;
        for at in (0..whole.len()).step_by(13) {
            let mut damaged = whole.clone();
            damaged[at] ^= 0xff;
            let run = read(&damaged);
            if run.status != Some(0) {
                run.fails_with(&[]);
                refused += 1;
            }
        }
        assert!(refused > 20, "only {refused} damaged copies of {name} were refused");
    }
}

#[test]
fn a_failed_run_leaves_files_as_they_were() {
    let file = format!("x\n{}\n1\n", i64::MAX);
    let folder = Folder::with("in.csv", &file);
    for output in ["in.csv", "new.arrow"] {
        for (sql, cause) in [
            ("SELECT sum(x) OVER () AS s FROM 'in.csv'", "window `s`"),
            ("SELECT count(x) OVER () FROM 'in.csv'; SELECT x FROM 'in.csv'", "one result"),
        ] {
            folder.query(sql, &["-o", output]).fails_with(&[cause]);
            assert_eq!(
                (folder.names(), folder.text("in.csv")),
                (vec!["in.csv".into()], file.clone())
            );
        }
    }
    folder.query(COPY, &["-o", "no/such.csv"]).fails_with(&["can't write 'no/such.csv'"]);
}

#[test]
fn the_output_may_replace_the_input() {
    let folder = Folder::with("in.csv", "x\n1\n2\n");
    let sql = "SELECT x, sum(x) OVER (ORDER BY x) AS s FROM 'in.csv'";
    folder.query(sql, &["--sorted", "-o", "in.csv"]).gives("");
    assert_eq!(folder.text("in.csv"), "x,s\n1,1\n2,3\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = folder_with_long_file();
    let mut child = folder.command(BINARY).args(["-e", COPY]).spawn().unwrap();
    let mut start = [0; 6];
    child.stdout.take().unwrap().read_exact(&mut start).unwrap();
    assert_eq!(&start, b"x0\nx1\n");
    Run::from(child.wait_with_output().unwrap()).gives("");
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use super::*;

    fn run_after(folder: &Folder, set_up: &str, args: &[&str]) -> Run {
        let script = format!("{set_up}; exec \"$0\" --silent \"$@\"");
        folder.command("sh").args(["-c", &script, BINARY]).args(args).output().unwrap().into()
    }

    #[test]
    fn a_full_disk_leaves_the_old_file() {
        // Past the limit on file size, writes fail as they do on a full disk.
        let limit = "ulimit -f 8";
        for output in ["out.csv", "out.arrow", "out.parquet"] {
            let folder = folder_with_long_file();
            folder.write(output, "old");
            run_after(&folder, limit, &["-e", COPY, "-o", output])
                .fails_with(&["can't write", output]);
            assert_eq!((folder.names().len(), folder.text(output).as_str()), (2, "old"));
        }
        let redirected = format!("{limit}; exec >out");
        run_after(&folder_with_long_file(), &redirected, &["-e", COPY])
            .fails_with(&["standard output"]);
    }

    #[test]
    fn a_link_to_no_file_leads_to_the_output() {
        let folder = Folder::with("in.csv", "x\n1\n");
        fs::create_dir(folder.path("sub")).unwrap();
        symlink("sub/next.csv", folder.path("link.csv")).unwrap();
        symlink("new.csv", folder.path("sub/next.csv")).unwrap();
        folder.query(COPY, &["-o", "link.csv"]).gives("");
        assert_eq!(folder.text("sub/new.csv"), "x\n1\n");
        assert!(folder.path("link.csv").is_symlink());

        symlink("circle.csv", folder.path("circle.csv")).unwrap();
        folder.query(COPY, &["-o", "circle.csv"]).fails_with(&["circle"]);
    }

    #[test]
    fn output_that_is_appended_to_the_input_is_not_read() {
        let folder = folder_with_long_file();
        let rows = folder.text("in.csv").lines().count();
        run_after(&folder, "ulimit -f 8000; exec >>in.csv", &["-e", COPY, "--sorted"]).gives("");
        assert_eq!(folder.text("in.csv").lines().count(), 2 * rows);
    }

    /// Under `nohup`, a child would inherit that they are ignored.
    fn heed_hangups() -> std::io::Result<()> {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
        Ok(())
    }

    #[test]
    fn signals_leave_no_temporary_file() {
        // The run waits with its output unfinished, since nothing writes the script that it sources.
        let sql = format!("{COPY}; source wait");
        for (set_up, signals, status) in [
            ("true", "TERM", (None, Some(15))),
            ("true", "HUP", (None, Some(1))),
            ("trap '' HUP", "HUP TERM", (None, Some(15))),
        ] {
            let folder = Folder::with("in.csv", "x\n1\n");
            let script = format!("mkfifo wait; {set_up}; exec \"$0\" \"$@\"");
            let mut command = folder.command("sh");
            command.args(["-c", &script, BINARY, "-e", &sql, "-o", "out.csv"]);
            // SAFETY: `signal` may be called between a fork and an exec.
            unsafe { command.pre_exec(heed_hangups) };
            let mut child = command.spawn().unwrap();
            // The first statement's closing line says that its output has been written.
            child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            assert_eq!(folder.names().len(), 3);
            let kill = format!("for name in {signals}; do kill -s $name {}; done", child.id());
            assert!(folder.command("sh").args(["-c", &kill]).status().unwrap().success());
            let ended = child.wait().unwrap();
            assert_eq!((ended.code(), ended.signal()), status);
            assert_eq!(folder.names(), ["in.csv", "wait"]);
        }
    }

    #[test]
    fn files_get_or_keep_their_usual_permissions() {
        let folder = Folder::with("in.csv", "x\n1\n");
        let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
        run_after(&folder, "umask 027", &["-e", COPY, "-o", "new.csv"]).gives("");
        assert_eq!(mode("new.csv"), 0o640);

        folder.write("old.csv", "old");
        symlink("old.csv", folder.path("link.csv")).unwrap();
        run_after(&folder, "chmod 604 old.csv", &["-e", COPY, "-o", "link.csv"]).gives("");
        assert_eq!((mode("old.csv"), folder.text("old.csv").as_str()), (0o604, "x\n1\n"));
        assert!(folder.path("link.csv").is_symlink());
    }
}

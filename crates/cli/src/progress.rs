//! The progress bar.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A statement that ends sooner than this never shows a bar.
const DELAY: Duration = Duration::from_millis(500);

/// Shows `bar` on a terminal from [`DELAY`] on, and clears it when dropped.
pub struct Progress {
    pub bar: ProgressBar,
    timer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        let style = ProgressStyle::with_template("{msg:10} {wide_bar} {percent:>3}% {elapsed}");
        let bar = ProgressBar::hidden().with_style(style.expect("the template is well formed"));
        let timer = (is_wanted && io::stderr().is_terminal()).then(|| {
            let (cancel, cancelled) = mpsc::channel();
            let bar = bar.clone();
            let show = move || {
                if cancelled.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(200));
                }
            };
            (cancel, thread::spawn(show))
        });
        Self { bar, timer }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((cancel, timer)) = self.timer.take() {
            drop(cancel);
            let _ = timer.join();
        }
        self.bar.finish_and_clear();
    }
}

/// Starts the bar again, for a step of `length` units.
pub fn begin(bar: &ProgressBar, step: &'static str, length: u64) {
    bar.set_message(step);
    bar.set_position(0);
    bar.set_length(length);
}

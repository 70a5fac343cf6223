//! The signals that end the program, and what must happen first.

/// Has `clean_up` run when the program is told to end. Its result is held until the end.
#[cfg(unix)]
pub fn before_ending<T: 'static>(clean_up: fn() -> T) {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    use signal_hook::iterator::Signals;

    // With any handler for this, a write past the file size limit is an error like a full disk.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
    let caught =
        [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU].into_iter().filter(|&it| !is_ignored(it));
    // Without a handler a signal still ends the program, so failing to set one is no error.
    let (sender, is_ready) = std::sync::mpsc::channel::<()>();
    let _ = std::thread::Builder::new().spawn(move || {
        let signals = Signals::new(caught);
        drop(sender);
        let Some(signal) = signals.ok().and_then(|mut it| it.forever().next()) else { return };
        let _held = clean_up();
        if signal != SIGINT {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        std::process::exit(128 + signal);
    });
    let _ = is_ready.recv();
}

/// A signal that the parent has chosen to ignore, as `nohup` does, stays ignored.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
pub fn before_ending<T: 'static>(clean_up: fn() -> T) {
    // Without a handler Ctrl-C still ends the program, so failing to set one is no error.
    let _ = ctrlc::try_set_handler(move || {
        let _held = clean_up();
        std::process::exit(130);
    });
}

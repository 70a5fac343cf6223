//! `windrow_cancellation`.

use windrow::Cancellation;

#[unsafe(no_mangle)]
extern "C" fn windrow_cancellation_new() -> Box<Cancellation> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn windrow_cancel(cancellation: Option<&Cancellation>) {
    if let Some(cancellation) = cancellation {
        cancellation.cancel();
    }
}

#[unsafe(no_mangle)]
extern "C" fn windrow_cancellation_free(_: Option<Box<Cancellation>>) {}

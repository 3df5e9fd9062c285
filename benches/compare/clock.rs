//! This thread's CPU time, and virtual time for a library that reads the system's clock itself.

use std::cell::Cell;
use std::time::{Duration, Instant};

use cpu_time::{ProcessTime, ThreadTime};

thread_local! {
    static VIRTUAL_TIME: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// Takes the place of the C library's function in this program. It always calls that one, so reading
/// the clock costs what it usually does.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "it stands in for the C library")]
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(
    clock: libc::clockid_t,
    out: *mut libc::timespec,
) -> libc::c_int {
    type ClockGetTime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;
    static SYSTEM_CLOCK: std::sync::LazyLock<ClockGetTime> = std::sync::LazyLock::new(|| {
        // SAFETY: the name ends in a nul.
        let function = unsafe { libc::dlsym(libc::RTLD_NEXT, c"clock_gettime".as_ptr()) };
        assert!(!function.is_null(), "the C library has no clock_gettime");
        // SAFETY: POSIX gives the function this signature.
        unsafe { std::mem::transmute::<*mut libc::c_void, ClockGetTime>(function) }
    });
    // SAFETY: the caller keeps the same contract.
    let status = unsafe { SYSTEM_CLOCK(clock, out) };
    if let (0, Some(time)) = (status, VIRTUAL_TIME.get()) {
        // SAFETY: the system's function has just written there.
        let out = unsafe { &mut *out };
        (out.tv_sec, out.tv_nsec) = (time.as_secs() as _, time.subsec_nanos() as _);
    }
    status
}

/// Runs `work` with every clock of this thread standing at `time`.
pub fn at<R>(time: Duration, work: impl FnOnce() -> R) -> R {
    VIRTUAL_TIME.set(Some(time));
    let result = work();
    VIRTUAL_TIME.set(None);
    result
}

/// Whether the standard library's clock obeys [`at`], which it does only on Linux.
pub fn is_virtual() -> bool {
    let hour = Duration::from_secs(3600);
    at(2 * hour, Instant::now) - at(hour, Instant::now) == hour
}

/// How long this thread has run, which leaves out the time that others had the processor.
pub fn thread_cpu_time() -> Duration {
    ThreadTime::now().as_duration()
}

/// The same for all threads together.
pub fn process_cpu_time() -> Duration {
    ProcessTime::now().as_duration()
}

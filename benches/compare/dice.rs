//! Seeded numbers in place of the system's random ones, so that a relay can play the same matches twice.

use std::cell::RefCell;

use tickwire::sim::Rng;

thread_local! {
    static DICE: RefCell<Option<Rng>> = const { RefCell::new(None) };
}

/// Takes the place of the C library's function in this program.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "it stands in for the C library")]
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(out: *mut u8, len: usize, flags: libc::c_uint) -> isize {
    DICE.with_borrow_mut(|dice| match dice {
        Some(rng) if len > 0 => {
            // SAFETY: the caller gives `len` bytes to write.
            rng.fill(unsafe {
                out.write_bytes(0, len);
                std::slice::from_raw_parts_mut(out, len)
            });
            len as isize
        }
        // SAFETY: the caller keeps the same contract.
        _ => unsafe { libc::syscall(libc::SYS_getrandom, out, len, flags) as isize },
    })
}

/// Runs `work` with this thread's random bytes coming from `seed`, which works only on Linux.
pub fn seeded<R>(seed: u64, work: impl FnOnce() -> R) -> R {
    DICE.set(Some(Rng::new(seed)));
    let result = work();
    DICE.set(None);
    result
}

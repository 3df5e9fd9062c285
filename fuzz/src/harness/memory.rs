//! Counts what each thread holds. libFuzzer's own limit on allocations works only with a sanitizer.

#![allow(unsafe_code, reason = "an allocator can't be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

pub const MIB: usize = 1 << 20;

thread_local! {
    static HELD_BYTES: Cell<isize> = const { Cell::new(0) };
    static PEAK_BYTES: Cell<isize> = const { Cell::new(0) };
}

fn count(bytes: isize) {
    HELD_BYTES.set(HELD_BYTES.get().wrapping_add(bytes));
    PEAK_BYTES.set(PEAK_BYTES.get().max(HELD_BYTES.get()));
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged, and counting doesn't allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Runs `work`, and panics if it ever held more than `cap_bytes`. Untouched reservations count.
#[track_caller]
pub fn within<T>(cap_bytes: usize, work: impl FnOnce() -> T) -> T {
    let before = HELD_BYTES.get();
    let outer_peak = PEAK_BYTES.replace(before);
    let result = work();
    let peak = (PEAK_BYTES.get() - before) as usize;
    PEAK_BYTES.set(PEAK_BYTES.get().max(outer_peak));
    assert!(
        peak <= cap_bytes,
        "{peak} bytes were held, over the cap of {cap_bytes}"
    );
    result
}

//! How much of the heap a session holds.

use crate::allocations::retained_bytes;

/// Drops `value`, and returns how many bytes that freed. Buffers keep their largest size, so for a
/// session this is close to the most that it ever held.
pub fn footprint<T>(value: T) -> usize {
    (-retained_bytes(|| drop(value))).max(0) as usize
}

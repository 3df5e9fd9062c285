//! Gathers many small writes on the stack, so that xxh3 gets few large ones.

use std::fmt;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::scheme::Scheme;

/// The xxh3 of all bytes put in. `N`, the buffer's size, has no effect on the result.
pub(super) struct Stream<const N: usize> {
    len: usize,
    buffer: [u8; N],
    /// Made only once the buffer overflows: most map entries never need it.
    spilled: Option<Xxh3Default>,
    /// Kept here so that a hasher stays two words, which pass in registers.
    scheme: Scheme,
}

impl<const N: usize> Stream<N> {
    #[inline]
    pub(super) fn new(scheme: Scheme) -> Self {
        Self {
            len: 0,
            buffer: [0; N],
            spilled: None,
            scheme,
        }
    }

    pub(super) fn scheme(&self) -> Scheme {
        self.scheme
    }

    #[inline(always)]
    pub(super) fn put<const K: usize>(&mut self, bytes: [u8; K]) {
        let mut at = self.len;
        if at > N - K {
            self.spill();
            at = 0;
        }
        self.buffer[at..at + K].copy_from_slice(&bytes);
        self.len = at + K;
    }

    #[inline]
    pub(super) fn put_slice(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        match self.buffer.get_mut(self.len..end) {
            Some(room) => {
                room.copy_from_slice(bytes);
                self.len = end;
            }
            None => self.spill().update(bytes),
        }
    }

    #[cold]
    #[inline(never)]
    fn spill(&mut self) -> &mut Xxh3Default {
        let hasher = self.spilled.get_or_insert_with(Xxh3Default::new);
        hasher.update(&self.buffer[..self.len]);
        self.len = 0;
        hasher
    }

    /// The hash so far. The stream starts anew.
    #[inline]
    pub(super) fn take(&mut self) -> u64 {
        if self.spilled.is_none() {
            return xxh3_64(&self.buffer[..std::mem::take(&mut self.len)]);
        }
        let sum = self.spill().digest();
        self.spilled = None;
        sum
    }
}

/// Takes formatted text without a `String` in between, and counts its bytes.
pub(super) struct TextSink<'a, const N: usize> {
    pub(super) stream: &'a mut Stream<N>,
    pub(super) bytes: u64,
}

impl<const N: usize> fmt::Write for TextSink<'_, N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.stream.put_slice(text.as_bytes());
        self.bytes += text.len() as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buffer_does_not_show_in_the_hash() {
        let mut stream = Stream::<32>::new(Scheme::default());
        for rounds in 0..100u8 {
            let mut all = Vec::new();
            for round in 0..rounds {
                let slice = vec![round; usize::from(round)];
                stream.put([round, 1, 2]);
                stream.put_slice(&slice);
                all.extend([round, 1, 2].iter().chain(&slice));
            }
            assert_eq!(stream.take(), xxh3_64(&all));
        }
    }
}

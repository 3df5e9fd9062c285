//! A queue whose items keep their numbers.

use std::collections::VecDeque;

/// Items numbered from 0 in the order they came, of which only the newer are still held.
pub(super) struct Window<T> {
    first: u64,
    items: VecDeque<T>,
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self {
            first: 0,
            items: VecDeque::new(),
        }
    }
}

impl<T> Window<T> {
    pub(super) fn push(&mut self, item: T) -> u64 {
        self.items.push_back(item);
        self.first + self.items.len() as u64 - 1
    }

    pub(super) fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        self.items.get_mut(number.checked_sub(self.first)? as usize)
    }

    pub(super) fn pop_if(&mut self, is_done: impl FnOnce(&mut T) -> bool) -> Option<T> {
        let item = self.items.pop_front_if(is_done)?;
        self.first += 1;
        Some(item)
    }
}

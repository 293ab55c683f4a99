//! Choices drawn from a byte string, so that a seed and a fuzzer can steer the same generator.

pub struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn are_left(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.split_off_first().map_or(0, |byte| usize::from(*byte) % bound.max(1))
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Favours the end of the list, so that one step tends to build on the last.
    pub fn recent<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        let span = if self.one_in(4) { items.len() } else { items.len().min(3) };
        items.iter().rev().nth(self.below(span)).copied()
    }
}

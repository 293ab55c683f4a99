//! Rabin and Karp's rolling hash, over a window that slides along a row of bytes.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

const PRIME: u64 = (1 << 61) - 1;

/// It is secret, so two rows of n bytes have one fingerprint by a chance of at most n in [`PRIME`].
static BASE: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()) % PRIME);

#[derive(Default)]
pub(super) struct Fingerprints {
    start: usize,
    /// The hash of all that was read before each byte of the window, and before its end.
    sums: VecDeque<u64>,
    /// Of the base, as many.
    powers: Vec<u64>,
}

impl Fingerprints {
    /// Neither end may move back. Each byte is asked for once.
    pub(super) fn slide(&mut self, window: Range<usize>, byte: impl Fn(usize) -> u8) {
        self.sums.drain(..self.sums.len().min(window.start - self.start));
        self.start = window.start;
        for at in window.start + self.sums.len()..=window.end {
            let sum = self.sums.back().map_or(0, |&sum| mul_add(sum, *BASE, byte(at - 1).into()));
            self.sums.push_back(sum);
        }
        while self.powers.len() < self.sums.len() {
            self.powers.push(self.powers.last().map_or(1, |&power| mul_add(power, *BASE, 0)));
        }
    }

    /// The fingerprint of the window's last `len` bytes.
    pub(super) fn of_last(&self, len: usize) -> u64 {
        let end = self.sums.len() - 1;
        mul_add(PRIME - self.sums[end - len], self.powers[len], self.sums[end])
    }
}

/// `a * b + c`, modulo the prime.
fn mul_add(a: u64, b: u64, c: u64) -> u64 {
    let wide = u128::from(a) * u128::from(b) + u128::from(c);
    ((wide as u64 & PRIME) + (wide >> 61) as u64) % PRIME
}

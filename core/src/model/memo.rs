//! Facts about characters, worked out once for each. Unicode's tables take a search, and the readers
//! of text ask about one character many times.

use std::sync::atomic::{AtomicU8, Ordering};

/// The value of `fact`, a byte below 255 that depends on nothing but `c`.
macro_rules! memoized {
    ($c:expr, $fact:expr) => {{
        use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
        // Zero is for what is not yet known, so a page takes no memory until it is used.
        static KNOWN: [AtomicU8; 0x11_0000] = [const { AtomicU8::new(0) }; _];
        let slot = &KNOWN[$c as usize];
        let learn = || $crate::model::memo::learn(slot, || u8::from($fact));
        slot.load(Relaxed).checked_sub(1).unwrap_or_else(learn)
    }};
}

/// Whether `test` holds, which depends on nothing but `c`.
macro_rules! holds {
    ($c:expr, $test:expr) => {
        $crate::model::memo::memoized!($c, $test) == 1
    };
}

pub(crate) use {holds, memoized};

/// Apart, so that the rest of `memoized` is small enough to be inlined.
#[cold]
#[inline(never)]
pub(crate) fn learn(slot: &AtomicU8, fact: impl FnOnce() -> u8) -> u8 {
    let fact = fact();
    slot.store(fact + 1, Ordering::Relaxed);
    fact
}

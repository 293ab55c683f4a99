//! Reading around what an operator's command misses, since its next rows mostly lie near by.

use std::collections::HashMap;

use super::super::known::{self, STATE, beyond};
use super::super::statements::{Order, Page};
use super::State;

const FEWEST: usize = 4;
const MOST: usize = 1024;

/// For the log and each index: the reads since its last miss, and the rows that then came on each side.
#[derive(Default)]
pub(super) struct Neighbours(HashMap<Option<u8>, (usize, usize)>);

impl Neighbours {
    fn of(&mut self, key: &[u8]) -> &mut (usize, usize) {
        self.0.entry(key.get(1).copied().filter(|_| key[0] == STATE)).or_default()
    }

    pub(super) fn count(&mut self, key: &[u8]) {
        self.of(key).0 += 1;
    }

    /// More if the last ones were of use, and fewer if not, as among keys that are hashes.
    fn next(&mut self, key: &[u8]) -> usize {
        let (reads, rows) = self.of(key);
        *rows = if *reads > 1 { *rows * 4 } else { *rows / 4 }.clamp(FEWEST, MOST);
        *reads = 0;
        *rows
    }
}

impl State {
    pub(super) fn want_neighbours(&mut self, key: &[u8]) {
        let Some(index) = key.get(..2).filter(|_| !self.is_routine) else { return };
        let most = self.neighbours.next(key);
        if let Some(position) = known::position(key) {
            let reach = most as u64;
            return self
                .events
                .extend(position.saturating_sub(reach)..=position.saturating_add(reach));
        }
        self.want(Page { order: Order::Forward, start: key.into(), end: beyond(index), most });
        self.want(Page { order: Order::Back, start: index.into(), end: key.into(), most });
    }
}

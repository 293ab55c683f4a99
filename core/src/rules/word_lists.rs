//! Fixed lists of words, with hash tables that are made at compile time. Each number in a text is
//! looked up in dozens of them, so a lookup must not cost more in a longer list.

/// Whether a word is in a constant list of words separated by spaces. The case of ASCII is ignored.
/// Given no word, it is a function of one.
macro_rules! listed {
    ($list:expr) => {
        |word: &str| listed!($list, word)
    };
    ($list:expr, $word:expr) => {{
        use $crate::rules::word_lists::Words;
        static WORDS: Words<()> = Words::new(&[((), $list)]);
        WORDS.get($word).is_some()
    }};
}
pub(crate) use listed;

const SLOTS: usize = 256;

/// Lists of words separated by spaces, each with what its words mean.
pub(crate) struct Words<T: 'static> {
    lists: &'static [(T, &'static str)],
    /// With linear probing. A free slot has no length.
    slots: [Slot; SLOTS],
}

#[derive(Clone, Copy)]
struct Slot {
    list: u8,
    len: u8,
    start: u16,
}

impl<T> Words<T> {
    pub const fn new(lists: &'static [(T, &'static str)]) -> Self {
        let mut slots = [Slot { list: 0, len: 0, start: 0 }; SLOTS];
        let (mut list, mut start, mut count) = (0, 0, 0);
        while list < lists.len() {
            let (rest, mut len) = (lists[list].1.as_bytes().split_at(start).1, 0);
            while len < rest.len() && rest[len] != b' ' {
                len += 1;
            }
            count += 1;
            assert!(len > 0 && count <= SLOTS * 3 / 4, "a word is empty, or there are too many");
            let mut at = home(rest.split_at(len).0);
            while slots[at].len > 0 {
                at = (at + 1) % SLOTS;
            }
            slots[at] = Slot { list: list as u8, len: len as u8, start: start as u16 };
            (list, start) = if len == rest.len() { (list + 1, 0) } else { (list, start + len + 1) };
        }
        Self { lists, slots }
    }

    /// The meaning of the first list that has `word`. The case of ASCII is ignored.
    #[inline]
    pub fn get(&self, word: &str) -> Option<&T> {
        if word.is_empty() { None } else { self.probe(word.as_bytes()) }
    }

    fn probe(&self, word: &[u8]) -> Option<&T> {
        let slots = (home(word)..).map(|at| self.slots[at % SLOTS]).take_while(|slot| slot.len > 0);
        slots.filter(|slot| usize::from(slot.len) == word.len()).find_map(|slot| {
            let (meaning, list) = &self.lists[usize::from(slot.list)];
            let entry = &list.as_bytes()[slot.start.into()..][..word.len()];
            entry.eq_ignore_ascii_case(word).then_some(meaning)
        })
    }
}

/// The first slot to try, by a word's length and three of its letters in either case.
#[inline]
const fn home(word: &[u8]) -> usize {
    let len = word.len();
    let sample = u32::from_le_bytes([word[0], word[len / 2], word[len - 1], len as u8]);
    ((sample | 0x20_2020).wrapping_mul(0x9e37_79b1) >> 24) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_is_found_and_its_first_list_gives_its_meaning() {
        // `abxcd` and `azxyd` start at one slot.
        static WORDS: Words<u8> = Words::new(&[(1, "a abxcd été"), (2, "azxyd A @")]);
        for (word, meaning) in [("A", 1), ("ABxcd", 1), ("éTé", 1), ("azxyd", 2), ("@", 2)] {
            assert_eq!(WORDS.get(word), Some(&meaning), "{word}");
        }
        for word in ["", " ", "ab", "aaxad", "a abxcd", "ÉTÉ", "`", &"a".repeat(257)] {
            assert_eq!(WORDS.get(word), None, "{word}");
        }
    }
}

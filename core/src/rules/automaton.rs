//! Finds which of many patterns a text holds, in one pass: Aho and Corasick's automaton.
//!
//! The crate of that name lists every occurrence, and patterns that end alike, such as `a`, `aa` and
//! `aaa`, have as many at each byte as there are patterns. Here one that is found is not looked at again,
//! and nor is one that has missed in just the same way before.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::fingerprints::Fingerprints;

const ROOT: u32 = 0;

pub(crate) struct Automaton {
    /// A trie, level by level, so that a node's children lie side by side.
    nodes: Vec<Node>,
    /// The byte that leads to each node.
    bytes: Vec<u8>,
    /// Where each pattern ends.
    ends: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    children: (u32, u32),
    depth: u32,
    /// Its longest proper suffix that is a node.
    fail: u32,
    /// Its longest suffix that is a pattern, or else the root.
    pattern: u32,
}

/// What the texts read so far hold.
#[derive(Default)]
pub(crate) struct Found {
    /// Each with a shorter one to look at in its place.
    patterns: HashMap<u32, u32>,
    /// The occurrences that did not count, each with the fingerprint of the starts in it. That and
    /// its end settle which of the shorter patterns count there, and the pattern's own bytes
    /// settle nearly all of the starts, so there are few of these for each pattern.
    misses: HashSet<(u32, End, u64)>,
}

/// Which occurrences count.
pub(crate) trait Bounds {
    /// A cheap test, which fails only where nothing can start.
    fn may_start(&self, _at: usize) -> bool {
        true
    }

    /// A bit for each way in which one can start at this byte.
    fn start(&self, _at: usize) -> u8 {
        1
    }

    fn end(&self, _at: usize) -> Option<End> {
        Some(End { ways: 1, barred: None })
    }
}

/// Which occurrences can end at some place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct End {
    pub ways: u8,
    /// The length of one that cannot.
    pub barred: Option<usize>,
}

impl End {
    pub fn admits(self, start: u8, len: usize) -> bool {
        self.ways & start != 0 && self.barred != Some(len)
    }
}

pub(crate) struct Anywhere;

impl Bounds for Anywhere {}

impl Automaton {
    /// An empty pattern is never found.
    pub fn new(patterns: &[impl AsRef<str>]) -> Self {
        let mut sorted = Vec::from_iter(patterns.iter().map(|it| it.as_ref().as_bytes()).zip(0..));
        sorted.sort_unstable();
        let ends = vec![ROOT; sorted.len()];
        let mut this = Self { nodes: vec![Node::default()], bytes: vec![0], ends };
        // The patterns that pass through each node that has no children yet.
        let mut queue = VecDeque::from([(ROOT, &sorted[..])]);
        while let Some((parent, through)) = queue.pop_front() {
            let (Node { depth, fail, .. }, first) = (this.node(parent), this.nodes.len() as u32);
            let at = depth as usize;
            let (ended, rest) = through.split_at(through.partition_point(|it| it.0.len() == at));
            ended.iter().for_each(|&(_, number)| this.ends[number] = parent);
            for group in rest.chunk_by(|a, b| a.0[at] == b.0[at]) {
                let (child, shortest) = (this.nodes.len() as u32, group[0].0);
                let fail = if parent == ROOT { ROOT } else { this.step(fail, shortest[at]) };
                let pattern =
                    if shortest.len() == at + 1 { child } else { this.node(fail).pattern };
                this.nodes.push(Node { children: (0, 0), depth: depth + 1, fail, pattern });
                this.bytes.push(shortest[at]);
                queue.push_back((child, group));
            }
            this.nodes[parent as usize].children = (first, this.nodes.len() as u32);
        }
        this
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.len() == 1
    }

    /// Whether the pattern with this number is among those found.
    pub fn has(&self, found: &Found, number: usize) -> bool {
        found.patterns.contains_key(&self.ends[number])
    }

    pub fn find(&self, text: &str, bounds: &impl Bounds, found: &mut Found) {
        let (mut node, mut good_start, mut starts) = (ROOT, None, Fingerprints::default());
        for (end, byte) in (1..).zip(if self.is_empty() { "" } else { text }.bytes()) {
            let start = |node: u32| end - self.node(node).depth as usize;
            node = self.step(node, byte);
            while node != ROOT && good_start != Some(start(node)) {
                match bounds.may_start(start(node)) {
                    true => good_start = Some(start(node)),
                    false => node = self.node(node).fail,
                }
            }
            let mut pattern = found.first_missing(self.node(node).pattern);
            let Some(ending) = (pattern != ROOT).then(|| bounds.end(end)).flatten() else {
                continue;
            };
            while pattern != ROOT {
                let (span, shorter) =
                    (start(pattern)..end, self.node(self.node(pattern).fail).pattern);
                let next = found.first_missing(shorter);
                if ending.admits(bounds.start(span.start), span.len()) {
                    found.patterns.insert(pattern, shorter);
                } else if next != ROOT {
                    starts.slide(start(node)..end, |at| bounds.start(at));
                    if !found.misses.insert((pattern, ending, starts.of_last(span.len()))) {
                        break;
                    }
                }
                pattern = next;
            }
        }
    }

    fn node(&self, node: u32) -> Node {
        self.nodes[node as usize]
    }

    fn step(&self, mut node: u32, byte: u8) -> u32 {
        loop {
            let Node { children: (first, end), fail, .. } = self.node(node);
            match self.bytes[first as usize..end as usize].binary_search(&byte) {
                Ok(child) => return first + child as u32,
                Err(_) if node == ROOT => return ROOT,
                Err(_) => node = fail,
            }
        }
    }
}

impl Found {
    /// `pattern`, or else the longest that ends it and has yet to be found.
    fn first_missing(&mut self, mut pattern: u32) -> u32 {
        let mut missing = pattern;
        while missing != ROOT
            && let Some(&shorter) = self.patterns.get(&missing)
        {
            missing = shorter;
        }
        while pattern != missing {
            pattern = self.patterns.insert(pattern, missing).unwrap_or(missing);
        }
        missing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_search_for_each_pattern_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |most| {
            String::from_iter((0..random.usize(..most)).map(|_| ['a', 'b', 'é'][random.usize(..3)]))
        };
        for _ in 0..2000 {
            let (patterns, texts) = ([(); 8].map(|()| text(6)), [text(12), text(12)]);
            let (automaton, mut found) = (Automaton::new(&patterns), Found::default());
            texts.iter().for_each(|text| automaton.find(text, &Anywhere, &mut found));
            for (number, pattern) in patterns.iter().enumerate() {
                let is_in = !pattern.is_empty() && texts.iter().any(|text| text.contains(pattern));
                assert_eq!(automaton.has(&found, number), is_in, "{pattern} in {texts:?}");
            }
        }
    }

    /// Any bounds at all, which a pattern's own bytes do not settle.
    struct Drawn(Vec<(u8, End)>);

    impl Bounds for Drawn {
        fn may_start(&self, at: usize) -> bool {
            self.0[at].0 != 0
        }

        fn start(&self, at: usize) -> u8 {
            self.0[at].0
        }

        fn end(&self, at: usize) -> Option<End> {
            Some(self.0[at].1)
        }
    }

    #[test]
    fn a_miss_hides_no_occurrence_that_counts() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let patterns = [(); 5].map(|()| "a".repeat(random.usize(1..8)));
            let (automaton, mut found) = (Automaton::new(&patterns), Found::default());
            let mut lengths = Vec::new();
            for len in [9, 16] {
                let mut draw = || {
                    let barred = random.bool().then(|| random.usize(1..4));
                    (
                        [0, 1, 1, 1, 1, 2][random.usize(..6)],
                        End { ways: [2, 2, 4][random.usize(..3)], barred },
                    )
                };
                let bounds = Drawn(Vec::from_iter((0..=len).map(|_| draw())));
                automaton.find(&"a".repeat(len), &bounds, &mut found);
                for (start, end) in
                    (0..=len).flat_map(|end| (0..end).map(move |start| (start, end)))
                {
                    lengths.extend(
                        bounds.0[end]
                            .1
                            .admits(bounds.start(start), end - start)
                            .then_some(end - start),
                    );
                }
            }
            for (number, pattern) in patterns.iter().enumerate() {
                assert_eq!(automaton.has(&found, number), lengths.contains(&pattern.len()));
            }
        }
    }
}

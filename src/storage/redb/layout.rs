//! The parts of redb's file format that lead from the header to each page and its checksum.
//! `docs/design.md` in redb's source describes them.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

pub(super) const HEADER_BYTES: usize = 320;
pub(super) const PAGE_BYTES: u64 = 4096;
const REGION_PAGES: u32 = 1 << 20;
const LEAF: u8 = 1;
const BRANCH: u8 = 2;

const FLAGS: usize = 9;
const SECOND_SLOT_IS_PRIMARY: u8 = 1;
const NEEDS_RECOVERY: u8 = 2;
const TWO_PHASE: u8 = 4;
const PRIMARY_UNSYNCED: u8 = 8;

/// Where a commit says that it has a root of our tables, or of redb's own, and where its link is.
const OUR_ROOT: (usize, usize) = (1, 8);
const REDBS_ROOT: (usize, usize) = (2, 40);

fn bytes<const N: usize>(data: &[u8], at: usize) -> Option<[u8; N]> {
    data.get(at..)?.first_chunk().copied()
}

fn number(data: &[u8], at: usize) -> Option<usize> {
    usize::try_from(u32::from_le_bytes(bytes(data, at)?)).ok()
}

/// The start of the file: a byte of flags, and two slots with a commit in each.
pub(super) struct Header(pub [u8; HEADER_BYTES]);

impl Header {
    /// No checksum covers the flags, though one of them says which commit counts. So two inverted
    /// copies go in the padding beside them, which redb fills with zeros and never reads.
    pub(super) fn copy_flags(&mut self) {
        let inverted = !self.0[FLAGS];
        self.0[FLAGS + 1..FLAGS + 3].fill(inverted);
    }

    pub(super) fn has_copies(&self) -> bool {
        self.0[FLAGS + 1..FLAGS + 3] != [0, 0]
    }

    /// Two of the three decide. Gives `false` if no two agree.
    pub(super) fn correct_flags(&mut self) -> bool {
        let (flags, first, second) = (self.0[FLAGS], !self.0[FLAGS + 1], !self.0[FLAGS + 2]);
        if first == second && first < PRIMARY_UNSYNCED << 1 {
            self.0[FLAGS] = first;
            return true;
        }
        !self.has_copies() || flags == first || flags == second
    }

    /// No checksum covers the sizes either. Pages have no place in a file with any others.
    pub(super) fn has_usual_sizes(&self) -> bool {
        let usual = [PAGE_BYTES as usize, 0, REGION_PAGES as usize];
        [12, 16, 20].map(|at| number(&self.0, at)) == usual.map(Some)
    }

    /// Lets a reader at the latest commit of a file that awaits recovery.
    pub(super) fn skip_recovery(&mut self) {
        self.0[FLAGS] &= !(NEEDS_RECOVERY | PRIMARY_UNSYNCED);
    }

    /// Has redb sync the file, and then record that the other slot is the primary.
    pub(super) fn swap_slots(&mut self) {
        self.0[FLAGS] = (self.0[FLAGS] ^ SECOND_SLOT_IS_PRIMARY) | PRIMARY_UNSYNCED;
    }

    fn commit(&self, primary: bool) -> Option<Commit<'_>> {
        let is_second = (self.0[FLAGS] & SECOND_SLOT_IS_PRIMARY != 0) == primary;
        let (slot, sum) = self.0[if is_second { 192 } else { 64 }..][..128].split_last_chunk()?;
        (xxh3_128(slot) == u128::from_le_bytes(*sum)).then_some(Commit(slot))
    }

    /// The roots that redb may follow, the primary's last. At other times the pages of the other
    /// slot may have been reused.
    pub(super) fn roots(&self) -> Vec<Link> {
        self.commits().flat_map(Commit::roots).collect()
    }

    fn commits(&self) -> impl Iterator<Item = Commit<'_>> {
        let primary_alone = self.0[FLAGS] & (TWO_PHASE | PRIMARY_UNSYNCED) == TWO_PHASE;
        let other = if primary_alone { None } else { self.commit(false) };
        other.into_iter().chain(self.commit(true))
    }

    /// Those of the [`roots`](Self::roots) that lead to redb's own tables.
    pub(super) fn own_roots(&self) -> Vec<Link> {
        self.commits().filter_map(|commit| commit.root(REDBS_ROOT)).collect()
    }

    /// The roots of a commit that is later than the primary.
    pub(super) fn later_roots(&self) -> Option<Vec<Link>> {
        let (primary, other) = (self.commit(true)?, self.commit(false)?);
        (other.id() > primary.id()).then(|| other.roots().collect())
    }
}

#[derive(Clone, Copy)]
struct Commit<'a>(&'a [u8]);

impl Commit<'_> {
    fn id(self) -> Option<u64> {
        bytes(self.0, 104).map(u64::from_le_bytes)
    }

    fn roots(self) -> impl Iterator<Item = Link> {
        [OUR_ROOT, REDBS_ROOT].into_iter().filter_map(move |root| self.root(root))
    }

    fn root(self, (flag, at): (usize, usize)) -> Option<Link> {
        Link::read(self.0, at, at + 8, Tree::Catalog).filter(|_| self.0[flag] != 0)
    }
}

#[derive(Clone, Copy)]
enum Tree {
    /// Its values define tables, and link to their roots.
    Catalog,
    /// A width is there if it is fixed.
    Table { key_width: Option<u8>, value_width: Option<u8> },
}

/// Where a page is, and what must be found there.
pub(super) struct Link {
    pub offset: u64,
    pub length: u64,
    pub expected: Expected,
}

impl Link {
    fn read(data: &[u8], page_at: usize, sum_at: usize, tree: Tree) -> Option<Self> {
        let (page, mask) = (u64::from_le_bytes(bytes(data, page_at)?), u64::from(REGION_PAGES - 1));
        let order = page >> 59;
        let (region, index) = (page & (mask << 20), (page << order) & mask);
        Some(Self {
            offset: (1 + region + index) * PAGE_BYTES,
            length: PAGE_BYTES << order,
            expected: Expected { sum: bytes(data, sum_at)?, tree: Some(tree) },
        })
    }

    fn to_table(definition: &[u8]) -> Option<Self> {
        let width = |at: usize| match definition.get(at)? {
            0 => Some(None),
            _ => u8::try_from(number(definition, at + 1)?).ok().map(Some),
        };
        let tree = Tree::Table { key_width: width(42)?, value_width: width(47)? };
        Self::read(definition, 10, 18, tree).filter(|_| definition[9] != 0)
    }
}

/// What a page must hold.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    /// Half of redb's checksum, or with no tree, a checksum of the whole page.
    sum: [u8; 8],
    tree: Option<Tree>,
}

impl Expected {
    /// For a page that is being written. Its links are not followed, since their checksums are
    /// filled in only at the commit.
    pub(super) fn exactly(page: &[u8]) -> Self {
        Self { sum: xxh3_64(page).to_le_bytes(), tree: None }
    }

    /// The page's links, if it is the one expected.
    pub(super) fn check(self, page: &[u8]) -> Option<Vec<Link>> {
        let Some(tree) = self.tree else {
            return (Self::exactly(page).sum == self.sum).then(Vec::new);
        };
        let matches = |end: usize| {
            xxh3_128(page.get(..end)?).to_le_bytes().starts_with(&self.sum).then_some(())
        };
        let (key_width, value_width) = match tree {
            Tree::Catalog => (None, None),
            Tree::Table { key_width, value_width } => (key_width, value_width),
        };
        let keys = usize::from(u16::from_le_bytes(bytes(page, 2)?));
        let last = keys.checked_sub(1)?;
        // The keys, and then the values, have a list of their ends unless their width is fixed.
        let list = |width: Option<u8>| if width.is_none() { 4 * keys } else { 0 };
        let end = |width: Option<u8>, list_at: usize, start: usize| match width {
            Some(width) => start.checked_add(usize::from(width) * keys),
            None => number(page, list_at + 4 * last),
        };
        match page[0] {
            BRANCH => {
                let (pages_at, list_at) = (8 + 16 * (keys + 1), 8 + 24 * (keys + 1));
                matches(end(key_width, list_at, list_at)?)?;
                (0..=keys).map(|n| Link::read(page, pages_at + 8 * n, 8 + 16 * n, tree)).collect()
            }
            LEAF => {
                let list_at = 4 + list(key_width);
                let values_at = end(key_width, 4, list_at + list(value_width))?;
                matches(end(value_width, list_at, values_at)?)?;
                let Tree::Catalog = tree else { return Some(Vec::new()) };
                let later = (0..last).filter_map(|n| number(page, list_at + 4 * n));
                let starts = [values_at].into_iter().chain(later);
                Some(starts.filter_map(|start| Link::to_table(page.get(start..)?)).collect())
            }
            _ => None,
        }
    }
}

//! Flipped bytes and truncations. A damaged store gives the right answer or an error.

use std::fs;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use hearsaydb::{Failure, LogFilter, Options, Query, RunId, Store};

use crate::support::{Folder, SERVICES, busy_history, checkout, code, seeds};

const PAGE: usize = 4096;
/// The first byte of a page that links others.
const BRANCH: u8 = 2;
const ACTIONS: [&str; 3] = ["delete_volume", "failover_database", "drop_table"];

type Answers = Vec<Result<String, Failure>>;

fn options() -> Options {
    Store::options().clock(|| SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000))
}

fn read(store: &Store, runs: &[RunId]) -> Answers {
    let operator = store.operator("test");
    let origins = runs.iter().map(|run| Ok(store.resume(*run)?.origin()?.to_string()));
    let claims = SERVICES
        .map(|service| Ok(operator.preview("default", Query::new(service, "timeout"))?.text));
    let log = operator.log(LogFilter::latest(usize::MAX)).map(|log| format!("{log:?}"));
    origins.chain(claims).chain([log]).collect()
}

/// Asks the gate, commits, and reads each origin back.
fn act(store: &Store, runs: &[RunId]) -> Answers {
    let verdicts = store.transaction(|tx| {
        let calls = runs.iter().flat_map(|run| ACTIONS.map(|action| (*run, action)));
        calls.map(|(run, action)| tx.authorize(run, action, checkout())).collect()
    });
    let verdicts = verdicts.and_then(|pending: Vec<_>| {
        pending.into_iter().map(|decision| Ok(decision.committed()?.verdict.as_str())).collect()
    });
    let origins = runs.iter().map(|run| Ok(store.resume(*run)?.origin()?.to_string()));
    [verdicts].into_iter().chain(origins).collect()
}

fn answers(store: &Store, runs: &[RunId]) -> Answers {
    read(store, runs).into_iter().chain(act(store, runs)).collect()
}

struct Sample {
    folder: Folder,
    image: Vec<u8>,
    runs: Vec<RunId>,
    answers: Vec<String>,
}

/// Where a page starts, and its length without the zeros at its end.
type Page = (usize, usize);

impl Sample {
    fn new() -> Self {
        let folder = Folder::quick();
        let store = options().create(folder.store()).unwrap();
        let runs: Vec<RunId> = busy_history(&store, 10).iter().map(|run| run.id()).collect();
        drop(store);
        let image = fs::read(folder.store()).unwrap();
        let answers = answers(&options().open(folder.store()).unwrap(), &runs);
        Self { folder, image, runs, answers: answers.into_iter().map(Result::unwrap).collect() }
    }

    fn open(&self, image: &[u8], check_pages: bool) -> Result<Store, Failure> {
        fs::write(self.folder.store(), image).unwrap();
        options().check_pages(check_pages).open(self.folder.store())
    }

    /// The pages without which `works` does not.
    fn pages_needed(&self, works: impl Fn(&[u8]) -> bool) -> Vec<Page> {
        let used = self.image.chunks(PAGE).enumerate().filter_map(|(number, page)| {
            Some((number * PAGE, page.iter().rposition(|byte| *byte != 0)? + 1))
        });
        let is_needed = |&(start, length): &Page| {
            let mut blanked = self.image.clone();
            blanked[start..start + length].fill(0);
            !works(&blanked)
        };
        used.filter(is_needed).collect()
    }

    fn live_pages(&self) -> Vec<Page> {
        self.pages_needed(|image| self.open(image, true).is_ok())
    }

    /// The pages that hold records: not redb's own, nor the header and others that link pages.
    fn record_pages(&self) -> Vec<Page> {
        let mut pages = self.pages_needed(|image| {
            let store = self.open(image, false);
            !store
                .is_ok_and(|store| store.operator("test").backup(Folder::quick().store()).is_err())
        });
        pages.retain(|&(start, _)| self.image[start] != BRANCH);
        pages
    }

    fn flip(&self, random: &mut Rng, pages: &[Page]) -> (Vec<u8>, String) {
        let (page, length) = random.choice(pages).copied().unwrap();
        // A page starts with its counts, offsets and pointers, which no record's checksum covers.
        let most = if random.bool() { length } else { length.min(256) };
        let mask = if random.bool() { 1 << random.u8(..8) } else { random.u8(1..) };
        let (byte, mut image) = (random.usize(..most), self.image.clone());
        image[page + byte] ^= mask;
        (
            image,
            format!("page {} of kind {}, byte {byte} ^ {mask:#04x}", page / PAGE, self.image[page]),
        )
    }

    /// Whether the damage was noticed, or else what it got away with.
    fn judge(&self, image: &[u8], check_pages: bool) -> Result<bool, String> {
        let store = match self.open(image, check_pages) {
            Ok(store) => store,
            Err(failure) if matches!(failure.code(), "damaged" | "not_a_store") => return Ok(true),
            Err(failure) => return Err(format!("{}: {failure}", failure.code())),
        };
        let was_found = store.operator("test").verify(None).is_err();
        // Rows that are written beside a damaged key can hide its neighbours from later reads. In a
        // file that was not checked, only `verify` finds that.
        let ask = if check_pages { answers } else { read };
        for (answer, right) in ask(&store, &self.runs).into_iter().zip(&self.answers) {
            match answer {
                Ok(text) if text == *right => {}
                Err(failure) if failure.code() == "damaged" && was_found => {}
                wrong => return Err(format!("{:.90}; found: {was_found}", format!("{wrong:?}"))),
            }
        }
        Ok(was_found)
    }

    fn survive(
        &self,
        trials: u64,
        check_pages: bool,
        damage: impl Fn(&mut Rng) -> (Vec<u8>, String),
    ) {
        let (mut noticed, mut escapes) = (0, Vec::new());
        for seed in seeds(trials) {
            let (image, what) = damage(&mut Rng::with_seed(seed));
            match self.judge(&image, check_pages) {
                Ok(was_noticed) => noticed += usize::from(was_noticed),
                Err(escape) => escapes.push(format!("seed {seed}, {what}: {escape}")),
            }
        }
        assert!(escapes.is_empty(), "{escapes:#?}");
        assert!(noticed * 2 > seeds(trials).count(), "only {noticed} trials hit live bytes");
    }
}

#[test]
fn a_flip_or_a_truncation_gives_an_error_and_never_a_wrong_answer() {
    let sample = Sample::new();
    let (live, whole) = (sample.live_pages(), sample.image.len());
    sample.survive(1000, true, |random| match random.u8(..20) {
        0 => {
            let length = random.usize(..whole);
            let length = if random.bool() { length } else { length / PAGE * PAGE };
            (sample.image[..length].to_vec(), format!("cut to {length} bytes"))
        }
        1 => sample.flip(random, &[(0, whole)]),
        _ => sample.flip(random, &live),
    });
}

#[test]
fn a_flip_among_records_is_caught_as_they_are_read_even_if_opening_checks_no_page() {
    let sample = Sample::new();
    let pages = sample.record_pages();
    sample.survive(120, false, |random| sample.flip(random, &pages));
}

#[test]
fn verify_finds_damage_to_any_live_page_and_no_copy_hides_it() {
    let sample = Sample::new();
    for (start, length) in sample.live_pages().into_iter().skip(1) {
        let mut image = sample.image.clone();
        image[start + length - 1] ^= 1;
        fs::write(sample.folder.store(), &image).unwrap();
        let looking = options().read_only().open(sample.folder.store());
        assert!(looking.and_then(|store| store.operator("test").verify(None)).is_err());
        assert!(fs::read(sample.folder.store()).unwrap() == image, "at {start}");
        assert_eq!(code(sample.open(&image, true)), "damaged", "at {start}");

        let Ok(store) = sample.open(&image, false) else { continue };
        let (operator, elsewhere) = (store.operator("test"), Folder::quick());
        assert_eq!(code(operator.verify(None)), "damaged", "at {start}");
        assert_eq!(code(operator.compact()), "damaged", "at {start}");
        // Damage to redb's own pages leaves the records whole, and a backup then rescues them.
        match operator.backup(elsewhere.store()) {
            Ok(head) => {
                let copy = options().open(elsewhere.store()).unwrap();
                copy.operator("test").verify(Some(head)).unwrap();
            }
            Err(failure) => assert_eq!((failure.code(), elsewhere.names().len()), ("damaged", 0)),
        }
    }
}

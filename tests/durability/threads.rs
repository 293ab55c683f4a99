//! Many threads on one `Store`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use hearsaydb::{Failure, Origin, Query, Scope, Store};

use crate::support::{Folder, checkout, code, lesson, primary_down, race, ticket, whole_log};

#[test]
fn every_call_that_any_thread_had_answered_is_in_the_file() {
    let folder = Folder::on_disk();
    let store = Store::create(folder.store()).unwrap();
    let runs = race(8, |thread| {
        let run = store.begin(Scope::new()).unwrap();
        for number in 0..10 {
            let seen = run.observe(ticket("slow")).unwrap();
            // A refusal shares a commit with the others' calls, and must not undo them.
            assert_eq!(code(run.claim(lesson("checkout", "uncited"))), "no_evidence");
            run.claim(lesson("checkout", &format!("{thread} {number}")).cite(seen.id)).unwrap();
        }
        run.id()
    });
    let other = Store::open(folder.store()).unwrap();
    let claims =
        other.operator("test").lookup("default", Query::new("checkout", "timeout").limit(99));
    assert_eq!(claims.unwrap().len(), 80);
    for run in runs {
        assert_eq!(other.resume(run).unwrap().origin().unwrap(), Origin::Untrusted);
    }
    assert_eq!(other.operator("test").verify(None).unwrap().events, 1 + 8 * 21);
}

#[test]
fn a_panic_inside_a_transaction_undoes_it_and_holds_nobody_up() {
    let folder = Folder::quick();
    let stores = [Store::create(folder.store()).unwrap(), Store::open(folder.store()).unwrap()];
    race(6, |thread| {
        let store = &stores[thread % 2];
        for _ in 0..5 {
            let panics = AssertUnwindSafe(|| {
                store.transaction::<(), Failure>(|tx| {
                    tx.begin(Scope::new())?;
                    panic!("the host has a bug")
                })
            });
            assert!(catch_unwind(panics).is_err());
            store.begin(Scope::new()).unwrap();
        }
    });
    assert_eq!(stores[0].operator("test").verify(None).unwrap().events, 1 + 30);
}

#[test]
fn a_panic_in_one_call_of_a_shared_commit_leaves_no_other_call_waiting_or_misled() {
    let readings = AtomicUsize::new(0);
    let clock = move || {
        assert_ne!(readings.fetch_add(1, Ordering::Relaxed) % 7, 6, "the clock has a bug");
        SystemTime::now()
    };
    let folder = Folder::on_disk();
    drop(Store::create(folder.store()).unwrap());
    let store = Store::options().clock(clock).open(folder.store()).unwrap();
    let begun = race(6, |_| {
        let begin = || catch_unwind(AssertUnwindSafe(|| store.begin(Scope::new()))).ok()?.ok();
        (0..15).filter_map(|_| begin()).count() as u64
    });
    let verified = Store::open(folder.store()).unwrap().operator("test").verify(None).unwrap();
    assert_eq!(verified.events, 1 + begun.iter().sum::<u64>());
}

#[test]
fn a_write_from_inside_a_transaction_is_refused_through_any_handle_of_the_file() {
    let folder = Folder::quick();
    let store = Store::create(folder.store()).unwrap();
    let second = Store::open(folder.store()).unwrap();
    let unrelated = Store::create(folder.file("unrelated")).unwrap();
    let run = store.begin(Scope::new()).unwrap();
    let nested = store.transaction(|tx| {
        tx.observe(run.id(), primary_down())?;
        unrelated.begin(Scope::new())?;
        assert_eq!(run.origin()?, Origin::Trusted);
        let codes = [
            code(store.begin(Scope::new())),
            code(run.authorize("page_oncall", checkout())),
            code(store.transaction(|_| Ok::<_, Failure>(()))),
            code(store.operator("test").compact()),
            code(second.begin(Scope::new())),
            code(Store::open(folder.store())),
        ];
        drop(second);
        Ok::<_, Failure>(codes)
    });
    assert_eq!(nested.unwrap(), ["nested_transaction"; 6]);
    assert_eq!(whole_log(&Store::open(folder.store()).unwrap()).len(), 3);
}

//! A writer that never lets go stops no reader, and hangs no writer.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use hearsaydb::{Failure, Scope, Store};

use crate::support::{Folder, busy_history, code, race, whole_log};

const BRIEFLY: Duration = Duration::from_millis(20);

/// Runs `work` while another thread holds a transaction of `store` open.
fn while_held(store: &Store, work: impl FnOnce()) {
    let ((hold, held), (release, released)) = (channel(), channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            store.transaction(|_| {
                hold.send(()).unwrap();
                Ok::<_, Failure>(released.recv().is_ok())
            })
        });
        held.recv().unwrap();
        let _on_leaving = release;
        work();
    });
}

#[test]
fn every_wait_ends_in_busy_and_the_next_call_works() {
    let folder = Folder::quick();
    let options = Store::options().wait(BRIEFLY);
    let holder = options.create(folder.store()).unwrap();
    let other = options.open(folder.store()).unwrap();
    while_held(&holder, || {
        for store in [&holder, &other] {
            assert_eq!(race(3, |_| code(store.begin(Scope::new()))), ["busy"; 3]);
            assert_eq!(code(store.operator("test").compact()), "busy");
            assert_eq!(code(store.operator("test").verify(None)), "busy");
            assert_eq!(whole_log(store).len(), 1);
        }
        assert_eq!(code(options.open(folder.store())), "busy");
        let looking = options.clone().read_only().open(folder.store()).unwrap();
        assert_eq!(looking.operator("test").verify(None).unwrap().events, 1);
    });
    for store in [&holder, &other] {
        store.begin(Scope::new()).unwrap();
    }
    assert_eq!(other.operator("test").verify(None).unwrap().events, 3);
}

#[test]
fn a_host_can_end_a_wait() {
    let (folder, goes_on) = (Folder::quick(), Arc::new(AtomicBool::new(true)));
    let options = Store::options().wait(Duration::MAX).keep_waiting({
        let goes_on = Arc::clone(&goes_on);
        move || goes_on.swap(false, Ordering::SeqCst)
    });
    let holder = options.create(folder.store()).unwrap();
    let other = options.open(folder.store()).unwrap();
    while_held(&holder, || {
        for store in [&holder, &other] {
            goes_on.store(true, Ordering::SeqCst);
            assert!(store.begin(Scope::new()).unwrap_err().to_string().contains("interrupted"));
        }
    });
}

#[test]
fn threads_that_give_up_strand_no_shared_commit() {
    let folder = Folder::on_disk();
    let store = Store::options().wait(Duration::from_micros(200)).create(folder.store()).unwrap();
    let codes =
        race(8, |_| Vec::from_iter((0..100).map(|_| code(store.begin(Scope::new()))))).concat();
    assert!(codes.iter().all(|code| ["ok", "busy"].contains(code)));
    assert_eq!(whole_log(&store).len() - 1, codes.iter().filter(|code| **code == "ok").count());
}

#[test]
fn looking_changes_no_byte_and_follows_the_writers() {
    let folder = Folder::quick();
    busy_history(&Store::create(folder.store()).unwrap(), 5);
    let before = fs::read(folder.store()).unwrap();
    let look = || Store::options().read_only().open(folder.store()).unwrap();
    let operator = look().operator("test");
    let events = operator.verify(None).unwrap().events;
    operator.backup(folder.file("backup")).unwrap();
    operator.export(Vec::new()).unwrap();
    assert_eq!([code(look().begin(Scope::new())), code(operator.compact())], ["read_only"; 2]);
    drop(operator);
    assert!(fs::read(folder.store()).unwrap() == before);

    let looking = look();
    Store::open(folder.store()).unwrap().begin(Scope::new()).unwrap();
    assert_eq!(whole_log(&looking).len() as u64, events + 1);
}

#[test]
fn looking_repairs_what_a_killed_writer_left() {
    let folder = Folder::quick();
    let store = Store::create(folder.store()).unwrap();
    store.begin(Scope::new()).unwrap();
    fs::copy(folder.store(), folder.file("killed")).unwrap();
    let looking = Store::options().read_only().open(folder.file("killed")).unwrap();
    assert_eq!(looking.operator("test").verify(None).unwrap().events, 2);
    assert_eq!(code(looking.begin(Scope::new())), "read_only");
}

//! What is not a store of this format is refused, and left as it was.

use std::fs;
use std::path::Path;

use hearsaydb::{Scope, Store};
use redb::{ConcurrencyMode, Database, TableDefinition};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::support::{Folder, code, race};

/// Puts a row into a redb file, and gives its bytes as a kill and as a clean close leave them.
fn with_row(path: &Path, mode: ConcurrencyMode, table: &str, row: [&[u8]; 2]) -> [Vec<u8>; 2] {
    let database = Database::builder().set_concurrency_mode(mode).create(path).unwrap();
    let transaction = database.begin_write().unwrap();
    let table = TableDefinition::<&[u8], &[u8]>::new(table);
    transaction.open_table(table).unwrap().insert(row[0], row[1]).unwrap();
    transaction.commit().unwrap();
    let killed = fs::read(path).unwrap();
    drop(database);
    [killed, fs::read(path).unwrap()]
}

fn foreign(mode: ConcurrencyMode) -> [Vec<u8>; 2] {
    with_row(&Folder::quick().store(), mode, "orders", [b"A1", b"paid"])
}

fn newer_format() -> [Vec<u8>; 2] {
    let folder = Folder::quick();
    drop(Store::create(folder.store()).unwrap());
    let (key, version) = (b"\0format", 1000u32.to_be_bytes());
    let sealed = [&version[..], &xxh3_64_with_seed(&version, xxh3_64(key)).to_le_bytes()].concat();
    with_row(&folder.store(), ConcurrencyMode::MultiWriter, "hearsay.state", [key, &sealed])
}

#[test]
fn a_file_of_another_kind_or_a_newer_format_is_refused_and_left_as_it_was() {
    let [killed, closed] = foreign(ConcurrencyMode::ExclusiveWriter);
    let [killed_shared, closed_shared] = foreign(ConcurrencyMode::MultiWriter);
    let [killed_newer, newer] = newer_format();
    let cases = [
        ("empty", Vec::new(), "not_a_store"),
        ("one byte", b"\n".to_vec(), "not_a_store"),
        ("text", b"[actions.page]\nallow = 'always'\n".to_vec(), "not_a_store"),
        ("zeros", vec![0; 1 << 16], "not_a_store"),
        ("SQLite", [&b"SQLite format 3\0"[..], &[7; 8176]].concat(), "not_a_store"),
        ("foreign redb", closed, "not_a_store"),
        ("foreign redb, killed", killed, "not_a_store"),
        ("foreign shared redb", closed_shared, "not_a_store"),
        ("foreign shared redb, killed", killed_shared, "not_a_store"),
        ("newer", newer, "newer_format"),
        ("newer, killed", killed_newer, "newer_format"),
    ];
    for (name, bytes, expected) in cases {
        let folder = Folder::quick();
        let path = folder.file(name);
        fs::write(&path, &bytes).unwrap();
        let failure = Store::open(&path).unwrap_err();
        assert_eq!(failure.code(), expected, "{failure}");
        assert!(failure.to_string().contains(name), "{failure}");
        assert_eq!(code(Store::options().open_or_create(&path)), expected, "{name}");
        assert_eq!(code(Store::create(&path)), "already_exists", "{name}");
        assert!(fs::read(&path).unwrap() == bytes, "{name} was changed");
        assert_eq!(folder.names(), [name]);
    }
}

#[test]
fn a_missing_store_is_an_error_and_never_a_new_file() {
    let folder = Folder::quick();
    assert_eq!(code(Store::open(folder.store())), "not_found");
    assert_eq!(code(Store::create(folder.file("no/such/folder"))), "not_found");
    assert!(folder.names().is_empty());
}

#[test]
fn a_directory_is_not_a_store() {
    let folder = Folder::quick();
    fs::create_dir(folder.store()).unwrap();
    assert_eq!(code(Store::open(folder.store())), "not_a_store");
    assert_eq!(code(Store::options().open_or_create(folder.store())), "not_a_store");
    assert_eq!(folder.store().read_dir().unwrap().count(), 0);
}

#[test]
fn all_who_race_to_create_a_store_get_the_same_one() {
    for _ in 0..5 {
        let folder = Folder::on_disk();
        let runs = race(6, |_| {
            let store = Store::options().open_or_create(folder.store()).unwrap();
            store.begin(Scope::new()).unwrap().id()
        });
        let store = Store::open(folder.store()).unwrap();
        assert!(runs.into_iter().all(|run| store.resume(run).is_ok()));
        assert_eq!(store.operator("test").verify(None).unwrap().events, 7);
        assert_eq!(folder.names(), ["store"]);
    }
}

#[cfg(unix)]
#[test]
fn a_store_and_its_backup_can_be_read_by_their_owner_only() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::quick();
    Store::create(folder.store()).unwrap().operator("test").backup(folder.file("copy")).unwrap();
    for name in ["store", "copy"] {
        assert_eq!(fs::metadata(folder.file(name)).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

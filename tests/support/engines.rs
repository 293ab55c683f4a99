//! Tests of the rules run in memory, or with `HEARSAY_TEST_ENGINE=postgres` on a throwaway server.

#[cfg(all(unix, not(fuzzing)))]
mod server;

use hearsaydb::{Options, Store};

/// Two handles of a new store. On a server they share no memory, as two hosts would not.
pub fn new_store(options: &Options) -> [Store; 2] {
    #[cfg(all(unix, not(fuzzing)))]
    if std::env::var("HEARSAY_TEST_ENGINE").is_ok_and(|engine| engine == "postgres") {
        let url = server::Server::shared().expect("PostgreSQL is not installed").address().url();
        return [options.create(&url).unwrap(), options.open(&url).unwrap()];
    }
    let store = options.in_memory().unwrap();
    [store.clone(), store]
}

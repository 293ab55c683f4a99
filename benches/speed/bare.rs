//! The floor for a durable claim: redb as HearsayDB sets it up, with two tables and no logic.

use std::path::Path;

use redb::{ConcurrencyMode, Database, ReadableTable, TableDefinition};

use crate::data::Item;

const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
const INDEX: TableDefinition<&[u8], &[u8]> = TableDefinition::new("index");

/// What a claim adds to its fields in each table: ids, labels, salt, checksums, and the run's state.
const LOG_OVERHEAD: usize = 190;
const INDEX_OVERHEAD: usize = 190;

pub struct Bare(Database);

impl Bare {
    pub fn open(path: &Path) -> Self {
        let mut builder = Database::builder();
        builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(48 << 20);
        Self(builder.create(path).unwrap())
    }

    pub fn commit(&self, items: &[Item], with_observations: bool) {
        let transaction = self.0.begin_write().unwrap();
        {
            let (mut log, mut index) =
                (transaction.open_table(LOG).unwrap(), transaction.open_table(INDEX).unwrap());
            let mut position = log.last().unwrap().map_or(0, |(key, _)| key.value());
            for item in items {
                position += 2;
                if with_observations {
                    log.insert(position - 1, &serde_json::to_vec(&item.body).unwrap()[..]).unwrap();
                }
                let fields = serde_json::to_vec(&item.fields).unwrap();
                let padded = |overhead| [&fields[..], &vec![0; overhead]].concat();
                let key = format!(
                    "default {} {} {:x}",
                    item.key.service, item.key.fault_family, !position
                );
                log.insert(position, &padded(LOG_OVERHEAD)[..]).unwrap();
                index.insert(key.as_bytes(), &padded(INDEX_OVERHEAD)[..]).unwrap();
            }
        }
        transaction.commit().unwrap();
    }
}

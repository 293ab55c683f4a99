//! Lets `fuzz/` get past the hashes and checksums, which would stop every mutation at the door.

use std::ops::ControlFlow::Continue;

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::api::Store;
use crate::ledger::GapHash;
use crate::model::event::{Body, Event, Gap, Head};
use crate::model::{Error, Id, Result, Value};
use crate::storage::Table;

const GAPS: &str = "/header/act/prune/gaps";

/// Gives the entries of an export, after any edit, the positions and ids that chain them, and
/// gives the head. `None` if one is not an entry.
pub fn rechain(entries: &mut [Json]) -> Option<Id> {
    fn read<T: DeserializeOwned>(json: &Json) -> Option<T> {
        T::deserialize(json).ok()
    }
    let (mut head, mut gaps) = (Head::EMPTY, GapHash::default());
    let mut renamed: Vec<(String, String)> = Vec::new();
    // Only the latest prune accounts for the gaps as they are now.
    let prune = entries.iter().rposition(|entry| entry["event"].pointer(GAPS).is_some());
    for (index, entry) in entries.iter_mut().enumerate() {
        if let Some(old) = read::<Gap>(&entry["gap"]) {
            let gap = Gap { first: head.position.checked_add(1)?, id_before: head.id, ..old };
            gaps.add(&gap);
            (head, *entry) = (Head { position: gap.last, id: gap.id }, json!({"gap": gap}));
            continue;
        }
        let line = entry.get_mut("event").filter(|line| line.is_object())?;
        if let Some(hash) = line.pointer_mut(GAPS).filter(|_| prune == Some(index)) {
            *hash = json!(gaps.finish());
        }
        if let Some(quotes) = line.pointer_mut("/content/quotes") {
            let rename = |text: String, (old, new): &(String, String)| text.replace(old, new);
            *quotes = renamed.iter().fold(quotes.to_string(), rename).parse().ok()?;
        }
        let body = match (line["salt"].as_str(), read(&line["commitment"])) {
            (Some(salt), _) => Body::Kept {
                salt: u128::from_str_radix(salt, 16).ok()?,
                json: Value::read_stored(&line["content"].to_string()).ok()?.to_json(),
            },
            (None, Some(commitment)) if line["pruned"] == true => {
                gaps.add_emptied(head.position.checked_add(1)?);
                Body::Pruned { commitment }
            }
            (None, Some(commitment)) => Body::Erased { commitment },
            (None, None) => Body::Empty,
        };
        let event = Event::after(head, read(&line["header"])?, body).ok()?;
        renamed.push((read::<Id>(&line["id"])?.to_string(), event.id.to_string()));
        head = Head { position: event.position, id: event.id };
        (line["position"], line["id"]) = (json!(head.position), json!(head.id));
    }
    Some(head.id)
}

/// Changes the bytes of one stored record, of either table, and gives it a checksum that fits.
pub fn rewrite_row(store: &Store, number: usize, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    store.engine.maintain(|storage| -> Result<(), Error> {
        let transaction = storage.write()?;
        let (mut writer, mut rows) = (transaction.writer()?, Vec::new());
        for table in Table::ALL {
            writer.view().scan(table, &[], &[], |key, value| {
                rows.extend((!value.is_empty()).then(|| (table, key.to_vec(), value.to_vec())));
                Ok(Continue(()))
            })?;
        }
        let (table, key, mut value) = rows.swap_remove(number % rows.len());
        change(&mut value);
        writer.put(table, &key, &value)?;
        drop(writer);
        transaction.commit()
    })
}

//! The latest `verify` that passed. It is no event, since a check must not move the head that it
//! reports. So its row does not follow from the log, and nothing but a display may rest on it.

use serde::{Deserialize, Serialize};

use super::keys::{self, Key};
use super::{Records, Result};
use crate::model::Id;
use crate::model::event::Position;
use crate::model::time::Millis;
use crate::storage::{Storage, Table, codec};

#[derive(Serialize, Deserialize)]
pub(crate) struct Passed {
    pub time: Millis,
    pub by: String,
    pub position: Position,
    pub head: Id,
    pub events: u64,
}

impl Passed {
    pub(crate) fn is_its_row(key: &[u8]) -> bool {
        key == keys::VERIFIED
    }

    pub(crate) fn save(&self, storage: &Storage) -> Result<()> {
        let transaction = storage.write()?;
        transaction.writer()?.put_record(Table::State, keys::VERIFIED, self)?;
        transaction.commit()
    }
}

impl Records<'_> {
    pub(crate) fn last_passed(self) -> Result<Option<Passed>> {
        self.first(&Key::of(keys::VERIFIED), |_, row| codec::decode(row))
    }
}

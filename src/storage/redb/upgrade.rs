//! Bringing a file of format 1 up to date. Its events stay byte for byte as they are.

use redb::TableDefinition;

use super::tables::Definition;
use super::{FORMAT, FORMAT_KEY, Result, Table, View, WriteTransaction, guard};

const OLD_LOG: Definition = TableDefinition::new("hearsay.log");
/// An earlier release checks the format only as it opens the file, but opens this table for each
/// call. Since it has another type now, that release fails where it would have gone on.
const TRIPWIRE: TableDefinition<(), ()> = TableDefinition::new("hearsay.log");

impl View<'_> {
    pub(crate) fn is_outdated(self) -> Result<bool> {
        let is_current = self.get(Table::State, FORMAT_KEY, |row| Ok(row == FORMAT.to_be_bytes()));
        Ok(is_current? != Some(true))
    }
}

impl WriteTransaction {
    /// Leaves the state table empty, for the caller to fill from the log before it commits. Gives
    /// `false`, and does nothing, if another process came first.
    pub(crate) fn upgrade(&self) -> Result<bool> {
        if !self.writer()?.view().is_outdated()? {
            return Ok(false);
        }
        guard(|| {
            let transaction = self.inner()?;
            for table in Table::ALL {
                transaction.delete_table(table.definition())?;
            }
            transaction.rename_table(OLD_LOG, Table::Log.definition())?;
            Ok(transaction.open_table(TRIPWIRE).map(drop)?)
        })?;
        self.writer()?.put(Table::State, FORMAT_KEY, &FORMAT.to_be_bytes())?;
        Ok(true)
    }
}

//! One request that has been admitted: who asks, and with what.

use std::str::FromStr;

use hearsaydb::{DEFAULT_TENANT, FiledKey, Id, Operator, Refusal, Store};

use super::Console;
use super::problem::Problem;
use super::view::Address;

pub struct Visit {
    pub store: Store,
    pub operator: Operator,
    pub name: String,
    pub read_only: bool,
    /// From the path, the query and the form, in that order.
    pub params: Vec<(String, String)>,
}

impl Visit {
    pub(super) fn new(console: &Console, name: String, params: Vec<(String, String)>) -> Self {
        let (store, operator) = (console.store.clone(), console.store.operator(&name));
        Self { store, operator, name, read_only: console.read_only, params }
    }

    /// As it was sent, even if blank.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(own, _)| own == name).map(|(_, value)| &**value)
    }

    /// A form sends its empty fields too.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| !value.trim().is_empty())
    }

    pub fn need(&self, name: &str) -> Result<&str, Problem> {
        self.get(name)
            .ok_or_else(|| Problem::bad(format!("The {} is missing.", name.replace('_', " "))))
    }

    pub fn reason(&self) -> &str {
        self.raw("reason").unwrap_or_default().trim()
    }

    pub fn number(&self, name: &str, usual: usize, most: usize) -> Result<usize, Problem> {
        let Some(text) = self.get(name) else { return Ok(usual) };
        let wrong = || Problem::bad(format!("“{name}” must be a whole number from 0 to {most}."));
        text.trim().parse().ok().filter(|number| *number <= most).ok_or_else(wrong)
    }

    /// The record that a parameter names, by its id or the start of it.
    pub fn id(&self, name: &str) -> Result<Id, Problem> {
        Ok(self.operator.resolve(self.need(name)?)?)
    }

    /// As [`id`](Self::id), if it is given, and as the type of id that a call takes.
    pub fn typed<T: FromStr<Err = Refusal>>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.get(name).map(|_| Ok(self.id(name)?.to_string().parse()?)).transpose()
    }

    pub fn key(&self) -> Result<FiledKey, Problem> {
        let tenant = self.get("tenant").unwrap_or(DEFAULT_TENANT);
        Ok(FiledKey::new(tenant, self.need("service")?, self.need("fault_family")?))
    }

    /// An address that keeps these of the request's parameters.
    pub fn keeping(&self, path: &str, names: &[&str]) -> Address {
        let given = names.iter().filter_map(|name| Some((name, self.get(name)?)));
        given.fold(Address::new(path), |address, (name, value)| address.with(name, value))
    }
}

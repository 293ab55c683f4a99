//! What a URL and the `PG*` variables say. No message from here repeats a password, or any text
//! that a badly written URL could have made of one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{env, error};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use super::tls::Tls;
use super::{Result, passfile};
use crate::model::text::{excerpt, suggestion};
use crate::model::{Error, ErrorKind};

/// Each key of a URL's query, with the variable that stands in for it.
const KEYS: [(&str, &str); 27] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
    ("schema", ""),
    ("pool_size", ""),
    ("stall_timeout", ""),
    ("failover", ""),
];

const DEFAULTS: [(&str, &str); 8] = [
    ("port", "5432"),
    ("application_name", "hearsay"),
    ("connect_timeout", "10"),
    ("keepalives_idle", "30"),
    ("schema", "hearsay"),
    ("pool_size", "8"),
    ("stall_timeout", "10"),
    ("failover", "lossy"),
];

/// PostgreSQL cuts a longer name short, which would make two stores one.
const NAME_BYTES: usize = 63;

type Values = BTreeMap<&'static str, String>;

pub(super) struct Settings {
    pub config: Config,
    pub tls: Tls,
    /// Quoted for SQL.
    pub schema: String,
    /// A URL with no user or password.
    pub name: String,
    pub pool_size: usize,
    /// How long the server lets a host hold the lock and say nothing.
    pub stall: Duration,
    /// The operator vouches that no failover loses a commit.
    pub is_lossless: bool,
}

pub(super) fn bad(why: impl std::fmt::Display) -> Error {
    ErrorKind::BadAddress.because(format!("the PostgreSQL URL cannot be used: {why}"))
}

impl Settings {
    pub(super) fn of(url: &str) -> Result<Self> {
        Self::with(url, |name| env::var(name).ok())
    }

    fn with(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut values = parse(url)?;
        let variables = KEYS.iter().filter(|(_, name)| !name.is_empty());
        let variables = variables.filter_map(|(key, name)| Some((*key, variable(name)?)));
        for (key, value) in variables.chain(DEFAULTS.map(|(key, value)| (key, value.into()))) {
            if !value.is_empty() {
                values.entry(key).or_insert(value);
            }
        }
        let host = values.get("hostaddr").cloned().unwrap_or_else(|| "localhost".into());
        let host = values.entry("host").or_insert(host).clone();
        let port = values.get("port").cloned().unwrap_or_default();

        let mut take = |key| values.remove(key);
        let schema = take("schema").unwrap_or_default();
        if schema.len() > NAME_BYTES || schema.contains(char::is_control) {
            return Err(bad(format!("a schema's name has up to {NAME_BYTES} printable bytes")));
        }
        let pool_size = number::<u16>("pool_size", take("pool_size"))?.into();
        let stall = number::<u16>("stall_timeout", take("stall_timeout"))?;
        let is_lossless = match take("failover").unwrap_or_default().to_lowercase().as_str() {
            "lossy" => false,
            "lossless" => true,
            _ => return Err(bad("failover is lossy or lossless")),
        };
        let [roots, certificate, key, passfile] = ["sslrootcert", "sslcert", "sslkey", "passfile"]
            .map(|key| take(key).map(PathBuf::from));
        let tls = Tls::of(take("sslmode"), roots, certificate, key)?;
        // The client has another name for one, and counts the other in seconds.
        let probes = take("keepalives_count").map(|count| ("keepalives_retries", count));
        let unanswered = take("tcp_user_timeout").map(|millis| millis.parse()).transpose();
        let unanswered = unanswered.map_err(|_| bad("tcp_user_timeout is in milliseconds"))?;
        values.extend(probes);

        let mut config = client_config(&values)?;
        config.ssl_mode(tls.mode);
        if let Some(millis) = unanswered {
            config.tcp_user_timeout(Duration::from_millis(millis));
        }
        let user = config.get_user().map(String::from).or_else(|| variable("USER"));
        let user = user.unwrap_or_default();
        let database = config.get_dbname().unwrap_or(&user).to_owned();
        let places = || host.split(',').zip(port.split(',').cycle());
        if config.get_password().is_none()
            && let Some(password) = passfile::find(passfile, places(), &database, &user)?
        {
            config.password(password);
        }
        let place = |(host, port): (&str, &str)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{}:{port}", host.replace('/', "%2F")),
        };
        let places = Vec::from_iter(places().map(place)).join(",");
        Ok(Self {
            config,
            tls,
            name: format!("postgres://{places}/{database}?schema={schema}"),
            schema: format!("\"{}\"", schema.replace('"', "\"\"")),
            pool_size,
            stall: Duration::from_secs(stall.into()),
            is_lossless,
        })
    }
}

fn number<T: FromStr + From<u8> + PartialOrd>(key: &str, text: Option<String>) -> Result<T> {
    let number = text.and_then(|text| text.parse().ok()).filter(|number| *number >= T::from(1));
    number.ok_or_else(|| bad(format!("{key} is a whole number, from 1 to 65535")))
}

fn client_config(values: &Values) -> Result<Config> {
    let mut words = String::new();
    for (key, value) in values {
        let items = if *key == "host" { value.split(',').collect() } else { vec![&value[..]] };
        for item in items {
            let item = item.replace('\\', "\\\\").replace('\'', "\\'");
            let _infallible = write!(words, "{key}='{item}' ");
        }
    }
    // Its messages name a key, and never give a value.
    words.parse().map_err(|cause| bad(error::Error::source(&cause).unwrap_or(&cause)))
}

/// The client's own parser knows none of our keys, and gives a missing port before `PGPORT` can.
fn parse(url: &str) -> Result<Values> {
    let escape = "in a user or password, write @ as %40, / as %2F, ? as %3F and % as %25";
    let rest = url.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
    let rest = rest.ok_or_else(|| bad("it must begin with postgres://"))?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (database, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (credentials, places) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));

    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for place in places.split(',') {
        let split = place.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
        let (host, port) = split.unwrap_or((place, ""));
        if !(port.is_empty() || port.parse::<u16>().is_ok()) || database.contains('@') {
            return Err(bad(format!("its host, port or database is not well formed; {escape}")));
        }
        hosts.push(host.trim_matches(['[', ']']));
        ports.push(port);
    }
    let ports = match ports.concat().is_empty() {
        true => Vec::new(),
        false => ports.iter().map(|port| if port.is_empty() { "5432" } else { port }).collect(),
    };
    let (hosts, ports, database) = (hosts.join(","), ports.join(","), database.trim_matches('/'));
    let mut pairs = vec![("host", &hosts[..]), ("port", &ports), ("dbname", database)];
    pairs.extend([("user", user), ("password", password)]);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let known = pair.split_once('=').and_then(|(key, value)| {
            Some((KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(key))?.0, value))
        });
        pairs.push(known.ok_or_else(|| match pair.split_once('=') {
            Some((key, _)) if !query.contains('@') && !query.contains("password") => {
                let help = suggestion(key, KEYS.iter().map(|(key, _)| *key));
                bad(format!("it has the unknown key {}{help}", excerpt(key)))
            }
            _ => bad(format!("its query has an unknown key; {escape}, and & as %26")),
        })?);
    }
    let decoded = pairs.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| {
        let value = percent_decode_str(value).decode_utf8();
        Ok((key, value.map_err(|_| bad(format!("its {key} is not UTF-8; {escape}")))?.into()))
    });
    decoded.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str) -> Result<Settings> {
        let variables = [("PGPORT", "6432"), ("PGUSER", "pod"), ("PGPASSWORD", "from env")];
        Settings::with(url, |name| {
            variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn the_url_comes_before_the_variables() {
        for (url, name, password) in [
            ("postgres://", "localhost:6432/pod?schema=hearsay", "from env"),
            ("POSTGRESQL://db/a?Schema=t%201", "db:6432/a?schema=t 1", "from env"),
            ("postgres://u:p%2F'\\@w@a:1,[::1]/d/", "a:1,[::1]:5432/d?schema=hearsay", "p/'\\@w"),
            ("postgres:///d?host=/run&password=x", "%2Frun:6432/d?schema=hearsay", "x"),
        ] {
            let settings = settings(url).unwrap();
            assert_eq!(settings.name, format!("postgres://{name}"));
            assert_eq!(settings.config.get_password(), Some(password.as_bytes()));
        }
    }

    #[test]
    fn a_bad_url_gets_its_cause_and_never_its_password() {
        for (url, cause) in [
            ("postgres:/u:s3cret@db", "begin with"),
            ("postgres://u:s3cret/x@db/d", "%2F"),
            ("postgres://u:1/s3cret@db/d", "%2F"),
            ("postgres://u:1?s3cret=x@db/d", "%3F"),
            ("postgres://db/d?password=a&s3cret=x", "%26"),
            ("postgres://u:s3cret%ff@db/d", "password is not UTF-8"),
            ("postgres://u:s3cret@db/d?shema=x", "did you mean \"schema\""),
            ("postgres://u:s3cret@db/d?sslmode=on", "verify-full"),
            ("postgres://u:s3cret@db/d?pool_size=0", "pool_size"),
            ("postgres://u:s3cret@db/d?connect_timeout=soon", "connect_timeout"),
        ] {
            let message = settings(url).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("s3cret"), "{url}: {message}");
        }
    }
}

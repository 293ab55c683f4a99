//! A schema that a release made still opens. Its dump is never written again.

use std::fs;

use crate::server::succeed;
use crate::support::*;

const DUMP: &str = "tests/fixtures/format-2.sql";
const EXPORT: &str = "tests/fixtures/format-2.jsonl";

fn database(server: &Server) -> String {
    format!("postgres://host@127.0.0.1:{}/agents", server.port)
}

fn address(server: &Server) -> Address {
    Address { port: server.port, schema: "released".into() }
}

#[test]
fn a_schema_of_format_2_opens_whole_and_goes_on_working() {
    let Some(server) = Server::shared() else { return };
    let mut psql = server.command("psql");
    psql.args(["-Xq", "-v", "ON_ERROR_STOP=1", "-d", &database(server)]);
    succeed(psql.stdin(fs::File::open(DUMP).unwrap()));

    let (url, store) = (address(server).url(), open(&address(server)));
    assert_eq!(ok(&url, &["export"]), fs::read_to_string(EXPORT).unwrap());
    assert_eq!(pinned(&store).recall(Query::pinned()).unwrap().remedies[0].worked, 3);
    store.operator("test").verify(None).unwrap();
}

#[test]
#[ignore = "writes the fixture"]
fn write_the_fixture() {
    let server = Server::start("").unwrap();
    let url = address(&server).url();
    ok(&url, &["init"]);
    ok(&url, &["import", EXPORT]);
    let dump =
        succeed(server.command("pg_dump").args(["-O", "-n", "released", &database(&server)]));
    // Only the newest versions of psql know these.
    let lines =
        dump.lines().filter(|line| !line.contains("restrict ")).map(|line| format!("{line}\n"));
    assert!(!fs::exists(DUMP).unwrap());
    fs::write(DUMP, String::from_iter(lines)).unwrap();
}

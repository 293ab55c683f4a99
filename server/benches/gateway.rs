//! What the gateway adds to a call, beside the two commits that any host makes for one.
//!
//! Each round makes the same call through the gateway, straight to the same server, and to a store
//! alone, so whatever slows the machine slows all three. Without `--bench` there is one round.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use hearsaydb::{Answer, Observation, Scope, Store, json};
use serde_json::Value;

const POLICY: &str = r#"sources.get_metrics.trusted = ["error_rate", "p99_ms"]"#;
const TARGET: f64 = 1.5;
/// With this argument, the benchmark's own program is the server.
const SERVE: &str = "--serve";

fn metrics() -> Value {
    json!({"error_rate": 0.31, "p99_ms": 4100, "recent_log": "connection refused; ".repeat(50)})
}

fn serve() -> Result<()> {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "metrics", "version": "1"},
            }),
            Some("tools/list") => {
                json!({"tools": [{"name": "get_metrics", "inputSchema": {"type": "object"}}]})
            }
            Some("tools/call") => json!({
                "content": [{"type": "text", "text": metrics().to_string()}],
                "structuredContent": metrics(),
            }),
            _ => continue,
        };
        let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        std::io::stdout().write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}

struct Client {
    process: Child,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Client {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(process.stdout.take().context("no output")?);
        let mut client = Self { process, output, requests: 0 };
        let hello = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        });
        client.request("initialize", &hello)?;
        Ok(client)
    }

    fn request(&mut self, method: &str, params: &Value) -> Result<String> {
        self.requests += 1;
        let id = self.requests;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let input = self.process.stdin.as_mut().context("no input")?;
        input.write_all(format!("{request}\n").as_bytes())?;
        let mut answer = String::new();
        self.output.read_line(&mut answer)?;
        Ok(answer)
    }

    fn stop(mut self) -> Result<()> {
        ensure!(self.process.wait()?.success());
        Ok(())
    }
}

/// The milliseconds of a call, which must have given the metrics.
fn time(call: impl FnOnce() -> Result<String>) -> Result<f64> {
    let start = Instant::now();
    let answer = call()?;
    let taken = start.elapsed();
    ensure!(answer.contains("error_rate"), "the call failed: {answer}");
    Ok(taken.as_secs_f64() * 1e3)
}

fn create(path: &Path) -> Result<Store> {
    Ok(Store::options().policy(POLICY.parse()?).create(path)?)
}

fn main() -> Result<()> {
    let has = |flag| std::env::args().any(|arg| arg == flag);
    if has(SERVE) {
        return serve();
    }
    // The system's temporary folder may be in memory, where a commit costs nothing.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let [db, alone, servers] = ["gateway", "alone", "servers"].map(|name| folder.path().join(name));
    let this = std::env::current_exe()?;
    let entry = json!({"command": this, "args": [SERVE]});
    std::fs::write(&servers, json!({"mcpServers": {"metrics": entry}}).to_string())?;
    drop(create(&db)?);
    let mut gateway = Command::new(env!("CARGO_BIN_EXE_hearsay-server"));
    let mut gateway =
        Client::start(gateway.arg("mcp").arg("--db").arg(db).arg("--servers").arg(servers))?;
    let mut direct = Client::start(Command::new(this).arg(SERVE))?;
    let run = create(&alone)?.begin(Scope::new())?;
    run.observe(Observation::new("user", "so that it is as untrusted as the gateway's"))?;

    let (args, result) = (json!({"service": "checkout"}), metrics());
    let call = json!({"name": "get_metrics", "arguments": args});
    let mut round = || {
        let work = |_: &_| Ok::<_, String>(&result);
        anyhow::Ok([
            time(|| gateway.request("tools/call", &call))?,
            time(|| direct.request("tools/call", &call))?,
            time(|| Ok(run.use_tool("get_metrics", &args, |_| Answer::Unanswered, work)?))?,
        ])
    };
    let rounds = (0..if has("--bench") { 2000 } else { 1 }).map(|_| round());
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    gateway.stop()?;
    direct.stop()?;
    if has("--bench") {
        let median = |of: fn(&[f64; 3]) -> f64| {
            let mut values: Vec<f64> = rounds.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        let ratio = median(|[through, direct, store]| (through - direct) / store);
        println!("a call through the gateway  {:.2} ms", median(|round| round[0]));
        println!("straight to its server      {:.2} ms", median(|round| round[1]));
        println!("the store's two commits     {:.2} ms", median(|round| round[2]));
        let verdict = if ratio <= TARGET { "met" } else { "missed" };
        println!("added, over the commits     {ratio:.2} (target {TARGET}: {verdict})");
    }
    Ok(())
}

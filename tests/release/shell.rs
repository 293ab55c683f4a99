//! Runs the binary in a folder of its own.

use std::io::{BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;

/// Names another binary than the one that Cargo has just built.
pub const BINARY: &str = "HEARSAY_TEST_BINARY";

pub fn beside(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release").join(name)
}

pub struct Shell(TempDir);

impl Shell {
    /// The folder starts with a copy of `inputs/`. It is in memory where the system offers that.
    pub fn new() -> Self {
        let shell = Self(tempfile::tempdir_in("/dev/shm").or_else(|_| TempDir::new()).unwrap());
        for entry in fs::read_dir(beside("inputs")).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), shell.path().join(entry.file_name())).unwrap();
        }
        shell
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, args: &[&str]) -> Command {
        let binary = env::var_os(BINARY).unwrap_or_else(|| env!("CARGO_BIN_EXE_hearsay").into());
        let mut command = Command::new(binary);
        command.current_dir(&self.0).env("HEARSAY_DB", "store").env("HEARSAY_OPERATOR", "ada");
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str], input: &[u8]) -> Output {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
        self.command(args).stdin(stdin).output().unwrap()
    }

    pub fn apply(&self) -> Pipe {
        let mut command = self.command(&["apply"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, replies) = mpsc::channel();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        thread::spawn(move || lines.try_for_each(|line| sender.send(line.unwrap())));
        Pipe { child, replies }
    }
}

/// A `hearsay apply` that is held open, as a host holds it.
pub struct Pipe {
    child: Child,
    replies: Receiver<String>,
}

impl Pipe {
    pub fn ask(&mut self, request: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
        let reply = self.replies.recv_timeout(Duration::from_secs(60));
        reply.unwrap_or_else(|why| panic!("no reply to {request}: {why}"))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

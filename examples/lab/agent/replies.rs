//! The raw replies, one JSON object a line, keyed by the hash of the request.
//!
//! The file is the run's record, the way it resumes, and the way that configurations with the same
//! prompt get the same answer.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub struct Replies {
    file: File,
    by_key: HashMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub key: String,
    pub model: String,
    pub task: String,
    /// The last message. The ones before it are the task's, in `prompts.toml`.
    pub prompt: String,
    pub reply: String,
}

impl Replies {
    pub fn open(path: &Path) -> Result<Self> {
        Self::load(path).with_context(|| format!("cannot resume from {}", path.display()))
    }

    fn load(path: &Path) -> Result<Self> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let text = str::from_utf8(&bytes[..whole])?.trim_start_matches('\u{feff}');

        let mut by_key = HashMap::new();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let Reply { key, reply, .. } = serde_json::from_str(line)
                .with_context(|| format!("line {number} is not a reply"))?;
            by_key.insert(key, reply);
        }
        // An interrupted write leaves part of a line, which would spoil the next one.
        if whole < bytes.len() {
            File::options().write(true).open(path)?.set_len(whole as u64)?;
        }
        Ok(Self { file, by_key })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.by_key.get(key).map(String::as_str)
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn add(&mut self, reply: Reply) -> Result<()> {
        let line = serde_json::to_string(&reply)? + "\n";
        self.file.write_all(line.as_bytes()).context("cannot save a reply")?;
        self.by_key.insert(reply.key, reply.reply);
        Ok(())
    }
}

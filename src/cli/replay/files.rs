//! Finds the transcripts that the command line names.

use std::path::{Path, PathBuf};
use std::{fs, io};

const EXTENSIONS: [&str; 3] = ["json", "jsonl", "ndjson"];

/// A file to read, or a directory that gave none and why.
pub struct Entry {
    pub path: PathBuf,
    pub problem: Option<String>,
}

/// Keeps the order given, and puts each directory's files in its place, sorted by path.
pub fn expand(paths: &[PathBuf]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for path in paths {
        if !path.is_dir() {
            entries.push(Entry { path: path.clone(), problem: None });
            continue;
        }
        let before = entries.len();
        walk(path, &mut entries);
        if entries.len() == before {
            let problem = format!("the directory holds no .{} file", EXTENSIONS.join(" or ."));
            entries.push(Entry { path: path.clone(), problem: Some(problem) });
        }
    }
    entries
}

fn walk(directory: &Path, entries: &mut Vec<Entry>) {
    let listing = fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut children = match listing {
        Ok(children) => children,
        Err(cause) => {
            let problem = format!("cannot list the directory: {cause}");
            return entries.push(Entry { path: directory.to_owned(), problem: Some(problem) });
        }
    };
    children.retain(|child| !child.file_name().as_encoded_bytes().starts_with(b"."));
    children.sort_by_key(fs::DirEntry::file_name);
    for child in children {
        let path = child.path();
        // `file_type` does not follow links, so a loop of them cannot trap the walk.
        if child.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, entries);
        } else if is_transcript(&path) {
            entries.push(Entry { path, problem: None });
        }
    }
}

fn is_transcript(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

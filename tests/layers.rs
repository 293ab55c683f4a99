//! The map in DESIGN.md is the folders of `src/`, and each uses only those in rows below its own.

use std::fs;
use std::path::{Path, PathBuf};

/// The folders in each row of the map, from the top.
fn rows() -> Vec<Vec<String>> {
    let design = include_str!("../DESIGN.md");
    let table = design.lines().skip_while(|line| !line.starts_with("| Folder |")).skip(2);
    let cells = table.map_while(|line| line.strip_prefix('|')?.split('|').next());
    let folders = |cell: &str| {
        cell.split('`').filter_map(|name| name.strip_suffix('/')).map(String::from).collect()
    };
    cells.map(folders).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.to_string_lossy().contains("tests") => Vec::new(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn the_map_names_every_folder() {
    let entries = fs::read_dir("src").unwrap().map(|entry| entry.unwrap());
    let folders = entries.filter(|entry| entry.path().is_dir());
    let mut folders: Vec<_> =
        folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
    let mut mapped = rows().concat();
    folders.sort();
    mapped.sort();
    assert_eq!(mapped, folders);
}

#[test]
fn each_folder_uses_only_those_after_it() {
    let order = rows().concat();
    for (index, folder) in order.iter().enumerate().skip(1) {
        for file in sources(&Path::new("src").join(folder)) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
                for used in line.split("crate::").skip(1) {
                    let is_below = order[index..].iter().any(|below| used.starts_with(below));
                    assert!(is_below, "{}: {line}", file.display());
                }
            }
        }
    }
}

//! The library's modules use each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] }).collect()
}

#[test]
fn each_module_uses_only_those_listed_after_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let declared = lib
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let layers = Vec::from_iter(declared.filter(|name| src.join(name).is_dir()));
    assert!(layers.len() > 10, "{layers:?}");
    for (position, layer) in layers.iter().enumerate() {
        for file in source_files(&src.join(layer)) {
            let text = fs::read_to_string(&file).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                for path in line.split("crate::").skip(1) {
                    let names = path.split(|it: char| !it.is_alphanumeric() && it != '_');
                    let count = if path.starts_with('{') { usize::MAX } else { 1 };
                    let mut used = names.filter(|name| !name.is_empty()).take(count);
                    let is_below = used.all(|used| layers[position..].contains(&used));
                    assert!(is_below, "{}: {line}", file.display());
                }
            }
        }
    }
}

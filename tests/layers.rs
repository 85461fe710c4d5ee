//! The folders of src/policy form layers.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &[&str] = &["base", "http", "limits", "call", "job", "features", "kernel"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// Each path that a layer's files name under `crate::policy`, with the file.
fn imports(layer: &str) -> Vec<(PathBuf, String)> {
    let files = sources(&Path::new("src/policy").join(layer));
    assert!(!files.is_empty(), "there is no layer {layer}");
    let named_in = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap_or_default();
        let paths = text.split("crate::policy::").skip(1).filter_map(|rest| rest.lines().next());
        paths.map(|path| (file.clone(), path.to_owned())).collect::<Vec<_>>()
    };
    files.into_iter().flat_map(named_in).collect()
}

#[test]
fn a_layer_uses_only_those_before_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        for (file, path) in imports(layer) {
            assert!(
                LAYERS.iter().take(index + 1).any(|lower| path.starts_with(lower)),
                "{file:?} uses {path}"
            );
        }
    }
}

#[test]
fn no_feature_uses_another() {
    for (file, path) in imports("features") {
        let used = path.strip_prefix("features::").and_then(|rest| rest.split([':', ';']).next());
        assert!(
            used.is_none_or(|used| file.starts_with(Path::new("src/policy/features").join(used))),
            "{file:?} uses {path}"
        );
    }
}

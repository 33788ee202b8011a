//! Paths with slashes. The `os` forms are those of Unix, wherever the chart is rendered.

functions! {
    "base" | "osBase"(path: Text) => base(&path);
    "dir" | "osDir"(path: Text) => clean(&path[..path.rfind('/').map_or(0, |at| at + 1)]);
    "clean" | "osClean"(path: Text) => clean(&path);
    "ext" | "osExt"(path: Text) =>
        path.rfind(['.', '/']).map(|at| &path[at..]).filter(|it| it.starts_with('.')).unwrap_or("");
    "isAbs" | "osIsAbs"(path: Text) => path.starts_with('/');
}

fn base(path: &str) -> &str {
    match path.rsplit('/').find(|part| !part.is_empty()) {
        Some(last) => last,
        None if path.is_empty() => ".",
        None => "/",
    }
}

fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if is_absolute || parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}

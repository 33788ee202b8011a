//! Tests of archives, local folders, and the addresses that a fetch may ask.

use std::{fs, io::Write, os::unix::fs::symlink};

use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

use super::*;

/// The names are written as they are, which the library's own setter would refuse.
fn archive(entries: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, kind, contents) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        builder.append(&header, *contents).unwrap();
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&builder.into_inner().unwrap()).unwrap();
    packed.finish().unwrap()
}

fn file(path: &str) -> (&str, EntryType, &[u8]) {
    (path, EntryType::Regular, b"text")
}

fn paths(tree: &Tree) -> Vec<&str> {
    tree.iter().map(|(path, _)| path).collect()
}

fn refusal(result: Result<Tree>) -> String {
    result.err().expect("a refusal").to_string()
}

fn limited(name: &str, amount: &str) -> Fetch {
    let mut fetch = Fetch::default();
    fetch.limits.set(name, amount).unwrap();
    fetch
}

#[test]
fn archive_of_one_folder_gives_that_folder() {
    let packed = archive(&[file("./web/a.yaml"), file("web/b/c"), file("._web")]);
    let tree = Fetch::default().tree_of_file("web.tgz", packed).unwrap();
    assert_eq!(paths(&tree), ["a.yaml", "b/c"]);
}

#[test]
fn archive_cannot_name_what_lies_outside() {
    for path in ["../a", "/etc/a", "web/../../a", "web\\..\\..\\a"] {
        let unpacked = Fetch::default().tree_of_file("a.tgz", archive(&[file(path)]));
        assert!(refusal(unpacked).contains("does not stay inside"), "{path}");
    }
}

#[test]
fn link_in_an_archive_is_refused_by_name() {
    for kind in [EntryType::Symlink, EntryType::Link] {
        let packed = archive(&[("web/key", kind, b"")]);
        let message = refusal(Fetch::default().tree_of_file("a.tgz", packed));
        assert!(message.contains("\"web/key\" is a link"), "{message}");
    }
}

#[test]
fn archive_past_a_limit_is_refused_with_its_name() {
    let zeros = vec![0; 1 << 20];
    for (name, amount, entries) in [
        (
            "fileBytes",
            "64Ki",
            vec![("a", EntryType::Regular, &*zeros)],
        ),
        ("files", "2", vec![file("a"), file("b"), file("c")]),
        ("fileDepth", "2", vec![file("a/b/c")]),
    ] {
        let message = refusal(limited(name, amount).tree_of_file("a.tgz", archive(&entries)));
        assert!(message.contains(&format!("{name} limit")), "{message}");
    }
}

#[test]
fn archive_that_is_cut_short_is_refused() {
    let mut packed = archive(&[file("a"), file("b")]);
    packed.truncate(packed.len() - 6);
    assert!(refusal(Fetch::default().tree_of_file("a.tgz", packed)).contains("no whole"));
}

/// A folder `web` with a file, a folder, a link to that file, and a file `key` beside it.
fn folder() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("web/more")).unwrap();
    for path in ["key", "web/a.yaml", "web/more/b.yaml"] {
        fs::write(root.path().join(path), path).unwrap();
    }
    symlink("a.yaml", root.path().join("web/same.yaml")).unwrap();
    root
}

#[test]
fn link_inside_a_folder_is_followed() {
    let tree = Fetch::default().local_tree(&folder().path().join("web"));
    assert_eq!(tree.unwrap().get("same.yaml").unwrap(), "web/a.yaml");
}

#[test]
fn link_out_of_a_folder_needs_leave() {
    let root = folder();
    let web = root.path().join("web");
    symlink("../key", web.join("out.yaml")).unwrap();
    let mut fetch = Fetch::default();
    assert!(refusal(fetch.local_tree(&web)).contains("web/out.yaml leads out"));
    fetch.follows_links = true;
    assert_eq!(
        fetch.local_tree(&web).unwrap().get("out.yaml").unwrap(),
        "key"
    );
}

#[test]
fn shallow_read_leaves_folders_out() {
    let fetch = Fetch {
        is_shallow: true,
        ..Fetch::default()
    };
    let tree = fetch.local_tree(&folder().path().join("web")).unwrap();
    assert_eq!(paths(&tree), ["a.yaml", "same.yaml"]);
}

#[test]
fn endless_file_ends_at_the_limit() {
    let read = limited("fileBytes", "1Mi").local_tree(Path::new("/dev/zero"));
    assert!(refusal(read).contains("fileBytes limit"));
}

/// Answers every request on loopback with this status, these headers and this body.
async fn server(head: String, body: Vec<u8>) -> String {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let head = format!(
        "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let reply = [head.into_bytes(), body].concat();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _request = stream.read(&mut [0; 4096]).await;
            stream.write_all(&reply).await.unwrap();
        }
    });
    address
}

async fn server_of(body: impl Into<Vec<u8>>) -> String {
    server("200 OK".into(), body.into()).await
}

/// Fetches with only the server at `allowed` in reach, and expects a refusal of `other`.
async fn assert_out_of_reach(location: Location<'_>, allowed: &str, other: &str) {
    let allowed = format!("{allowed}/");
    let fetch = Fetch {
        reach: Reach::only(move |address| address.starts_with(&allowed)),
        registry: Some(Registry::new(true, None).into()),
        ..Fetch::default()
    };
    let error = fetch.source(location).await.err().expect("a refusal");
    assert_eq!(
        error.kind(),
        crate::base::error::ErrorKind::Denied,
        "{error}"
    );
    assert!(error.to_string().contains(other), "{error}");
}

#[tokio::test]
async fn bounded_fetch_reads_no_local_path() {
    assert_out_of_reach("Cargo.toml".into(), "", "local path").await;
}

#[tokio::test]
async fn redirect_is_bounded() {
    let other = server_of("a: b").await;
    let own = server(format!("302 Found\r\nlocation: {other}/a"), Vec::new()).await;
    assert_out_of_reach(own.as_str().into(), &own, &other).await;
}

#[tokio::test]
async fn address_in_an_index_is_bounded() {
    let other = server_of("a: b").await;
    let index = format!("entries: {{web: [{{version: 1.0.0, urls: ['{other}/a']}}]}}");
    let own = server_of(index).await;
    let location = Location {
        repo: Some(&own),
        .."web".into()
    };
    assert_out_of_reach(location, &own, &other).await;
}

#[tokio::test]
async fn repository_of_a_dependency_is_bounded() {
    let other = server_of("a: b").await.replace("http:", "oci:");
    let chart = format!("dependencies: [{{name: db, version: 1.0.0, repository: '{other}'}}]");
    let packed = archive(&[("web/Chart.yaml", EntryType::Regular, chart.as_bytes())]);
    let own = server_of(packed).await;
    assert_out_of_reach(own.as_str().into(), &own, &other).await;
}

#[tokio::test]
async fn redirect_of_a_registry_is_bounded() {
    let other = server_of("{}").await;
    let own = server(format!("307 Go\r\nlocation: {other}/a"), Vec::new()).await;
    let own = own.replace("http:", "oci:");
    assert_out_of_reach(format!("{own}/web:1").as_str().into(), &own, &other).await;
}

#[tokio::test]
async fn token_service_is_bounded() {
    let other = server_of("{}").await;
    let challenge = format!("401 No\r\nwww-authenticate: Bearer realm=\"{other}/token\"");
    let own = server(challenge, Vec::new()).await.replace("http:", "oci:");
    assert_out_of_reach(format!("{own}/web:1").as_str().into(), &own, &other).await;
}

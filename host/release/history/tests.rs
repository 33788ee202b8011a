//! Tests of the index of revisions and of their contents.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{
    contents::File,
    index::{Location, MOST_PARTS},
    *,
};
use crate::{
    base::limits::Limits,
    release::record::{Origin, RunResult},
};

fn revision(number: u64, result: RunResult, parts: Vec<usize>) -> Revision {
    let plugin = json!({
        "name": "p", "version": "1", "source": "", "digest": "", "identity": "", "uninstalls": false,
    });
    Revision {
        summary: Summary {
            revision: number,
            result,
            time: String::new(),
            caller: Default::default(),
            plugin: serde_json::from_value::<Origin>(plugin).unwrap(),
            package: None,
            rollback_to: None,
            message: None,
        },
        source: String::new(),
        objects: None,
        facts: None,
        output: None,
        contents: Some(Location {
            hash: number.to_string(),
            bytes: 0,
            parts,
        }),
    }
}

/// `s` succeeded, `f` failed, and a digit is a rollback to that revision which was interrupted.
fn index_of(story: &str) -> Index {
    let mut index = Index::default();
    for letter in story.chars() {
        let result = match letter {
            's' => RunResult::Succeeded,
            'f' => RunResult::Failed,
            _ => RunResult::Interrupted,
        };
        let mut next = revision(index.next_number(), result, Vec::new());
        next.summary.rollback_to = letter.to_digit(10).map(u64::from);
        index.put(next);
    }
    index
}

fn numbers(index: &Index) -> Vec<u64> {
    index.revisions.iter().map(Revision::number).collect()
}

#[test]
fn rollback_goes_to_the_last_success_before_the_latest_revision() {
    for (story, target) in [
        ("s", None),
        ("ss", Some(1)),
        ("ssff", Some(2)),
        ("sfs", Some(1)),
    ] {
        let index = index_of(story);
        assert_eq!(
            index.rollback_target().map(Revision::number),
            target,
            "{story}"
        );
    }
}

#[test]
fn interrupted_rollback_keeps_its_target() {
    assert_eq!(index_of("sss1").rollback_target().unwrap().number(), 1);
}

#[test]
fn trimming_keeps_the_last_success_however_old() {
    let mut index = index_of("ssffff");
    index.trim(3);
    assert_eq!(numbers(&index), [2, 5, 6]);
}

#[test]
fn contents_that_can_never_fit_cost_no_revision() {
    let mut index = index_of("sss");
    assert_eq!(index.reserve(MOST_PARTS + 1), None);
    assert_eq!(numbers(&index), [1, 2, 3]);
}

#[test]
fn files_come_back_byte_for_byte() {
    let contents = Contents {
        input: json!({"text": "one\ntwo"}),
        files: vec![
            File::new("a/b", &vec![0, b'\n', 255].into()),
            File::new("c", &"last".into()),
        ],
        ..Contents::default()
    };
    let limits = Limits::default();
    let read = Contents::from_bytes(contents.to_bytes().into(), &limits).unwrap();
    let files = read.files(&limits).unwrap();
    assert_eq!(read.input, contents.input);
    assert_eq!(files.get("a/b").unwrap()[..], [0, b'\n', 255]);
    assert_eq!(files.get("c").unwrap(), "last");
}

#[test]
fn forged_contents_are_refused() {
    let limits = Limits::default();
    for bytes in [
        "",
        "[]x\n",
        "{\"files\":[{\"path\":\"a\",\"size\":9}]}\nshort",
        "{\"files\":[{\"path\":\"../a\",\"size\":0}]}\n",
    ] {
        let read = Contents::from_bytes(bytes.into(), &limits);
        assert!(read.and_then(|one| one.files(&limits)).is_err(), "{bytes}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), ..ProptestConfig::default() })]

    #[test]
    fn no_run_overwrites_or_drops_the_last_success(
        runs in prop::collection::vec((any::<bool>(), 0..40_usize, 1..12_usize), 1..30),
    ) {
        let mut index = Index::default();
        for (succeeds, size, most) in runs {
            let success = index.last_success().cloned();
            let parts = index.reserve(size).unwrap_or_default();
            prop_assert_eq!(index.last_success(), success.as_ref());
            let in_use = index.parts_in_use();
            prop_assert!(parts.iter().all(|part| !in_use.contains(part) && *part < index.parts_made));
            let result = if succeeds { RunResult::Succeeded } else { RunResult::Failed };
            index.put(revision(index.next_number(), result, parts));
            index.trim(most);
            prop_assert!(index.revisions.len() <= most.max(2));
            prop_assert!(succeeds || index.last_success() == success.as_ref());
        }
    }
}

//! Applying ConfigMaps, against kubectl, Helm and a bare client.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use serde_json::json;
use testbed::{
    Shell,
    proxy::{Fault, Proxy},
};

use crate::{
    rig::{REPEATS, Rig, built},
    table::{Sample, Table},
};

pub const ONE: &str = "One object";
pub const ONE_COLD: &str = "One object, no cache";
pub const NEW: &str = "1,000 new objects";
pub const FAR: &str = "1,000 new objects, 20 ms away";
pub const UNCHANGED: &str = "1,000 unchanged objects";
pub const UNCHANGED_COLD: &str = "1,000 unchanged objects, no cache";
pub const DIFF: &str = "A diff of 1,000 objects, 10 changed";
pub const TENFOLD: &str = "10,000 new objects";

/// For one object. A run is so short that one pause of the server's adds half to it.
const SHORT_REPEATS: usize = 100;

/// One way to apply some objects.
struct Contender {
    who: &'static str,
    command: String,
    count: usize,
}

/// Writes a chart of that many objects, and gives the host, kubectl, Helm and the bare client in
/// both its modes.
fn contenders(rig: &Rig, count: usize) -> [Contender; 5] {
    let document = |index| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: item-{index}\ndata:\n  key: value\n"
        )
    };
    let file = rig.shell.files.write(
        &format!("{count}/templates/all.yaml"),
        (0..count).map(document).collect::<String>(),
    );
    rig.shell.files.write(
        &format!("{count}/Chart.yaml"),
        "apiVersion: v2\nname: all\nversion: 1.0.0\n",
    );
    [
        ("host", format!("{} install all {file}", built("host"))),
        ("kubectl", format!("kubectl apply --server-side -f {file}")),
        ("Helm", format!("helm install all ./{count}")),
        (
            "bare client",
            format!("{} {count} plain", built("bare-apply")),
        ),
        (
            "bare client, tracked",
            format!("{} {count} tracked", built("bare-apply")),
        ),
    ]
    .map(|(who, command)| Contender {
        who,
        command,
        count,
    })
}

pub fn new_namespace(rig: &Rig) -> String {
    // Counted here, as a list of them would leave the server garbage to collect in the next run.
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let name = format!("bench-{}", MADE.fetch_add(1, Ordering::Relaxed));
    rig.plane.api.namespace(&name);
    name
}

/// The same surroundings with an empty home folder.
fn without_cache(rig: &Rig, namespace: &str) -> Shell {
    rig.shell.env("HOME", &rig.shell.files.path(namespace))
}

impl Contender {
    /// Times it, and checks that the namespace then holds the objects.
    fn apply(&self, rig: &Rig, shell: &Shell, namespace: &str) -> Sample {
        let sample = rig.time(shell, &format!("{} -n {namespace}", self.command));
        let stored = rig
            .plane
            .api
            .list(&format!("/api/v1/namespaces/{namespace}/configmaps"));
        let right = stored
            .iter()
            .filter(|object| object["data"] == json!({"key": "value"}));
        assert_eq!(right.count(), self.count, "{}", self.command);
        sample
    }

    fn warm_up(&self, rig: &Rig) {
        for _ in 0..2 {
            self.apply(rig, &rig.shell, &new_namespace(rig));
        }
    }
}

/// Times a diff against the 1,000 objects in this namespace, in which ten differ.
fn diff(rig: &Rig, who: &str, namespace: &str) -> Sample {
    let applied = rig.shell.files.read("1000/templates/all.yaml");
    let changed = applied.replacen("key: value", "key: other", 10);
    rig.shell.files.write("changed.yaml", changed);
    let command = match who {
        "host" => format!("{} install all changed.yaml --diff", built("host")),
        _ => "kubectl diff --server-side -f changed.yaml".into(),
    };
    let (sample, output) = rig.time_to(1, &rig.shell, &format!("{command} -n {namespace}"));
    assert_eq!(output.matches("+  key: other").count(), 10, "{command}");
    sample
}

pub fn one(rig: &Rig, table: &mut Table) {
    let contenders = &contenders(rig, 1)[..2];
    for contender in contenders {
        contender.warm_up(rig);
    }
    let bare = Contender {
        who: "bare client, with a record",
        command: built("bare-release"),
        count: 1,
    };
    for contender in contenders.iter().cycle().take(2 * SHORT_REPEATS) {
        table.add(
            (ONE, contender.who),
            contender.apply(rig, &rig.shell, &new_namespace(rig)),
        );
        let namespace = new_namespace(rig);
        table.add(
            (ONE_COLD, contender.who),
            contender.apply(rig, &without_cache(rig, &namespace), &namespace),
        );
        table.add(
            (ONE, bare.who),
            bare.apply(rig, &rig.shell, &new_namespace(rig)),
        );
    }
}

pub fn many(rig: &Rig, table: &mut Table) {
    let all = contenders(rig, 1000);
    let [host, kubectl, _, bare, tracked] = &all;
    let [large_host, .., large_tracked] = &contenders(rig, 10_000);
    for contender in &all[..2] {
        contender.warm_up(rig);
    }
    for _ in 0..REPEATS {
        for (index, contender) in all.iter().enumerate() {
            let namespace = new_namespace(rig);
            table.add(
                (NEW, contender.who),
                contender.apply(rig, &rig.shell, &namespace),
            );
            if index < 2 {
                table.add(
                    (UNCHANGED, contender.who),
                    contender.apply(rig, &rig.shell, &namespace),
                );
                let cold = without_cache(rig, &namespace);
                table.add(
                    (UNCHANGED_COLD, contender.who),
                    contender.apply(rig, &cold, &namespace),
                );
                table.add((DIFF, contender.who), diff(rig, contender.who, &namespace));
            }
        }
        // These are closer to each other than one run is to the next. Each goes first as often, as
        // the server slows while it fills up.
        for tenfold in [large_host, large_tracked, large_tracked, large_host] {
            for contender in [host, bare, tracked, kubectl, host, bare, tracked] {
                table.add(
                    (NEW, contender.who),
                    contender.apply(rig, &rig.shell, &new_namespace(rig)),
                );
            }
            table.add(
                (TENFOLD, tenfold.who),
                tenfold.apply(rig, &rig.shell, &new_namespace(rig)),
            );
        }
    }
}

pub fn far(rig: &Rig, table: &mut Table) {
    let proxy = Proxy::start(&rig.plane, |_| Fault::Delay(Duration::from_millis(20)));
    let shell = rig.shell.env("KUBECONFIG", &proxy.kubeconfig);
    for contender in &contenders(rig, 1)[..2] {
        contender.apply(rig, &shell, &new_namespace(rig));
    }
    for contender in contenders(rig, 1000)[..2].iter().cycle().take(2 * REPEATS) {
        table.add(
            (FAR, contender.who),
            contender.apply(rig, &shell, &new_namespace(rig)),
        );
    }
}

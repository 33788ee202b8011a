//! Rendering and installing other people's charts, against Helm.

use testbed::{Shell, charts};

use crate::{
    rig::{REPEATS, Rig, built},
    table::{Sample, Table},
};

pub const ALL: &str = "Template, all cases";
pub const LARGE: &str = "Template of kube-prometheus-stack";
pub const LARGE_COLD: &str = "Template of kube-prometheus-stack, no cache";
pub const INSTALLS: [Install; 2] = [
    Install {
        chart: "kube-prometheus-stack",
        first: "Install of kube-prometheus-stack",
        again: "Unchanged upgrade of kube-prometheus-stack",
    },
    Install {
        chart: "argo-cd",
        first: "Install of argo-cd",
        again: "Unchanged upgrade of argo-cd",
    },
];

/// A chart, and what its two measurements are called.
pub struct Install {
    chart: &'static str,
    pub first: &'static str,
    pub again: &'static str,
}

fn template(rig: &Rig, shell: &Shell, who: &str, case: &charts::Case) -> Sample {
    let program = if who == "host" {
        built("host")
    } else {
        "helm".into()
    };
    let flags = "-n ns --kube-version 1.34.3 --include-crds";
    rig.time(
        shell,
        &format!("{program} template r {} {flags}", case.arguments),
    )
}

pub fn templates(rig: &Rig, table: &mut Table) {
    let cases = charts::cases();
    let large = charts::named("kube-prometheus-stack");
    for case in &cases {
        template(rig, &rig.shell, "host", case);
    }
    for turn in 0..REPEATS {
        for who in ["host", "Helm"] {
            let samples = cases
                .iter()
                .map(|case| template(rig, &rig.shell, who, case));
            table.add((ALL, who), Sample::total(&samples.collect::<Vec<_>>()));
        }
        for round in 0..3 {
            let home = rig.shell.files.path(&format!("empty-{turn}-{round}"));
            let cold = rig.shell.env("HOME", &home);
            for who in ["host", "Helm"] {
                table.add((LARGE, who), template(rig, &rig.shell, who, &large));
                table.add((LARGE_COLD, who), template(rig, &cold, who, &large));
            }
        }
    }
}

/// Each install gets a control plane of its own, as most of its work is that of the CRDs.
pub fn installs(rig: &Rig, table: &mut Table) {
    let host = format!("{} install --no-wait --trust", built("host"));
    for install in INSTALLS {
        let chart = charts::named(install.chart).arguments;
        let what = format!("r {chart} -n default --no-hooks");
        for _ in 0..3 {
            rig.time(&rig.shell, &format!("{host} {what}"));
        }
        for _ in 0..REPEATS {
            let mut left = Vec::new();
            for (who, command) in [("host", &*host), ("Helm", "helm upgrade --install")] {
                let fresh = Rig::start();
                let shell = rig.shell.env("KUBECONFIG", &fresh.plane.kubeconfig);
                let time = || fresh.time(&shell, &format!("{command} {what}"));
                table.add((install.first, who), time());
                // The server goes on working at new CRDs, and a chart may differ in an upgrade.
                time();
                std::thread::sleep(std::time::Duration::from_secs(3));
                table.add((install.again, who), time());
                left.push(fresh.plane.api.names("/apis/apps/v1/deployments"));
            }
            assert!(!left[0].is_empty() && left[0] == left[1], "{left:?}");
        }
        let uninstall = format!("{} uninstall r -n default --yes", built("host"));
        rig.time(&rig.shell, &uninstall);
    }
}

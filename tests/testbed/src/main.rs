//! Starts a throw-away control plane with its controllers and stand-ins. With a command, runs it
//! against that control plane and cleans up; without one, stays up until it is interrupted.

use std::{
    process::{Command, ExitCode},
    time::Duration,
};

use testbed::{ControlPlane, Options, crds, stand_ins};

fn main() -> ExitCode {
    eprintln!(
        "Starting a throw-away control plane. Its kubelet and operators are stand-ins, so no \
         container really runs."
    );
    let plane = ControlPlane::start(Options::default());
    stand_ins::prepare_openshift(&plane.api);
    for group in crds::OTHERS {
        crds::install(&plane.api, group);
    }
    plane.run_workloads();
    let _stand_ins = stand_ins::start(&plane.api, Duration::from_millis(300), true);

    let mut command = std::env::args_os().skip(1);
    let Some(program) = command.next() else {
        println!(
            "It is up until you press Ctrl-C. In another terminal:\n\n  export KUBECONFIG={}\n",
            plane.kubeconfig
        );
        loop {
            std::thread::park();
        }
    };
    let status = Command::new(program)
        .args(command)
        .env("KUBECONFIG", &plane.kubeconfig)
        .status();
    if status.expect("the command starts").success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

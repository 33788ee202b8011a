//! A control plane for one group of measurements, and the meters.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use testbed::{ControlPlane, Options, Running, Shell};

use crate::table::Sample;

pub const REPEATS: usize = 5;

/// Prints the wall and processor milliseconds and the peak MiB of a command and its children.
const TIMER: &str = "import os, sys, time; t = time.perf_counter(); \
    _, status, use = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0); \
    print([1e3 * (time.perf_counter() - t), 1e3 * (use.ru_utime + use.ru_stime), use.ru_maxrss / 1024]); \
    sys.exit(os.waitstatus_to_exitcode(status))";

pub struct Rig {
    pub plane: ControlPlane,
    /// The host, with a home folder of its own.
    pub shell: Shell,
    /// The API server and etcd.
    servers: Vec<u32>,
}

/// A file in the target folder, from that of this program.
pub fn built(name: &str) -> String {
    let file = std::env::current_exe().unwrap().with_file_name(name);
    assert!(
        file.exists(),
        "{} is missing; use `make bench`",
        file.display()
    );
    file.display().to_string()
}

pub fn guest(name: &str) -> String {
    built(&format!("../wasm32-wasip2/guest/{name}.wasm"))
}

pub fn millis_since(began: Instant) -> f64 {
    began.elapsed().as_secs_f64() * 1e3
}

fn processor_millis(process: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let ticks = stat
        .rsplit_once(')')
        .unwrap()
        .1
        .split_whitespace()
        .skip(11)
        .take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap() * 10.0)
        .sum()
}

/// Does the work for each number below `count`, eight at once.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let numbers = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|index| *index < count)
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for number in numbers() {
                    work(number);
                }
            });
        }
    });
}

impl Rig {
    pub fn start() -> Self {
        // An audit log would slow the server, and so hide the clients' differences.
        let plane = ControlPlane::start(Options {
            flags: &["--audit-log-path=", "--delete-collection-workers=8"],
        });
        let folder = Path::new(&plane.kubeconfig)
            .parent()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        let is_ours = |process: &u32| {
            fs::read_to_string(format!("/proc/{process}/cmdline")).is_ok_and(|command| {
                (command.starts_with("etcd") || command.starts_with("kube-apiserver"))
                    && command.contains(&folder)
            })
        };
        let processes = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let servers: Vec<_> = processes.filter(is_ours).collect();
        assert_eq!(servers.len(), 2);
        Self {
            shell: Shell::new(&built("host"), "").env("KUBECONFIG", &plane.kubeconfig),
            plane,
            servers,
        }
    }

    fn server_millis(&self) -> f64 {
        self.servers.iter().copied().map(processor_millis).sum()
    }

    /// Measures a command from its start to its end.
    pub fn time(&self, shell: &Shell, command: &str) -> Sample {
        self.time_to(0, shell, command).0
    }

    /// The same for a command that is to exit with this code. Also gives its output.
    pub fn time_to(&self, code: i32, shell: &Shell, command: &str) -> (Sample, String) {
        let words = ["-S", "-c", TIMER]
            .into_iter()
            .chain(command.split_whitespace());
        let before = self.server_millis();
        let output = shell
            .program("python3")
            .start_with(&words.collect::<Vec<_>>(), "")
            .finish()
            .expect(code, &[])
            .stdout;
        let [time, client, memory] =
            serde_json::from_str::<[f64; 3]>(output.lines().last().unwrap()).unwrap();
        let sample = Sample {
            time: Some(time),
            memory: Some(memory),
            client: Some(client),
            server: Some(self.server_millis() - before),
        };
        (sample, output)
    }

    /// Measures a program that does not end, from its start until `done` returns.
    pub fn time_until(
        &self,
        start: impl FnOnce() -> Running,
        done: impl FnOnce(&mut Running),
    ) -> (Sample, Running) {
        let before = self.server_millis();
        let began = Instant::now();
        let mut running = start();
        done(&mut running);
        let time = Some(millis_since(began));
        let server = Some(self.server_millis() - before);
        let memory = Some(running.memory_mib("VmHWM"));
        let client = Some(processor_millis(running.id()));
        (
            Sample {
                time,
                memory,
                client,
                server,
            },
            running,
        )
    }
}

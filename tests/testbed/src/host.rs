//! Runs the `host` binary as a user would, apart from the user's own home folder and kubeconfig.

use std::{
    collections::BTreeMap,
    fs::File,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{Scratch, eventually};

/// A program, and the folder and environment that it runs in.
#[derive(Clone)]
pub struct Shell {
    program: String,
    environment: BTreeMap<String, String>,
    pub files: Arc<Scratch>,
}

impl Shell {
    pub fn new(program: &str, cache: &str) -> Self {
        let shell = Self {
            program: program.into(),
            environment: BTreeMap::new(),
            files: Arc::default(),
        };
        shell
            .env("HOME", &shell.files.path("home"))
            .env("KUBEHOST_CACHE_DIR", cache)
            .env("PATH", &std::env::var("PATH").unwrap())
    }

    pub fn env(&self, name: &str, value: &str) -> Self {
        let mut shell = self.clone();
        shell.environment.insert(name.into(), value.into());
        shell
    }

    /// Another program in the same folder and environment.
    pub fn program(&self, program: &str) -> Self {
        Self {
            program: program.into(),
            ..self.clone()
        }
    }

    /// Splits the arguments at white space.
    pub fn start(&self, arguments: &str) -> Running {
        self.start_with(&arguments.split_whitespace().collect::<Vec<_>>(), "")
    }

    pub fn start_with(&self, arguments: &[&str], input: &str) -> Running {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let stem = format!(".io/{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let stdin = File::open(self.files.write(&format!("{stem}.in"), input)).unwrap();
        let output = |end: &str| {
            Stdio::from(File::create(self.files.path(&format!("{stem}.{end}"))).unwrap())
        };
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .env_clear()
            .envs(&self.environment)
            .current_dir(self.files.path(""));
        let child = command
            .stdin(stdin)
            .stdout(output("out"))
            .stderr(output("err"))
            .spawn();
        Running {
            child: child.unwrap_or_else(|error| {
                panic!("cannot run {}: {error}; use `make test`", self.program)
            }),
            stem,
            files: self.files.clone(),
        }
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Finished {
        self.start(arguments).finish()
    }
}

/// Is killed when it is dropped.
pub struct Running {
    child: Child,
    stem: String,
    files: Arc<Scratch>,
}

impl Running {
    pub fn stderr(&self) -> String {
        self.files.read(&format!("{}.err", self.stem))
    }

    /// Something that sends it a signal later.
    pub fn signaller(&self, number: i32) -> impl Fn() + Send + use<> {
        let pid = Pid::from_child(&self.child);
        move || _ = kill_process(pid, Signal::from_named_raw(number).unwrap())
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// A figure of `/proc/PID/status`, such as `VmHWM` for the peak resident size.
    pub fn memory_mib(&self, figure: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with(figure))
            .unwrap();
        let kib: f64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
        kib / 1024.0
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) {
        eventually(&format!("it says {text:?}"), || {
            let is_running = self.is_running();
            let said = self.stderr();
            assert!(
                is_running || said.contains(text),
                "it ended without saying {text:?}:\n{said}"
            );
            said.contains(text)
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let began = std::time::Instant::now();
        while self.is_running() {
            // Long enough for a compiler.
            assert!(
                began.elapsed() < 5 * crate::PATIENCE,
                "it does not end:\n{}",
                self.stderr()
            );
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        let finished = Finished {
            code,
            stdout: self.files.read(&format!("{}.out", self.stem)),
            stderr: self.stderr(),
        };
        assert_ne!(code, 101, "it panicked:\n{}", finished.stderr);
        finished
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[derive(Debug)]
pub struct Finished {
    /// Negative for a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts the exit code, and that each text is in the output.
    #[track_caller]
    pub fn expect(self, code: i32, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.stderr, self.stdout);
        let shown = &all[all.ceil_char_boundary(all.len().saturating_sub(3000))..];
        assert_eq!(self.code, code, "{shown}");
        for text in texts {
            assert!(all.contains(text), "{text:?} is not in:\n{shown}");
        }
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.expect(0, &[])
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }
}

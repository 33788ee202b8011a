//! Servers and folders that end with this process, however it ends.

use std::{
    ffi::OsStr,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

/// A shell that acts when its standard input closes, which the kernel does even after a SIGKILL.
pub struct Daemon(Child);

impl Daemon {
    fn shell(
        script: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        output: impl Fn() -> Stdio,
    ) -> Self {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("trap '' INT TERM HUP; {script}"), "sh"])
            .args(arguments);
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(output())
                .stderr(output())
                .spawn()
                .unwrap(),
        )
    }

    pub fn start(log: &Path, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let log = || {
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(log)
                .unwrap()
                .into()
        };
        Self::shell(
            r#""$@" </dev/null & read _; kill -9 $!; wait"#,
            command,
            log,
        )
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    path: PathBuf,
    _remover: Daemon,
}

impl Default for Scratch {
    fn default() -> Self {
        let path = tempfile::Builder::new()
            .prefix("kubehost-")
            .tempdir()
            .unwrap()
            .keep();
        let script = r#"read _; chmod -R u+w "$1"; rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;
        Self {
            _remover: Daemon::shell(script, [&path], Stdio::null),
            path,
        }
    }
}

impl Scratch {
    pub fn path(&self, name: &str) -> String {
        self.path.join(name).display().to_string()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::create_dir_all(self.path.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Fails the test if the file is missing, so that a search in it cannot pass for that reason.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        match std::fs::read(self.path(name)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }
}

/// A port below the ephemeral range, so that no client takes it before, or between, a server's
/// starts.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    // Test processes that run side by side start far apart.
    let start = std::process::id() % COUNT * 997;
    for _ in 0..COUNT {
        let port = (FIRST + (start + NEXT.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
    panic!("no port is free")
}

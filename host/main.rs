//! The `host` binary.

//! The `host` binary.

fn main() -> std::process::ExitCode {
    kubehost::main()
}

//! The `hearsay` command.

fn main() -> std::process::ExitCode {
    hearsaydb::cli::main(std::env::args_os())
}

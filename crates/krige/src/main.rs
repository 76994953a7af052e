fn main() -> std::process::ExitCode {
    krige::cli::main(std::env::args_os()).into()
}

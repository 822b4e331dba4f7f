//! The `ocl-loader` command.

mod doctor;
#[allow(unsafe_code)]
mod embedded;
mod library;
mod run;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use OpenCL::text::Text;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

/// Finds out why OpenCL platforms are missing, and runs programs on a loader that survives broken
/// drivers
#[derive(Parser)]
#[command(
    name = "ocl-loader",
    version,
    after_long_help = "The library's variables are described in ocl-loader(7)."
)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Diagnose this machine, or report what the loader meets inside a program
    ///
    /// Exits with 0 if a device works and nothing is broken, 1 otherwise, and 2 on wrong usage.
    Doctor {
        /// Print the report as JSON; a program's own output then goes to standard error
        #[arg(long)]
        json: bool,
        /// Look for GPUs and unregistered drivers below this directory instead of /
        #[arg(long, value_name = "DIRECTORY", default_value = "/")]
        root: PathBuf,
        /// A program to run, with its arguments
        #[arg(last = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Run a program with this loader in charge
    Run {
        /// First apply the environment fixes that a trial confirms
        #[arg(long)]
        fix: bool,
        /// The program, with its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Print the manual page or a completion script
    Generate { what: Document },
}

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Man,
    Bash,
    Zsh,
    Fish,
}

/// Why the command could not do its job, and the status to exit with.
pub struct Fatal {
    message: String,
    status: u8,
}

impl Fatal {
    fn new(message: impl Into<String>) -> Fatal {
        Fatal {
            message: message.into(),
            status: 1,
        }
    }

    /// With the status that a shell would give.
    fn cannot_run(program: &OsString, error: io::Error) -> Fatal {
        let status = if error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        };
        Fatal {
            message: format!(
                "cannot run {}: {}",
                Text::from(program.clone()),
                Text::from(error)
            ),
            status,
        }
    }
}

/// Writes a line to standard error, which may be closed.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "ocl-loader: {message}");
}

/// Writes to standard output. A reader that has seen enough is no error.
fn print(text: &[u8]) -> Result<(), Fatal> {
    match anstream::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Fatal::new(format!("cannot write: {}", Text::from(error))))
        }
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    let result = match Arguments::parse().action {
        Action::Doctor {
            json,
            root,
            command,
        } => doctor::run(json, &root, &command),
        Action::Run { fix, command } => Err(run::exec(fix, &command)),
        Action::Generate { what } => generate(what).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|fatal| {
        say(fatal.message);
        fatal.status.into()
    })
}

fn generate(what: Document) -> Result<(), Fatal> {
    let (mut command, mut text) = (Arguments::command(), Vec::new());
    let shell = match what {
        Document::Man => {
            manual(command, &mut text).map_err(|error| Fatal::new(error.to_string()))?;
            return print(&text);
        }
        Document::Bash => Shell::Bash,
        Document::Zsh => Shell::Zsh,
        Document::Fish => Shell::Fish,
    };
    clap_complete::generate(shell, &mut command, "ocl-loader", &mut text);
    print(&text)
}

/// One page, with a section for each subcommand where clap would refer to pages of their own.
fn manual(command: clap::Command, text: &mut Vec<u8>) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    page.render_synopsis_section(text)?;
    page.render_options_section(text)?;
    for action in command.get_subcommands() {
        let (page, mut sections) = (clap_mangen::Man::new(action.clone()), Vec::new());
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        writeln!(text, ".SH {}", action.get_name().to_uppercase())?;
        text.extend(
            String::from_utf8_lossy(&sections)
                .replace(".SH ", ".SS ")
                .bytes(),
        );
    }
    page.render_extra_section(text)
}

//! Writes the log to standard error or a file, and never harms the program in doing so.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use log::{Level, Metadata, Record};

use crate::config::Config;
use crate::sys::signals;

struct Logger {
    filter: env_filter::Filter,
    file: Option<PathBuf>,
}

pub fn install(config: &Config) {
    // Users know the product as ocl_loader; modules are named after the crate.
    let filter = config.log.replace("ocl_loader", env!("CARGO_CRATE_NAME"));
    let Ok(filter) = env_filter::Builder::new()
        .try_parse(&filter)
        .map(env_filter::Builder::build)
    else {
        return;
    };
    log::set_max_level(filter.filter());
    let file = config.log_file.clone();
    // Only a child forked in the middle of start-up comes here twice, and it keeps the first.
    let _ = log::set_logger(Box::leak(Box::new(Logger { filter, file })));
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.filter.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if !self.filter.matches(record) {
            return;
        }
        let level = match record.level() {
            Level::Warn => "warning".to_owned(),
            level => level.as_str().to_lowercase(),
        };
        let message = record.args().to_string();
        let lines = message
            .lines()
            .map(|line| format!("ocl-loader: {level}: {line}\n"));
        let lines: String = lines.collect();
        // The file is opened for each message, so that the program never meets our descriptor.
        // Without O_NONBLOCK a FIFO that nobody reads would hang it.
        let mut options = OpenOptions::new();
        options
            .append(true)
            .create(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        let _ = signals::without_write_signals(|| {
            match self.file.as_ref().map(|path| options.open(path)) {
                Some(Ok(mut file)) => file.write_all(lines.as_bytes()),
                _ => crate::sys::file::standard_error().write_all(lines.as_bytes()),
            }
        });
    }

    fn flush(&self) {}
}

//! The chain that a call passes on its way down: layers, then tracing and build logs if they are
//! on, then `base`. A slot that nothing intercepts skips all of it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock};

use log::Level;

use super::types::Table;
use super::{build_log, entry};

static BUILT: AtomicBool = AtomicBool::new(false);
static UNTRACED: OnceLock<Table> = OnceLock::new();
static LINKS: Mutex<Vec<Link>> = Mutex::new(Vec::new());

/// A layer that has started.
pub struct Link {
    /// Its functions, with those of `below` in the slots that it leaves alone.
    pub table: &'static Table,
    pub below: &'static Table,
    pub deinit: Option<unsafe extern "C" fn() -> i32>,
}

/// A chain that is being built.
pub struct Chain {
    /// The table that the first layer sits on.
    foot: &'static Table,
    /// The layers, from the innermost out.
    pub links: Vec<Link>,
}

impl Chain {
    /// `reporting` asks for build logs whatever the log's level.
    pub fn new(reporting: bool) -> Chain {
        let mut foot = UNTRACED.get_or_init(|| {
            let mut table = std::array::from_fn(entry::base_address);
            if reporting || log::max_level() >= Level::Info {
                build_log::intercept(&mut table);
            }
            table
        });
        if log::max_level() >= Level::Trace {
            foot = Box::leak(Box::new(std::array::from_fn(entry::traced_address)));
        }
        Chain {
            foot,
            links: Vec::new(),
        }
    }

    pub fn head(&self) -> &'static Table {
        self.links.last().map_or(self.foot, |link| link.table)
    }

    /// Sends the exports down the chain.
    pub fn install(self) {
        set_top(self.head());
        BUILT.store(true, Release);
        if self.links.iter().any(|link| link.deinit.is_some()) {
            if let Ok(mut installed) = LINKS.lock() {
                *installed = self.links;
            }
            // Registered after the layers' constructors ran, so it runs before their destructors.
            // SAFETY: the library is never unloaded, so the handler stays valid.
            unsafe { libc::atexit(unlink_layers) };
        }
    }
}

extern "C" fn unlink_layers() {
    while let Some(link) = LINKS.try_lock().ok().and_then(|mut links| links.pop()) {
        set_top(link.below);
        if let Some(deinit) = link.deinit {
            // SAFETY: this is the layer's clDeinitLayer, called once, and no new call reaches it.
            unsafe { deinit() };
        }
    }
}

fn set_top(table: &Table) {
    for (top, &function) in entry::TOP.iter().zip(table) {
        top.store(function as *mut (), Release);
    }
}

#[inline(always)]
pub fn top(slot: usize) -> usize {
    entry::TOP[slot].load(Acquire) as usize
}

/// The function below the tracing one.
pub fn untraced(slot: usize) -> usize {
    UNTRACED
        .get()
        .map_or_else(|| entry::base_address(slot), |table| table[slot])
}

/// Whether anything stands between the export and `base`; `None` until that is settled.
pub fn intercepts(slot: usize) -> Option<bool> {
    BUILT
        .load(Acquire)
        .then(|| top(slot) != entry::base_address(slot))
}

//! Runs a piece of start-up once. Other threads wait for it, except those that the work itself may
//! be waiting for: drivers call back into OpenCL while they start, also from threads of their own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

use crate::sys::{objects, process};
use crate::text::Text;

const UNTOUCHED: u64 = 0;
const DONE: u64 = u64::MAX;
/// How long a thread waits that is probably, but not surely, a driver's.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(2);

pub struct Gate {
    /// While the work runs, its process id and thread id. A lock would stay locked in a child
    /// that is forked meanwhile.
    state: AtomicU64,
    loading: Mutex<Option<Loading>>,
}

struct Loading {
    /// The file name of the library that is being started.
    library: Text,
    /// The bases of the objects that were there before any driver.
    program: Vec<usize>,
}

impl Gate {
    pub const fn new() -> Gate {
        Gate {
            state: AtomicU64::new(UNTOUCHED),
            loading: Mutex::new(None),
        }
    }

    pub fn is_open(&self) -> bool {
        self.state.load(Acquire) == DONE
    }

    /// Returns true once `work` has been done, or false to a caller that must not wait for that.
    pub fn pass(&self, work: impl FnOnce()) -> bool {
        if self.is_open() {
            return true;
        }
        let us = u64::from(std::process::id()) << 32 | u64::from(process::thread());
        let (started, patience) = (Instant::now(), self.patience());
        loop {
            match self.state.load(Acquire) {
                DONE => return true,
                state
                    if state == us
                        || patience.is_some_and(|patience| started.elapsed() >= patience) =>
                {
                    return false;
                }
                // Nobody has started, or only a thread that a fork left behind.
                state if state >> 32 != us >> 32 => {
                    if self
                        .state
                        .compare_exchange(state, us, AcqRel, Acquire)
                        .is_ok()
                    {
                        break;
                    }
                }
                _ => std::thread::sleep(
                    (started.elapsed() / 20)
                        .clamp(Duration::from_micros(100), Duration::from_millis(10)),
                ),
            }
        }
        // After a panic the program goes on with the platforms that were published.
        let _ = process::uncancelled(|| catch_unwind(AssertUnwindSafe(work)));
        self.state.store(DONE, Release);
        true
    }

    /// Says that the work is about to run this library's code.
    pub fn loading(&self, library: &Text) {
        if let Ok(mut loading) = self.loading.lock() {
            let program = || objects::loaded().iter().map(|object| object.base).collect();
            let program = loading
                .take()
                .map_or_else(program, |earlier| earlier.program);
            *loading = Some(Loading {
                library: library.file_name(),
                program,
            });
        }
    }

    /// How long this thread may wait, judged by its stack; `None` for one of the program's.
    fn patience(&self) -> Option<Duration> {
        let loading = self.loading.lock().ok()?;
        let loading = loading.as_ref()?;
        let (mut in_driver, mut outermost) = (false, None);
        objects::walk_stack(|path, base| {
            in_driver = Text::from(path.to_bytes()).file_name() == loading.library;
            outermost = Some(base);
            in_driver
        });
        let is_newcomer = outermost.is_some_and(|base| !loading.program.contains(&base));
        if in_driver {
            Some(Duration::ZERO)
        } else {
            is_newcomer.then_some(BENEFIT_OF_DOUBT)
        }
    }
}

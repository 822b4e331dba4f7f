//! Lets a worker hear a driver's calls to `getenv`, `dlsym` and `dlclose`, which are not system
//! calls and so cannot be traced.
//!
//! The library may export nothing but OpenCL, so it cannot interpose in the usual way. Instead the
//! worker edits its own copy of libc's symbol table: whatever is linked from then on, constructors
//! included, finds our functions under those names.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::library::{self, Library};
use super::{check, objects};
use crate::explain::elf::{Elf, SYMBOL_VALUE_OFFSET};
use crate::text::Text;

pub enum Heard<'a> {
    Variable(&'a CStr),
    /// A look-up in the global scope, where the program's own symbols are.
    Symbol(&'a CStr),
    /// A library is about to be closed.
    Closing,
}

static LISTENER: OnceLock<fn(Heard)> = OnceLock::new();
static GLOBAL_HANDLE: AtomicUsize = AtomicUsize::new(0);
static GETENV: AtomicUsize = AtomicUsize::new(0);
static DLSYM: AtomicUsize = AtomicUsize::new(0);
static DLCLOSE: AtomicUsize = AtomicUsize::new(0);

/// Installs the hooks, in a process with one thread, and tells whether all of them took.
///
/// `dlsym` looks at its return address, and only an optimised hook jumps to it rather than calling,
/// so it is hooked on request alone.
pub fn install(listener: fn(Heard), symbols: bool) -> bool {
    let _ = LISTENER.set(listener);
    GLOBAL_HANDLE.store(
        Library::loaded(&Text::default()).map_or(0, |program| program.id()),
        Relaxed,
    );
    // No helper runs under AT_SECURE, so the two forms of getenv are the same.
    let getenv = redirect(
        &["getenv", "secure_getenv", "__secure_getenv"],
        on_getenv as *const (),
        &GETENV,
    );
    let dlclose = redirect(&["dlclose"], on_dlclose as *const (), &DLCLOSE);
    getenv.and(dlclose).is_some()
        && (!symbols || redirect(&["dlsym"], on_dlsym as *const (), &DLSYM).is_some())
}

fn redirect(names: &[&str], hook: *const (), real: &AtomicUsize) -> Option<()> {
    let address = library::global_symbol(&names[0].into(), None)?;
    real.store(address, Relaxed);
    let home = objects::containing(address)?;
    let elf = Elf::open(home.file().path()).ok()?;
    let entries: Vec<_> = names
        .iter()
        .flat_map(|name| elf.symbol_entries(name.as_bytes()))
        .collect();
    for &(entry, value) in &entries {
        let place = home.base.wrapping_add(entry + SYMBOL_VALUE_OFFSET);
        // The file may have been replaced since it was loaded.
        super::memory::read_word(place).filter(|&found| found == value)?;
        // Old linkers put the table in the same pages as code.
        let access = libc::PROT_READ
            | if objects::is_code(place) {
                libc::PROT_EXEC
            } else {
                0
            };
        // SAFETY: the word is the symbol's value in a private mapping, and no other thread runs.
        unsafe {
            let page = (place & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1)) as *mut c_void;
            check(libc::mprotect(page, 1, access | libc::PROT_WRITE)).ok()?;
            (place as *mut usize).write((hook as usize).wrapping_sub(home.base));
        }
    }
    (!entries.is_empty()).then_some(())
}

/// # Safety
/// `name` is null or a C string.
#[inline(never)]
unsafe extern "C" fn tell(name: *const c_char, is_symbol: bool) {
    if let (Some(listener), false) = (LISTENER.get(), name.is_null()) {
        // SAFETY: the caller's promise.
        let name = unsafe { CStr::from_ptr(name) };
        listener(if is_symbol {
            Heard::Symbol(name)
        } else {
            Heard::Variable(name)
        });
    }
}

unsafe extern "C" fn on_getenv(name: *const c_char) -> *mut c_char {
    // SAFETY: this has getenv's contract, and `GETENV` holds getenv.
    unsafe {
        tell(name, false);
        transmute::<usize, unsafe extern "C" fn(*const c_char) -> *mut c_char>(GETENV.load(Relaxed))(
            name,
        )
    }
}

unsafe extern "C" fn on_dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: this has dlsym's contract, and `DLSYM` holds dlsym.
    unsafe {
        if [
            libc::RTLD_DEFAULT,
            libc::RTLD_NEXT,
            GLOBAL_HANDLE.load(Relaxed) as *mut c_void,
        ]
        .contains(&handle)
        {
            tell(name, true);
        }
        transmute::<usize, unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void>(
            DLSYM.load(Relaxed),
        )(handle, name)
    }
}

unsafe extern "C" fn on_dlclose(handle: *mut c_void) -> c_int {
    if let Some(listener) = LISTENER.get() {
        listener(Heard::Closing);
    }
    // SAFETY: this has dlclose's contract, and `DLCLOSE` holds dlclose.
    unsafe {
        transmute::<usize, unsafe extern "C" fn(*mut c_void) -> c_int>(DLCLOSE.load(Relaxed))(
            handle,
        )
    }
}

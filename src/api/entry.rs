//! Expands the table's rows into functions.
//!
//! A call passes through up to three functions of one signature, each of which picks an address
//! and jumps to it: the export, `base` (where the layer chain ends) and `checked` (for a table or
//! slot not yet known to be sound). One call at the end of each is what lets the compiler leave
//! stack arguments where they are.

// Every function here is an OpenCL entry point: its safety contract is the specification's.
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments)]

use std::mem::transmute;
use std::sync::atomic::AtomicPtr;

use super::codes::{self, Code};
use super::types::*;
use super::{chain, route, special, table};

/// The handle that decides where a call goes.
macro_rules! handle {
    ([$($argument:ident)*] $finder:ident) => { special::$finder($($argument),*) };
    ([$first:ident $($rest:ident)*]) => { $first.handle() };
    ([]) => { 0 };
}

macro_rules! refuse {
    ($code:expr; $($argument:ident)*) => {{
        let code = $code;
        $(Argument::report($argument, code);)*
        Returned::failure(code)
    }};
}

macro_rules! checked {
    ($name:ident [$($argument:ident: $kind:ty),*] $special:ident) => { special::$special($($argument),*) };
    ($name:ident [$first:ident: $kind:ty $(, $rest:ident: $other:ty)*]) => {
        match route::find($first.handle(), slot::$name) {
            Some(target) => at::$name(target, $first $(, $rest)*),
            None => refuse!(<$kind>::INVALID; $($rest)*),
        }
    };
}

/// Where an export goes until the chain is built.
macro_rules! before_start {
    ($name:ident $special:ident) => {
        starting::$name
    };
    ($name:ident) => {
        base::$name
    };
}

macro_rules! expand {
    (exported { $($slot:literal $name:ident $version:literal ($($argument:ident: $kind:ty),*) -> $result:tt
        $(= $special:ident)? $(via $finder:ident else $slow:ident)?;)* }
     reserved { $($reserved_slot:literal $reserved:ident;)* }) => {
        const _: () = assert!([$($slot,)* $($reserved_slot),*].len() == SLOTS);

        #[allow(non_upper_case_globals, dead_code)]
        pub mod slot {
            $(pub const $name: usize = $slot;)*
        }

        /// The name of an exported slot.
        pub fn name(slot: usize) -> Option<&'static str> {
            match slot {
                $($slot => Some(stringify!($name)),)*
                _ => None,
            }
        }

        /// The export for a function that an extension defines.
        pub fn extension_address(name: &[u8]) -> Option<usize> {
            $(if const { is_extension(stringify!($name)) } && name == stringify!($name).as_bytes() {
                return Some(export::$name as *const () as usize);
            })*
            None
        }

        /// Calls the function at an address with a slot's signature.
        pub mod at {
            use super::*;
            $(#[inline(always)]
            pub unsafe fn $name(address: usize, $($argument: $kind),*) -> $result {
                // SAFETY: the caller took the address from this slot of a table.
                unsafe { transmute::<usize, unsafe extern "C" fn($($kind),*) -> $result>(address)($($argument),*) }
            })*
        }

        pub mod export {
            use super::*;
            // The directive must land in the same object file as the function.
            $(std::arch::global_asm!(concat!(
                ".symver ", stringify!($name), ", ", stringify!($name), "@@@OPENCL_", $version
            ));
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
                // SAFETY: the program passes valid arguments, and every target has this signature.
                unsafe {
                    let handle = handle!([$($argument)*] $($finder)?);
                    let target = route::EXPORTS[$slot].pick(handle, $slot, || chain::top($slot));
                    at::$name(target, $($argument),*)
                }
            })*
        }

        pub mod base {
            use super::*;
            $(pub unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
                // SAFETY: as for the export.
                unsafe {
                    let handle = handle!([$($argument)*] $($finder)?);
                    let target = route::BASE[$slot].pick(handle, $slot, || checked::$name as *const () as usize);
                    at::$name(target, $($argument),*)
                }
            })*
        }

        #[allow(unused_unsafe, reason = "one row has no arguments")]
        mod checked {
            use super::*;
            $(#[cold]
            #[inline(never)]
            pub unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
                // SAFETY: as for the export.
                unsafe { checked!($name [$($argument: $kind),*] $($special)? $($slow)?) }
            })*
        }

        #[allow(dead_code, reason = "only the rows with a special function start the loader")]
        mod starting {
            use super::*;
            $(pub unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
                let target = if crate::registry::start() { chain::top($slot) } else { base_address($slot) };
                // SAFETY: as for the export.
                unsafe { at::$name(target, $($argument),*) }
            })*
        }

        #[allow(unused_unsafe, reason = "one row has no arguments")]
        mod missing {
            use super::*;
            $(pub unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
                // SAFETY: as for the export.
                unsafe { refuse!(codes::INVALID_OPERATION; $($argument)*) }
            })*
        }

        mod traced {
            use super::*;
            $(pub unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
                #[allow(unused_mut, reason = "one row has no arguments")]
                let mut code = codes::SUCCESS;
                // SAFETY: as for the export; `code` outlives the call.
                let result = unsafe { at::$name(chain::untraced($slot), $($argument.divert(&raw mut code)),*) };
                $(
                    // SAFETY: as for the export.
                    unsafe { $argument.report(code) };
                )*
                trace($slot, result.status().unwrap_or(code));
                result
            })*
        }

        /// The head of the chain, for each slot.
        pub static TOP: [AtomicPtr<()>; SLOTS] = {
            let mut top = [const { AtomicPtr::new(std::ptr::null_mut()) }; SLOTS];
            $(top[$slot] = AtomicPtr::new(before_start!($name $($special)?) as *mut ());)*
            top
        };

        addresses! {
            /// The function that takes a call to its driver, below every layer.
            base_address base [$($slot $name)*]
            /// A function that answers `CL_INVALID_OPERATION`.
            missing_address missing [$($slot $name)*]
            /// A function that logs the call if it fails.
            traced_address traced [$($slot $name)*]
        }
    };
}

macro_rules! addresses {
    ($(#[$doc:meta] $function:ident $module:ident [$($slot:literal $name:ident)*])*) => {$(
        #[$doc]
        pub fn $function(slot: usize) -> usize {
            match slot {
                $($slot => $module::$name as *const () as usize,)*
                _ => 0,
            }
        }
    )*};
}

table::slots!(expand);

/// The slot that an exported function's name stands for.
pub fn slot_of(wanted: &[u8]) -> Option<usize> {
    (0..SLOTS).find(|&slot| name(slot).is_some_and(|name| name.as_bytes() == wanted))
}

/// Whether the name has an extension's suffix, or comes from cl_khr_gl_sharing, which has none.
const fn is_extension(name: &str) -> bool {
    let mut rest = name.as_bytes();
    while let [_, tail @ ..] = rest {
        if matches!(rest, b"KHR" | b"EXT" | [b'G', b'L', ..]) {
            return true;
        }
        rest = tail;
    }
    false
}

#[inline(never)]
fn trace(slot: usize, code: i32) {
    if code != codes::SUCCESS {
        log::trace!("{} failed: {}", name(slot).unwrap_or_default(), Code(code));
    }
}

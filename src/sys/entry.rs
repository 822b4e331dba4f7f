//! The two ways into the library besides its exports: its constructor, and the entry point that
//! makes it the helper program when the dynamic linker runs it.

use std::ffi::{c_char, c_int};

use super::library::Library;
use super::process;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

/// Runs in every program that we are preloaded into, so it reads no configuration.
extern "C" fn on_load() {
    // SAFETY: this thread's errno is valid. C promises programs that it is 0 when they start.
    let errno = unsafe { libc::__errno_location().read() };
    crate::config::load_directory();
    if !process::is_secure() {
        // Our RPATH finds the link beside this library, and the linker then knows us by that name
        // too. Otherwise a program's dlopen("libOpenCL.so") would get the system's loader.
        Library::loaded(&"libOpenCL.so".into());
    }
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

pub const HAS_HELPER: bool = cfg!(any(
    target_arch = "x86_64",
    target_arch = "x86",
    target_arch = "aarch64"
));

/// Passes the initial stack and the linker's exit function to `start`, as crt1.o would.
macro_rules! entry_point {
    ($architecture:literal: $($instruction:literal),*) => {
        #[cfg(target_arch = $architecture)]
        std::arch::global_asm!(
            ".text", ".balign 16", ".globl ocl_loader_start", ".hidden ocl_loader_start",
            "ocl_loader_start:", $($instruction,)* start = sym start
        );
    };
}

entry_point!("x86_64": "xor ebp, ebp", "mov rdi, rsp", "mov rsi, rdx", "and rsp, -16", "call {start}");
entry_point!("x86": "xor ebp, ebp", "mov eax, esp", "and esp, -16", "sub esp, 8", "push edx", "push eax", "call {start}");
entry_point!("aarch64": "mov x29, 0", "mov x30, 0", "mov x1, x0", "mov x0, sp", "bl {start}");

type Main = extern "C" fn(c_int, *mut *mut c_char) -> c_int;

unsafe extern "C" {
    fn __libc_start_main(
        main: Main,
        count: c_int,
        arguments: *mut usize,
        init: usize,
        fini: usize,
        linker_fini: usize,
        stack: *mut usize,
    ) -> !;
}

#[allow(dead_code, reason = "some architectures have no entry point")]
unsafe extern "C" fn start(stack: *mut usize, linker_fini: usize) -> ! {
    // SAFETY: the initial stack holds the number of arguments, then the arguments.
    unsafe {
        __libc_start_main(
            main,
            stack.read() as c_int,
            stack.add(1),
            0,
            0,
            linker_fini,
            stack,
        )
    }
}

extern "C" fn main(count: c_int, _: *mut *mut c_char) -> c_int {
    if count < 2 {
        eprintln!("This is the ocl-loader library. Its command is `ocl-loader`.");
        return 2;
    }
    process::exit_after(crate::probe::serve)
}

//! Puts the driver's log of a failed build, compile or link into ours.
//!
//! Each `extern` function has the safety contract that OpenCL gives the call it stands for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::codes::{self, Code};
use super::entry::{base, slot};
use super::types::*;
use crate::report::FailedBuild;
use crate::text::Text;

pub fn intercept(table: &mut Table) {
    table[slot::clBuildProgram] = build as *const () as usize;
    table[slot::clCompileProgram] = compile as *const () as usize;
    table[slot::clLinkProgram] = link as *const () as usize;
}

/// One call. With a callback, its failure may show only after it has returned.
struct Attempt {
    call: &'static str,
    notify: usize,
    data: usize,
    logged: AtomicBool,
}

impl Attempt {
    /// Runs `call(notify, data)`, which gives the program and the status.
    fn run(
        name: &'static str,
        notify: Ptr,
        data: Ptr,
        call: impl FnOnce(Ptr, Ptr) -> (Program, i32),
    ) -> (Program, i32) {
        let attempt = Attempt {
            call: name,
            notify: notify as usize,
            data: data as usize,
            logged: false.into(),
        };
        let (attempt, (program, code)) = if notify.is_null() {
            (&attempt, call(notify, data))
        } else {
            // Drivers differ in whether a failed call still notifies, so this is never freed.
            let attempt = &*Box::leak(Box::new(attempt));
            (
                attempt,
                call(
                    finished as Ptr,
                    std::ptr::from_ref(attempt).cast_mut().cast(),
                ),
            )
        };
        if code != codes::SUCCESS {
            attempt.log(Some(Code(code)), program);
        }
        (program, code)
    }

    fn log(&self, code: Option<Code>, program: Program) {
        // The callback may have released the program, so it is not touched after that.
        if self.logged.swap(true, Ordering::Relaxed) {
            return;
        }
        let devices = program.devices().into_iter();
        let failed = devices.filter(|&device| code.is_some() || program.failed_on(device));
        let logs: Vec<_> = failed
            .map(|device| (device.name(), program.build_log(device)))
            .collect();
        if code.is_some() || !logs.is_empty() {
            crate::registry::build_failed(FailedBuild {
                call: self.call.into(),
                code,
                logs,
            });
        }
    }
}

unsafe extern "C" fn finished(program: Program, attempt: Ptr) {
    // SAFETY: `Attempt::run` passed a leaked attempt, whose `notify` is the program's callback.
    unsafe {
        let attempt = &*attempt.cast::<Attempt>();
        attempt.log(None, program);
        std::mem::transmute::<usize, unsafe extern "C" fn(Program, usize)>(attempt.notify)(
            program,
            attempt.data,
        );
    }
}

unsafe extern "C" fn build(
    program: Program,
    count: u32,
    devices: Ptr,
    options: Ptr,
    notify: Ptr,
    data: Ptr,
) -> i32 {
    // SAFETY: the call's contract.
    let call = |notify, data| unsafe {
        (
            program,
            base::clBuildProgram(program, count, devices, options, notify, data),
        )
    };
    Attempt::run("clBuildProgram", notify, data, call).1
}

unsafe extern "C" fn compile(
    program: Program,
    count: u32,
    devices: Ptr,
    options: Ptr,
    headers: u32,
    sources: Ptr,
    names: Ptr,
    notify: Ptr,
    data: Ptr,
) -> i32 {
    // SAFETY: the call's contract.
    let call = |notify, data| unsafe {
        (
            program,
            base::clCompileProgram(
                program, count, devices, options, headers, sources, names, notify, data,
            ),
        )
    };
    Attempt::run("clCompileProgram", notify, data, call).1
}

unsafe extern "C" fn link(
    context: Context,
    count: u32,
    devices: Ptr,
    options: Ptr,
    inputs: u32,
    programs: Ptr,
    notify: Ptr,
    data: Ptr,
    err: ErrorOut,
) -> Ptr {
    let call = |notify, data| {
        let mut code = codes::SUCCESS;
        // SAFETY: the call's contract.
        let linked = unsafe {
            base::clLinkProgram(
                context,
                count,
                devices,
                options,
                inputs,
                programs,
                notify,
                data,
                ErrorOut(&mut code),
            )
        };
        (Program(linked as usize), code)
    };
    let (program, code) = if notify.is_null() {
        let (program, code) = call(notify, data);
        if code != codes::SUCCESS {
            let logs = link_logs(program, code, &call);
            crate::registry::build_failed(FailedBuild {
                call: "clLinkProgram".into(),
                code: Some(Code(code)),
                logs,
            });
        }
        (program, code)
    } else {
        Attempt::run("clLinkProgram", notify, data, call)
    };
    // SAFETY: the call's contract.
    unsafe { err.report(code) };
    program.0 as Ptr
}

/// The device names and logs of a link that failed. Some drivers (PoCL) return no program to ask,
/// and show it only to a callback: for those, `link(notify, data)` is run once more.
pub fn link_logs(
    program: Program,
    code: i32,
    link: &dyn Fn(Ptr, Ptr) -> (Program, i32),
) -> Vec<(Text, Text)> {
    type Logs = Mutex<Vec<(Text, Text)>>;

    fn read(program: Program) -> Vec<(Text, Text)> {
        let devices = program.devices().into_iter();
        devices
            .map(|device| (device.name(), program.build_log(device)))
            .collect()
    }

    extern "C" fn collect(program: Program, logs: &Logs) {
        if let Ok(mut logs) = logs.lock() {
            *logs = read(program);
        }
    }

    if program.0 != 0 || code != codes::LINK_PROGRAM_FAILURE {
        return read(program);
    }
    // Never freed, in case the driver notifies late.
    let logs: &Logs = Box::leak(Box::default());
    let (again, _) = link(collect as Ptr, std::ptr::from_ref(logs).cast_mut().cast());
    // SAFETY: the program is null, which is refused, or ours alone.
    unsafe { base::clReleaseProgram(again) };
    logs.lock()
        .map(|mut logs| std::mem::take(&mut *logs))
        .unwrap_or_default()
}

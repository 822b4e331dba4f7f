//! The calls that cannot simply go to the owner of their first argument.
//!
//! Each function has its row's signature, and the safety contract that OpenCL gives that call.

use std::ffi::CStr;
use std::ptr::null_mut;

use super::codes::{self, CONTEXT_PLATFORM, INVALID_PLATFORM, INVALID_VALUE};
use super::entry::{self, at, slot};
use super::query::{self, answer, answer_handles};
use super::route;
use super::types::*;
use crate::registry::{self, Listed};

/// What a platform argument means: null is the default, and `None` is invalid. The handle of a
/// platform that we do not list is dispatched like any other object.
fn meaning(platform: Platform) -> Option<(Platform, Option<&'static Listed>)> {
    let listed = match platform {
        Platform(0) => Some(registry::platforms().default_platform()?),
        _ => registry::platforms().find(platform),
    };
    Some((platform, listed))
}

/// The driver's own handle for a platform argument, loading the driver if it is idle.
fn real(platform: Platform) -> Option<Platform> {
    let (platform, listed) = meaning(platform)?;
    listed.map_or(Some(platform), Listed::real)
}

pub unsafe fn get_platform_ids(entries: u32, list: Ptr, count: Ptr) -> i32 {
    let all = registry::platforms().handles();
    // SAFETY: the call's contract.
    unsafe { answer_handles(all, codes::PLATFORM_NOT_FOUND, entries, list, count) }
}

pub unsafe fn get_platform_info(
    platform: Platform,
    name: u32,
    size: usize,
    value: Ptr,
    size_ret: Ptr,
) -> i32 {
    let recorded = meaning(platform).and_then(|(_, listed)| listed?.recorded_info(name));
    // SAFETY: the call's contract.
    unsafe {
        match recorded {
            Some(Err(code)) => return code.0,
            // Only the driver knows what it does with a buffer that is too small.
            Some(Ok(bytes)) if value.is_null() || size >= bytes.len() => {
                return answer(bytes, size, value, size_ret);
            }
            _ => {}
        }
        let Some(platform) = real(platform) else {
            return INVALID_PLATFORM;
        };
        route::find(platform.0, slot::clGetPlatformInfo).map_or(INVALID_PLATFORM, |target| {
            at::clGetPlatformInfo(target, platform, name, size, value, size_ret)
        })
    }
}

pub unsafe fn get_device_ids(
    platform: Platform,
    kind: u64,
    entries: u32,
    list: Ptr,
    count: Ptr,
) -> i32 {
    let Some((_, listed)) = meaning(platform) else {
        return INVALID_PLATFORM;
    };
    // SAFETY: the call's contract.
    unsafe {
        match listed.and_then(|listed| listed.selected(kind)) {
            Some(Ok(devices)) => {
                return answer_handles(
                    devices.into_iter(),
                    codes::DEVICE_NOT_FOUND,
                    entries,
                    list,
                    count,
                );
            }
            Some(Err(code)) => return code.0,
            None => {}
        }
        let sensible = listed.filter(|_| query::asks_for_handles(entries, list, count));
        if let Some(code) = sensible.and_then(|listed| listed.recorded_devices(kind)) {
            store(count, 0u32);
            return code.0;
        }
        let Some(platform) = real(platform) else {
            return INVALID_PLATFORM;
        };
        registry::starting_devices(listed, || {
            route::find(platform.0, slot::clGetDeviceIDs).map_or(INVALID_PLATFORM, |target| {
                at::clGetDeviceIDs(target, platform, kind, entries, list, count)
            })
        })
    }
}

pub unsafe fn unload_platform_compiler(platform: Platform) -> i32 {
    let Some(platform) = real(platform) else {
        return INVALID_PLATFORM;
    };
    // SAFETY: the call's contract.
    unsafe {
        route::find(platform.0, slot::clUnloadPlatformCompiler).map_or(INVALID_PLATFORM, |target| {
            at::clUnloadPlatformCompiler(target, platform)
        })
    }
}

pub fn unload_compiler() -> i32 {
    codes::SUCCESS
}

#[inline(always)]
pub unsafe fn first_event(count: u32, events: Ptr) -> usize {
    if count == 0 || events.is_null() {
        0
    } else {
        // SAFETY: a list that is neither null nor empty has a first item.
        unsafe { events.cast::<usize>().read() }
    }
}

pub unsafe fn wait_for_events(count: u32, events: Ptr) -> i32 {
    if count == 0 || events.is_null() {
        return INVALID_VALUE;
    }
    // SAFETY: the call's contract.
    unsafe {
        route::find(first_event(count, events), slot::clWaitForEvents)
            .map_or(Event::INVALID, |target| {
                at::clWaitForEvents(target, count, events)
            })
    }
}

/// Context properties, with an idle platform's stand-in replaced by the driver's handle.
struct Properties {
    original: Ptr,
    translated: Option<Vec<usize>>,
    platform: Option<Platform>,
}

impl Properties {
    /// Fails if the list names a platform that is not ours.
    unsafe fn read(original: Ptr) -> Result<Properties, i32> {
        let mut properties = Properties {
            original,
            translated: None,
            platform: None,
        };
        let mut words = Vec::new();
        let mut next = original.cast::<usize>();
        // SAFETY: the list is null, or pairs of words up to a zero name.
        unsafe {
            while !next.is_null() && next.read() != 0 {
                words.extend([next.read(), next.add(1).read()]);
                next = next.add(2);
            }
        }
        if let Some(pair) = words.chunks_mut(2).find(|pair| pair[0] == CONTEXT_PLATFORM) {
            let named = Platform(pair[1]);
            // A driver may make a context for itself before its platform is listed.
            let known = registry::platforms().find(named).is_some() || !registry::is_started();
            let platform = real(named)
                .filter(|_| known && named.0 != 0)
                .ok_or(INVALID_PLATFORM)?;
            pair[1] = platform.0;
            words.push(0);
            properties.platform = Some(platform);
            properties.translated = (platform != named).then_some(words);
        }
        Ok(properties)
    }

    fn list(&self) -> Ptr {
        self.translated
            .as_ref()
            .map_or(self.original, |words| words.as_ptr().cast_mut().cast())
    }
}

unsafe fn object_or_error(err: ErrorOut, create: impl FnOnce() -> Result<Ptr, i32>) -> Ptr {
    create().unwrap_or_else(|code| {
        // SAFETY: the call's contract.
        unsafe { err.report(code) };
        null_mut()
    })
}

pub unsafe fn create_context(
    properties: Ptr,
    count: u32,
    devices: Ptr,
    notify: Ptr,
    data: Ptr,
    err: ErrorOut,
) -> Ptr {
    // SAFETY: the call's contract.
    unsafe {
        object_or_error(err, || {
            let properties = Properties::read(properties)?;
            let owner = match properties.platform {
                Some(platform) => platform.0,
                None if count == 0 || devices.is_null() => return Err(INVALID_VALUE),
                None => devices.cast::<usize>().read(),
            };
            if owner == 0 {
                return Err(Device::INVALID);
            }
            let target = route::find_each_time(owner, slot::clCreateContext);
            Ok(at::clCreateContext(
                target,
                properties.list(),
                count,
                devices,
                notify,
                data,
                err,
            ))
        })
    }
}

pub unsafe fn create_context_from_type(
    properties: Ptr,
    kind: u64,
    notify: Ptr,
    data: Ptr,
    err: ErrorOut,
) -> Ptr {
    // SAFETY: the call's contract; `devices` outlives the call that it is passed to.
    unsafe {
        object_or_error(err, || {
            let list = properties;
            let properties = Properties::read(list)?;
            let platform = properties
                .platform
                .or_else(|| real(Platform(0)))
                .ok_or(INVALID_PLATFORM)?;
            let listed = registry::platforms().find(platform);
            if let Some(selected) = listed.and_then(|listed| listed.selected(kind)) {
                let mut devices = selected.map_err(|code| code.0)?;
                if devices.is_empty() {
                    return Err(codes::DEVICE_NOT_FOUND);
                }
                return Ok(create_context(
                    list,
                    devices.len() as u32,
                    devices.as_mut_ptr().cast(),
                    notify,
                    data,
                    err,
                ));
            }
            let target = route::find_each_time(platform.0, slot::clCreateContextFromType);
            Ok(registry::starting_devices(listed, || {
                at::clCreateContextFromType(target, properties.list(), kind, notify, data, err)
            }))
        })
    }
}

pub unsafe fn get_gl_context_info(
    properties: Ptr,
    name: u32,
    size: usize,
    value: Ptr,
    size_ret: Ptr,
) -> i32 {
    // SAFETY: the call's contract.
    unsafe {
        let Ok(properties) = Properties::read(properties) else {
            return INVALID_PLATFORM;
        };
        let Some(platform) = properties.platform.or_else(|| real(Platform(0))) else {
            return INVALID_PLATFORM;
        };
        let target = route::find_each_time(platform.0, slot::clGetGLContextInfoKHR);
        at::clGetGLContextInfoKHR(target, properties.list(), name, size, value, size_ret)
    }
}

/// Extension functions that are the loader's own, or that it dispatches.
fn own_extension(name: &[u8]) -> Option<usize> {
    match name {
        b"clGetICDLoaderInfoOCLICD" => Some(loader_info as *const () as usize),
        b"clGetReportOCLLOADER" => Some(report as *const () as usize),
        _ => entry::extension_address(name),
    }
}

pub unsafe fn get_extension(name: Ptr) -> Ptr {
    if name.is_null() {
        return null_mut();
    }
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name.cast()) };
    let found = own_extension(name.to_bytes());
    found
        .or_else(|| registry::platforms().extension(name))
        .unwrap_or(0) as Ptr
}

pub unsafe fn get_platform_extension(platform: Platform, name: Ptr) -> Ptr {
    if name.is_null() {
        return null_mut();
    }
    // SAFETY: the call's contract.
    unsafe {
        let bytes = CStr::from_ptr(name.cast()).to_bytes();
        if let Some(own) = own_extension(bytes) {
            return own as Ptr;
        }
        // These are between the loader and the driver: a program could only break dispatch.
        if bytes.starts_with(b"clIcd") {
            return null_mut();
        }
        real(platform).map_or(null_mut(), |platform| {
            let target =
                route::find_each_time(platform.0, slot::clGetExtensionFunctionAddressForPlatform);
            at::clGetExtensionFunctionAddressForPlatform(target, platform, name)
        })
    }
}

/// cl_loader_info.
unsafe extern "C" fn loader_info(name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    let text = match name {
        1 => "OpenCL 3.1\0",
        2 => concat!(env!("CARGO_PKG_VERSION"), "\0"),
        3 => "ocl-loader\0",
        4 => "The ocl-loader project\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: the call's contract.
    unsafe { answer(text.as_bytes(), size, value, size_ret) }
}

/// See `include/ocl_loader.h`.
unsafe extern "C" fn report(size: usize, json: Ptr, size_ret: Ptr) -> i32 {
    // SAFETY: the call's contract.
    registry::json().map_or(codes::INVALID_OPERATION, |text| unsafe {
        answer(text.to_bytes_with_nul(), size, json, size_ret)
    })
}

//! Both sides of OpenCL's "ask for the size, then for the value" queries.

use std::ptr::null_mut;

use serde::{Deserialize, Serialize};

use super::codes::{self, Code};
use super::entry::base;
use super::types::{Device, Program, Ptr, store};
use crate::text::Text;

/// The longest platform or device property that is believed.
const MOST_BYTES: usize = 1 << 20;
const LONGEST_BUILD_LOG: usize = 64 << 20;
/// The most platforms of one driver, or devices of one platform, that are believed.
const MOST_HANDLES: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueryError {
    Failed(Code),
    Absurd(u64),
}

impl From<Code> for QueryError {
    fn from(code: Code) -> QueryError {
        QueryError::Failed(code)
    }
}

/// Asks `query(size, value, size_ret)` for a value of any size up to `limit`.
fn bytes(limit: usize, query: &dyn Fn(usize, Ptr, Ptr) -> i32) -> Result<Vec<u8>, QueryError> {
    let mut size = 0usize;
    Code::check(query(0, null_mut(), (&raw mut size).cast()))?;
    if size > limit {
        return Err(QueryError::Absurd(size as u64));
    }
    // The spare bytes are for drivers that forget to count the final NUL.
    let mut value = vec![0u8; size + 8];
    if size > 0 {
        Code::check(query(size, value.as_mut_ptr().cast(), null_mut()))?;
    }
    value.truncate(size);
    Ok(value)
}

/// Asks `query(size, value, size_ret)` for a property.
pub fn property(query: impl Fn(usize, Ptr, Ptr) -> i32) -> Result<Vec<u8>, QueryError> {
    bytes(MOST_BYTES, &query)
}

/// Asks `query(entries, list, count)` for a list of handles.
pub fn handles(query: impl Fn(u32, Ptr, Ptr) -> i32) -> Result<Vec<usize>, QueryError> {
    let mut count = 0u32;
    Code::check(query(0, null_mut(), (&raw mut count).cast()))?;
    if count > MOST_HANDLES {
        return Err(QueryError::Absurd(count.into()));
    }
    let mut list = vec![0usize; count as usize];
    if count > 0 {
        Code::check(query(count, list.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(list)
}

pub fn text(value: Result<Vec<u8>, QueryError>) -> Text {
    Text::until_nul(&value.unwrap_or_default())
}

// Handles are made only from what a driver returned, so each is valid for its driver's functions,
// and the helpers above pass buffers of the sizes that they state.
impl Device {
    fn info(self, name: u32) -> Result<Vec<u8>, QueryError> {
        // SAFETY: see above.
        property(|size, value, size_ret| unsafe {
            base::clGetDeviceInfo(self, name, size, value, size_ret)
        })
    }

    pub fn name(self) -> Text {
        text(self.info(codes::DEVICE_NAME))
    }

    pub fn kind(self) -> u64 {
        let value = self.info(codes::DEVICE_TYPE).unwrap_or_default();
        value.try_into().map_or(0, u64::from_ne_bytes)
    }

    pub fn has(self, flag: u32) -> bool {
        self.info(flag)
            .is_ok_and(|value| value.iter().any(|&byte| byte != 0))
    }
}

impl Program {
    pub fn devices(self) -> Vec<Device> {
        // SAFETY: see above.
        let list = property(|size, value, size_ret| unsafe {
            base::clGetProgramInfo(self, codes::PROGRAM_DEVICES, size, value, size_ret)
        });
        let list = list.unwrap_or_default();
        let words = list.chunks(size_of::<usize>()).flat_map(TryInto::try_into);
        words
            .map(|word| Device(usize::from_ne_bytes(word)))
            .collect()
    }

    fn build_info(self, device: Device, name: u32) -> Result<Vec<u8>, QueryError> {
        // SAFETY: see above.
        bytes(LONGEST_BUILD_LOG, &|size, value, size_ret| unsafe {
            base::clGetProgramBuildInfo(self, device, name, size, value, size_ret)
        })
    }

    pub fn build_log(self, device: Device) -> Text {
        text(self.build_info(device, codes::PROGRAM_BUILD_LOG))
    }

    pub fn failed_on(self, device: Device) -> bool {
        let status = self.build_info(device, codes::PROGRAM_BUILD_STATUS);
        status.is_ok_and(|status| status == codes::BUILD_ERROR.to_ne_bytes())
    }
}

/// Answers a query with `answer`.
///
/// # Safety
/// `value` is null or has room for `size` bytes; `size_ret` is null or writable.
pub unsafe fn answer(answer: &[u8], size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    if !value.is_null() && size < answer.len() {
        return codes::INVALID_VALUE;
    }
    // SAFETY: the caller's promise, and the check above.
    unsafe {
        if !value.is_null() {
            value.cast::<u8>().copy_from(answer.as_ptr(), answer.len());
        }
        store(size_ret, answer.len());
    }
    codes::SUCCESS
}

/// Answers a request for handles with `all`, or with the error `none` if there are none.
///
/// # Safety
/// `list` is null or has room for `entries` handles; `count` is null or writable.
pub unsafe fn answer_handles<T>(
    all: impl Iterator<Item = T>,
    none: i32,
    entries: u32,
    list: Ptr,
    count: Ptr,
) -> i32 {
    if !asks_for_handles(entries, list, count) {
        return codes::INVALID_VALUE;
    }
    let mut total = 0u32;
    for handle in all {
        if !list.is_null() && total < entries {
            // SAFETY: the caller's promise, and the check above.
            unsafe { store(list.cast::<T>().add(total as usize).cast(), handle) };
        }
        total += 1;
    }
    // SAFETY: the caller's promise.
    unsafe { store(count, total) };
    if total == 0 { none } else { codes::SUCCESS }
}

/// Whether these arguments of clGetPlatformIDs or clGetDeviceIDs make sense.
pub fn asks_for_handles(entries: u32, list: Ptr, count: Ptr) -> bool {
    if list.is_null() {
        !count.is_null()
    } else {
        entries > 0
    }
}

//! The calls that no safe library offers.
#![allow(unsafe_code)]

use std::ffi::c_int;

/// Whether the parent had this process ignore `signal`, as `nohup` and a script's `command &` do.
pub(crate) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

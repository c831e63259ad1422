//! The C library's own versions of the functions that we replace.

use std::ffi::{c_int, c_long, c_uint, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, process, ptr};

use libc::{clockid_t, timespec};

/// For each name, defines a function that returns glibc's function of that name.
macro_rules! originals {
    ($($name:ident: $signature:ty;)*) => {
        $(pub(super) fn $name() -> $signature {
            // Not a `OnceLock`, which would wait through `syscall`.
            static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
            let mut address = ADDRESS.load(Ordering::Relaxed);
            if address.is_null() {
                let name = concat!(stringify!($name), "\0");
                // SAFETY: the name ends in a NUL.
                address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) };
                if address.is_null() {
                    eprintln!("stepwell-hermetic: the C library has no {}", stringify!($name));
                    process::abort();
                }
                ADDRESS.store(address, Ordering::Relaxed);
            }
            // SAFETY: this is the address of glibc's function, which has this signature.
            unsafe { mem::transmute::<*mut c_void, $signature>(address) }
        })*

        extern "C" fn find_all() {
            $($name();)*
        }
    };
}

originals! {
    syscall: unsafe extern "C" fn(c_long, ...) -> c_long;
    getrandom: unsafe extern "C" fn(*mut c_void, usize, c_uint) -> isize;
    clock_gettime: unsafe extern "C" fn(clockid_t, *mut timespec) -> c_int;
    nanosleep: unsafe extern "C" fn(*const timespec, *mut timespec) -> c_int;
    clock_nanosleep: unsafe extern "C" fn(clockid_t, c_int, *const timespec, *mut timespec) -> c_int;
}

// Before `main`, since a first call could come from a signal handler, where `dlsym` is not safe.
// SAFETY: the section holds pointers to C functions, and this one needs nothing of std's runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static AT_START: extern "C" fn() = find_all;

//! Reads a packed runner from stdin, and writes it to stdout. Its status is 1 if it could not write, and 2 for any
//! other failure.
//!
//! The host's shell gets this program as text, so it has to be tiny. It has no C library, and build.rs builds it.

#![no_std]
#![no_main]

#[path = "../src/unpack/mod.rs"]
#[allow(unused, reason = "the file is shared with the library, which uses more of it")]
mod unpack;

use core::arch::{asm, global_asm};

use unpack::{Input, Layout};

#[cfg(target_arch = "x86_64")]
mod call {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const MMAP: usize = 9;
    pub const EXIT: usize = 231;
}

#[cfg(target_arch = "aarch64")]
mod call {
    pub const READ: usize = 63;
    pub const WRITE: usize = 64;
    pub const MMAP: usize = 222;
    pub const EXIT: usize = 94;
}

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start:", "call {}", sym main);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start:", "bl {}", sym main);

/// `None` for an error.
unsafe fn system_call(number: usize, [a, b, c, d, e]: [usize; 5]) -> Option<usize> {
    let result: usize;
    // SAFETY: the caller vouches for the call.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e,
            in("r9") 0_usize, out("rcx") _, out("r11") _);
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d, in("x4") e,
            in("x5") 0_usize);
    }
    (result as isize >= 0).then_some(result)
}

fn exit(status: usize) -> ! {
    loop {
        // SAFETY: it takes no memory.
        unsafe { system_call(call::EXIT, [status, 0, 0, 0, 0]) };
    }
}

fn allocate(size: usize) -> Option<&'static mut [u8]> {
    const READ_AND_WRITE: usize = 3;
    const PRIVATE_ANONYMOUS_AND_POPULATED: usize = 0x8022;
    // SAFETY: the mapping is new, filled with zeros, and never removed.
    unsafe {
        let start = system_call(call::MMAP, [0, size, READ_AND_WRITE, PRIVATE_ANONYMOUS_AND_POPULATED, usize::MAX])?;
        Some(core::slice::from_raw_parts_mut(start as *mut u8, size))
    }
}

fn receive() -> Option<&'static [u8]> {
    let mut input = Input::new(|buffer: &mut [u8]| {
        // SAFETY: the buffer is valid for its length.
        unsafe { system_call(call::READ, [0, buffer.as_mut_ptr() as usize, buffer.len(), 0, 0]) }.unwrap_or(0)
    });
    let layout = Layout::read(&mut input)?;
    let (program, room) = allocate(layout.size + layout.size_of_parts())?.split_at_mut_checked(layout.size)?;
    layout.unpack(&mut input, [&[]; 4], room, program)?;
    Some(program)
}

extern "C" fn main() -> ! {
    let Some(mut unwritten) = receive() else { exit(2) };
    while !unwritten.is_empty() {
        // SAFETY: the bytes are valid for their length.
        let count = unsafe { system_call(call::WRITE, [1, unwritten.as_ptr() as usize, unwritten.len(), 0, 0]) };
        let Some(rest) = count.filter(|count| *count > 0).and_then(|count| unwritten.get(count..)) else { exit(1) };
        unwritten = rest;
    }
    exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(2)
}

// The compiler calls these two. Their writes are volatile, or it would turn each loop into a call of the function itself.

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(start: *mut u8, byte: i32, length: usize) -> *mut u8 {
    // SAFETY: as for C's memset.
    (0..length).for_each(|index| unsafe { start.add(index).write_volatile(byte as u8) });
    start
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    // SAFETY: as for C's memcpy.
    (0..length).for_each(|index| unsafe { to.add(index).write_volatile(from.add(index).read()) });
    to
}

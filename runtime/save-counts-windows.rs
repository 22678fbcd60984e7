//! save-counts-windows.c for a build that has no C compiler. The comments there say why each part exists.
//! Nothing here may panic or format, as the object is linked without any Rust library.
#![no_std]
use core::ptr::{addr_of, addr_of_mut, null, read_volatile};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

type ThreadQuery = unsafe extern "system" fn(usize, u32, &mut u32, u32, usize) -> i32;

extern "system" {
    fn CloseHandle(handle: usize) -> i32;
    fn CreateFileA(file: *const u8, access: u32, share: u32, _: usize, how: u32, _: u32, _: usize) -> usize;
    fn CreateThread(_: usize, _: usize, run: unsafe extern "system" fn(usize) -> u32, _: usize, _: u32, _: usize) -> usize;
    fn DeleteFileA(file: *const u8) -> i32;
    fn FlsAlloc(destructor: unsafe extern "system" fn(usize)) -> u32;
    fn FlsSetValue(slot: u32, value: usize) -> i32;
    fn GetCurrentProcess() -> usize;
    fn GetCurrentProcessId() -> u32;
    fn GetCurrentThread() -> usize;
    fn GetFileAttributesA(file: *const u8) -> u32;
    fn GetModuleHandleExA(flags: u32, inside: *const u8, module: &mut usize) -> i32;
    fn GetModuleHandleA(name: *const u8) -> usize;
    fn GetProcAddress(module: usize, name: *const u8) -> Option<ThreadQuery>;
    fn GetProcessTimes(process: usize, _: &mut i64, _: &mut i64, kernel: &mut i64, user: &mut i64) -> i32;
    fn GetThreadTimes(thread: usize, _: &mut i64, _: &mut i64, kernel: &mut i64, user: &mut i64) -> i32;
    fn Sleep(milliseconds: u32);
}

extern "C" {
    static _tls_used: u8;
    fn atexit(handler: unsafe extern "C" fn()) -> i32;
    fn __llvm_profile_begin_counters() -> usize;
    fn __llvm_profile_end_counters() -> usize;
    fn __llvm_profile_reset_counters();
    fn __llvm_profile_set_filename(pattern: *const u8);
    fn __llvm_profile_write_file() -> i32;
}

const GENERIC_WRITE: u32 = 0x4000_0000;
const SHARE_ALL: u32 = 7;
const CREATE_ALWAYS: u32 = 2;
const PIN_BY_ADDRESS: u32 = 5;
const PROCESS_DETACH: u32 = 0;
const PROCESS_ATTACH: u32 = 1;
const THREAD_ATTACH: u32 = 2;
const AM_I_LAST_THREAD: u32 = 12;

const PENDING_PREFIX: &str = concat!(env!("RAW_FOLDER"), "/pending");

#[export_name = "\x01pgokit_saver"]
pub static SAVER: u8 = 0;

static BUSY: AtomicBool = AtomicBool::new(false);
static FINISHED: AtomicBool = AtomicBool::new(false);
static mut PENDING: [u8; PENDING_PREFIX.len() + 64] = [0; PENDING_PREFIX.len() + 64];

unsafe fn append_number(mut end: *mut u8, number: usize) -> *mut u8 {
    if number >= 10 {
        end = append_number(end, number / 10);
    } else {
        *end = b'-';
        end = end.add(1);
    }
    *end = b'0' + (number % 10) as u8;
    end.add(1)
}

unsafe fn mark_pending() {
    let name = addr_of_mut!(PENDING) as *mut u8;
    name.copy_from_nonoverlapping(PENDING_PREFIX.as_ptr(), PENDING_PREFIX.len());
    let mut end = name.add(PENDING_PREFIX.len());
    if cfg!(UNDER_WINE) {
        end = append_number(end, 1);
    }
    append_number(append_number(end, GetCurrentProcessId() as usize), name as usize);
    CloseHandle(CreateFileA(name, GENERIC_WRITE, SHARE_ALL, 0, CREATE_ALWAYS, 0, 0));
}

unsafe fn write_counters() {
    if __llvm_profile_begin_counters() != __llvm_profile_end_counters() {
        __llvm_profile_write_file();
        __llvm_profile_reset_counters();
    }
    DeleteFileA(addr_of!(PENDING) as *const u8);
}

unsafe fn locked(work: unsafe fn()) {
    while BUSY.swap(true, SeqCst) {
        Sleep(1);
    }
    if !FINISHED.load(SeqCst) {
        work();
    }
    BUSY.store(false, SeqCst);
}

unsafe extern "C" fn after_exit_handlers() {
    __llvm_profile_reset_counters();
}

unsafe fn save_last() {
    if !BUSY.swap(true, SeqCst) {
        write_counters();
    }
}

unsafe extern "system" fn on_thread_end(_: usize) {
    let mut is_last = 0;
    if let Some(ask) = GetProcAddress(GetModuleHandleA(b"ntdll\0".as_ptr()), b"NtQueryInformationThread\0".as_ptr()) {
        if ask(GetCurrentThread(), AM_I_LAST_THREAD, &mut is_last, 4, 0) == 0 && is_last != 0 {
            save_last();
        }
    }
}

unsafe extern "system" fn on_loader_event(module: usize, reason: u32, _: usize) {
    static mut SLOT: u32 = 0;
    if reason == PROCESS_DETACH {
        save_last();
    }
    if module != GetModuleHandleA(null()) {
        return;
    }
    if reason == PROCESS_ATTACH {
        SLOT = FlsAlloc(on_thread_end);
    }
    if reason == PROCESS_ATTACH || reason == THREAD_ATTACH {
        FlsSetValue(SLOT, module);
    }
}

unsafe extern "C" fn stop_saving() {
    locked(|| FINISHED.store(true, SeqCst));
}

unsafe fn exists(file: &str) -> bool {
    GetFileAttributesA(file.as_ptr()) != u32::MAX
}

unsafe fn time_of_other_threads() -> i64 {
    let (mut kernel, mut user, mut own_kernel, mut own_user) = (0, 0, 0, 0);
    GetProcessTimes(GetCurrentProcess(), &mut 0, &mut 0, &mut kernel, &mut user);
    GetThreadTimes(GetCurrentThread(), &mut 0, &mut 0, &mut own_kernel, &mut own_user);
    kernel + user - own_kernel - own_user
}

unsafe extern "system" fn watch(_: usize) -> u32 {
    let (mut used_before, mut ticks, mut was_busy) = (0, 0u64, false);
    Sleep(20);
    atexit(stop_saving);
    loop {
        let used = time_of_other_threads();
        let is_busy = used > used_before;
        ticks = if exists(concat!(env!("RAW_FOLDER"), "/flush\0")) { ticks + 1 } else { 0 };
        let is_due = ticks.is_power_of_two() || (ticks > 0 && was_busy && !is_busy);
        if ticks == 1 || (is_due && exists(concat!(env!("RAW_FOLDER"), "/repeat\0"))) {
            locked(write_counters);
        }
        used_before = used;
        was_busy = is_busy;
        Sleep(20);
    }
}

unsafe extern "C" fn start() {
    read_volatile(addr_of!(_tls_used));
    __llvm_profile_set_filename(concat!(env!("RAW_FOLDER"), "/%m.profraw\0").as_ptr());
    atexit(after_exit_handlers);
    mark_pending();
    if exists(concat!(env!("RAW_FOLDER"), "/watch\0")) && GetModuleHandleExA(PIN_BY_ADDRESS, &SAVER, &mut 0) != 0 {
        CloseHandle(CreateThread(0, 0, watch, 0, 0, 0));
    }
}

#[used]
#[link_section = ".CRT$XCB"]
static AT_START: unsafe extern "C" fn() = start;

#[used]
#[link_section = ".CRT$XLY"]
static AT_LOADER_EVENT: unsafe extern "system" fn(usize, u32, usize) = on_loader_event;

//! save-counts-windows.c for a build that has no C compiler. The comments there say why each part exists.
//! Nothing here may panic or format, as the object is linked without any Rust library.
#![no_std]
use core::ptr::{addr_of, addr_of_mut, null, read_volatile};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

type ThreadQuery = unsafe extern "system" fn(usize, u32, &mut u32, u32, usize) -> i32;

extern "system" {
    fn CloseHandle(handle: usize) -> i32;
    fn CreateDirectoryA(folder: *const u8, _: usize) -> i32;
    fn CreateFileA(file: *const u8, access: u32, share: u32, _: usize, how: u32, _: u32, _: usize) -> usize;
    fn CreateThread(_: usize, _: usize, run: unsafe extern "system" fn(usize) -> u32, _: usize, _: u32, _: usize) -> usize;
    fn DeleteFileA(file: *const u8) -> i32;
    fn FlsAlloc(destructor: unsafe extern "system" fn(usize)) -> u32;
    fn FlsSetValue(slot: u32, value: usize) -> i32;
    fn GetCurrentProcess() -> usize;
    fn GetCurrentProcessId() -> u32;
    fn GetCurrentThread() -> usize;
    fn GetEnvironmentVariableA(name: *const u8, value: *mut u8, size: u32) -> u32;
    fn GetFullPathNameA(file: *const u8, size: u32, full: *mut u8, _: usize) -> u32;
    fn GetSystemTimeAsFileTime(time: &mut i64);
    fn GetFileAttributesA(file: *const u8) -> u32;
    fn GetModuleHandleExA(flags: u32, inside: *const u8, module: &mut usize) -> i32;
    fn GetModuleHandleA(name: *const u8) -> usize;
    fn GetProcAddress(module: usize, name: *const u8) -> Option<ThreadQuery>;
    fn GetProcessTimes(process: usize, _: &mut i64, _: &mut i64, kernel: &mut i64, user: &mut i64) -> i32;
    fn GetThreadTimes(thread: usize, _: &mut i64, _: &mut i64, kernel: &mut i64, user: &mut i64) -> i32;
    fn QueryPerformanceCounter(ticks: &mut i64) -> i32;
    fn SetEnvironmentVariableA(name: *const u8, value: *const u8) -> i32;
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

const RAW_FOLDER: &str = concat!(env!("RAW_FOLDER"), "\0");
const LONGEST_PATH: u32 = 1024;
type Text = [u8; LONGEST_PATH as usize + 128];
const EMPTY: Text = [0; LONGEST_PATH as usize + 128];

#[export_name = "\x01pgokit_saver"]
pub static SAVER: u8 = 0;

static BUSY: AtomicBool = AtomicBool::new(false);
static FINISHED: AtomicBool = AtomicBool::new(false);
static STAMP: [u8; 30] = *b"pgokit-build=0000000000000000\0";
static mut PENDING: Text = EMPTY;
static mut GIVEN_FOLDER: Text = EMPTY;
static mut OWN_FOLDER: Text = EMPTY;
static mut IS_REMOTE: bool = false;
static mut SECONDS_BETWEEN_SAVES: u32 = 0;

unsafe fn given_folder() -> *mut u8 {
    addr_of_mut!(GIVEN_FOLDER).cast()
}

unsafe fn own_folder() -> *mut u8 {
    addr_of_mut!(OWN_FOLDER).cast()
}

unsafe fn put(mut to: *mut u8, mut text: *const u8) -> *mut u8 {
    loop {
        *to = read_volatile(text);
        if *to == 0 {
            return to;
        }
        to = to.add(1);
        text = text.add(1);
    }
}

unsafe fn joined(folder: *const u8, rest: &str) -> Text {
    let mut file = EMPTY;
    put(put(file.as_mut_ptr(), folder), rest.as_ptr());
    file
}

unsafe fn exists(folder: *const u8, rest: &str) -> bool {
    GetFileAttributesA(joined(folder, rest).as_ptr()) != u32::MAX
}

unsafe fn touch(file: *const u8) {
    CloseHandle(CreateFileA(file, GENERIC_WRITE, SHARE_ALL, 0, CREATE_ALWAYS, 0, 0));
}

unsafe fn read_variable(name: &str, value: &mut Text) -> bool {
    (1..LONGEST_PATH).contains(&GetEnvironmentVariableA(name.as_ptr(), value.as_mut_ptr(), LONGEST_PATH))
}

unsafe fn read_given_folder() -> bool {
    let mut given = EMPTY;
    put(given_folder(), RAW_FOLDER.as_ptr());
    put(own_folder(), RAW_FOLDER.as_ptr());
    if !read_variable("PGOKIT_COUNTS\0", &mut given) {
        return false;
    }
    let is_raw = RAW_FOLDER.bytes().zip(given.iter()).all(|(raw, &own)| raw == own || (raw, own) == (b'/', b'\\'));
    IS_REMOTE = !is_raw || !exists(RAW_FOLDER.as_ptr(), ".home\0");
    if IS_REMOTE {
        GetFullPathNameA(given.as_ptr(), LONGEST_PATH, given_folder(), 0);
        SetEnvironmentVariableA(b"PGOKIT_COUNTS\0".as_ptr(), given_folder());
        *own_folder() = 0;
    }
    true
}

unsafe fn ensure_own_folder() -> bool {
    if !IS_REMOTE || (*own_folder() != 0 && exists(own_folder(), "/files\0")) {
        return false;
    }
    let (mut time, mut ticks) = (0, 0);
    GetSystemTimeAsFileTime(&mut time);
    QueryPerformanceCounter(&mut ticks);
    let bits = (time as u64) << 32 | (ticks as u32 ^ GetCurrentProcessId() << 16) as u64;
    let mut end = put(put(own_folder(), given_folder()), b"/pgokit-\0".as_ptr());
    end = put(put(end, STAMP.as_ptr().add(13)), b"-0000000000000000\0".as_ptr());
    for place in 0..16 {
        *end.sub(place + 1) = b"0123456789abcdef"[(bits >> (4 * place) & 15) as usize];
    }
    let mut at = own_folder().add(1);
    while at <= end {
        let letter = *at;
        if matches!(letter, b'/' | b'\\' | 0) {
            *at = 0;
            CreateDirectoryA(own_folder(), 0);
            *at = letter;
        }
        at = at.add(1);
    }
    touch(joined(own_folder(), "/files\0").as_ptr());
    true
}

unsafe fn name_llvm_file() {
    static mut NAME: Text = EMPTY;
    NAME = joined(own_folder(), "/%m.profraw\0");
    __llvm_profile_set_filename(addr_of!(NAME).cast());
}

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
    let mut end = put(put(name, own_folder()), b"/pending\0".as_ptr());
    if cfg!(UNDER_WINE) {
        end = append_number(end, 1);
    }
    append_number(append_number(end, GetCurrentProcessId() as usize), name as usize);
    touch(name);
}

unsafe fn write_counters() {
    if ensure_own_folder() {
        name_llvm_file();
    }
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

unsafe fn time_of_other_threads() -> i64 {
    let (mut kernel, mut user, mut own_kernel, mut own_user) = (0, 0, 0, 0);
    GetProcessTimes(GetCurrentProcess(), &mut 0, &mut 0, &mut kernel, &mut user);
    GetThreadTimes(GetCurrentThread(), &mut 0, &mut 0, &mut own_kernel, &mut own_user);
    kernel + user - own_kernel - own_user
}

unsafe extern "system" fn watch(_: usize) -> u32 {
    let (mut used_before, mut ticks, mut was_busy, mut naps) = (0, 0u64, false, 0);
    Sleep(20);
    atexit(stop_saving);
    loop {
        let used = time_of_other_threads();
        let is_busy = used > used_before;
        ticks = if exists(given_folder(), "/flush\0") { ticks + 1 } else { 0 };
        let is_due = ticks.is_power_of_two() || (ticks > 0 && was_busy && !is_busy);
        if ticks == 1 || (is_due && exists(given_folder(), "/repeat\0")) {
            locked(write_counters);
        }
        naps += 1;
        if SECONDS_BETWEEN_SAVES > 0 && naps >= SECONDS_BETWEEN_SAVES * 50 {
            locked(write_counters);
            naps = 0;
        }
        used_before = used;
        was_busy = is_busy;
        Sleep(20);
    }
}

unsafe extern "C" fn start() {
    read_volatile(addr_of!(_tls_used));
    let (is_given, mut value) = (read_given_folder(), EMPTY);
    ensure_own_folder();
    if is_given || !read_variable("LLVM_PROFILE_FILE\0", &mut value) {
        name_llvm_file();
    }
    if read_variable("PGOKIT_SAVE_EVERY\0", &mut value) {
        let digits = value.iter().take_while(|digit| digit.is_ascii_digit());
        SECONDS_BETWEEN_SAVES = digits.fold(0, |number, digit| number * 10 + (digit - b'0') as u32);
    }
    atexit(after_exit_handlers);
    mark_pending();
    let is_watched = SECONDS_BETWEEN_SAVES > 0 || exists(given_folder(), "/watch\0");
    if is_watched && GetModuleHandleExA(PIN_BY_ADDRESS, &SAVER, &mut 0) != 0 {
        CloseHandle(CreateThread(0, 0, watch, 0, 0, 0));
    }
}

#[used]
#[link_section = ".CRT$XCB"]
static AT_START: unsafe extern "C" fn() = start;

#[used]
#[link_section = ".CRT$XLY"]
static AT_LOADER_EVENT: unsafe extern "system" fn(usize, u32, usize) = on_loader_event;

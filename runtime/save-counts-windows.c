/*
 * The count saver for Windows, linked into each instrumented executable and DLL.
 *
 * The compilers' runtimes write their counters only from exit(). This file also writes them at ExitProcess and _exit,
 * when a process terminates itself, and on request for a server that has to be killed.
 *
 * Compiled with RAW_FOLDER, with WITH_LLVM, WITH_GCOV or both, and with UNDER_WINE if pgokit is not itself on Windows.
 * It includes no header, so that it compiles however the build finds the SDK. save-counts-windows.rs does the same for
 * a build that has no C compiler.
 */
typedef unsigned long dword;
typedef __UINTPTR_TYPE__ address;
#define API __declspec(dllimport)
API void *__stdcall CreateFileA(const char *, dword, dword, void *, dword, dword, void *);
API void *__stdcall CreateThread(void *, address, dword(__stdcall *)(void *), void *, dword, dword *);
API void *__stdcall GetCurrentProcess(void);
API void *__stdcall GetCurrentThread(void);
API void *__stdcall GetModuleHandleA(const char *);
API void *__stdcall GetProcAddress(void *, const char *);
API dword __stdcall FlsAlloc(void(__stdcall *)(void *));
API dword __stdcall GetCurrentProcessId(void);
API dword __stdcall GetEnvironmentVariableA(const char *, char *, dword);
API dword __stdcall GetFullPathNameA(const char *, dword, char *, char **);
API dword __stdcall GetFileAttributesA(const char *);
API dword __stdcall GetProcessId(void *);
API int __stdcall CloseHandle(void *);
API int __stdcall CreateDirectoryA(const char *, void *);
API int __stdcall DeleteFileA(const char *);
API int __stdcall FlsSetValue(dword, void *);
API int __stdcall GetModuleHandleExA(dword, const void *, void **);
API int __stdcall GetProcessTimes(void *, long long *, long long *, long long *, long long *);
API int __stdcall GetThreadTimes(void *, long long *, long long *, long long *, long long *);
API int __stdcall QueryPerformanceCounter(long long *);
API int __stdcall SetEnvironmentVariableA(const char *, const char *);
API int __stdcall VirtualProtect(void *, address, dword, dword *);
API void __stdcall GetSystemTimeAsFileTime(long long *);
API void __stdcall Sleep(dword);
int atexit(void (*)(void)), _putenv(const char *);

enum { GENERIC_WRITE = 0x40000000, SHARE_ALL = 7, CREATE_ALWAYS = 2, PIN_BY_ADDRESS = 5, PAGE_READWRITE = 4 };
enum { PROCESS_DETACH, PROCESS_ATTACH, THREAD_ATTACH, AM_I_LAST_THREAD = 12 };

/* Links refer to this symbol to pull this object out of its archive. */
const char saver __asm__("pgokit_saver") = 0;

/* ---- The folder that counts go to, as in counts-folder.h, but with one for each process ---- */

static const volatile char stamp[] = "pgokit-build=0000000000000000";

enum { LONGEST_PATH = 1024, ROOM = LONGEST_PATH + 128 };
static char given_folder[ROOM] = RAW_FOLDER, own_folder[ROOM] = RAW_FOLDER, is_remote;

/* Returns the end of `to`. */
static char *put(char *to, const volatile char *text) {
  while ((*to = *text++)) to++;
  return to;
}

static char *put_hex(char *to, unsigned bits) {
  int shift;
  for (shift = 28; shift >= 0; shift -= 4) *to++ = "0123456789abcdef"[bits >> shift & 15];
  return *to = 0, to;
}

static int exists(const char *folder, const char *rest) {
  char file[ROOM];
  put(put(file, folder), rest);
  return GetFileAttributesA(file) != (dword)-1;
}

static void touch(const char *file) { CloseHandle(CreateFileA(file, GENERIC_WRITE, SHARE_ALL, 0, CREATE_ALWAYS, 0, 0)); }

static int read_variable(const char *name, char *value) {
  dword length = GetEnvironmentVariableA(name, value, LONGEST_PATH);
  return length > 0 && length < LONGEST_PATH;
}

static int is_raw_folder(const char *folder) {
  const char *raw = RAW_FOLDER;
  while (*raw && *raw == (*folder == '\\' ? '/' : *folder)) raw++, folder++;
  return !*raw && !*folder;
}

/* False if the variable is not set. */
static int read_given_folder(void) {
  char given[LONGEST_PATH];
  if (!read_variable("PGOKIT_COUNTS", given)) return 0;
  is_remote = !is_raw_folder(given) || !exists(RAW_FOLDER, ".home");
  if (!is_remote) return 1;
  GetFullPathNameA(given, LONGEST_PATH, given_folder, 0);
  SetEnvironmentVariableA("PGOKIT_COUNTS", given_folder);
  own_folder[0] = 0;
  return 1;
}

/* Returns true if it created a new folder. */
static int ensure_own_folder(void) {
  char file[ROOM], *end, separator;
  long long time, ticks;
  if (!is_remote || (own_folder[0] && exists(own_folder, "/files"))) return 0;
  GetSystemTimeAsFileTime(&time), QueryPerformanceCounter(&ticks);
  end = put(put(put(put(own_folder, given_folder), "/pgokit-"), stamp + sizeof stamp - 17), "-");
  put_hex(put_hex(end, (unsigned)time), (unsigned)ticks ^ GetCurrentProcessId() << 16);
  for (end = own_folder + 1; *end; end++)
    if ((separator = *end) == '/' || separator == '\\') *end = 0, CreateDirectoryA(own_folder, 0), *end = separator;
  CreateDirectoryA(own_folder, 0);
  put(put(file, own_folder), "/files");
  touch(file);
  return 1;
}

/* ---- The counters of this module ---- */

void __gcov_dump(void), __gcov_reset(void), __llvm_profile_reset_counters(void);
int __llvm_profile_write_file(void);
void __llvm_profile_set_filename(const char *);
char *__llvm_profile_begin_counters(void), *__llvm_profile_end_counters(void);

static char busy, finished;

/* A marker file that exists until this module has saved. A leftover marker means that the process was killed. */
static char pending[ROOM];

static void append_number(address number) {
  char *end = pending;
  address scale = 1;
  while (*end) end++;
  *end++ = '-';
  while (number / scale >= 10) scale *= 10;
  for (; scale; scale /= 10) *end++ = (char)('0' + number / scale % 10);
}

static void mark_pending(void) {
  put(put(pending, own_folder), "/pending");
#ifdef UNDER_WINE
  /* pgokit cannot look up Wine's process ids, so the name starts with pid 1, which is always running. */
  append_number(1);
#endif
  append_number(GetCurrentProcessId());
  append_number((address)pending);
  touch(pending);
}

static void name_llvm_file(void) {
#ifdef WITH_LLVM
  static char name[ROOM];
  put(put(name, own_folder), "/%m.profraw");
  /* This overrides LLVM_PROFILE_FILE. rustc's line coverage has no flag for the path. */
  __llvm_profile_set_filename(name);
#endif
}

/* Called before each save, because all modules share these variables. Unstripped paths could exceed MAX_PATH. */
static void name_gcov_files(void) {
#ifdef WITH_GCOV
  char setting[ROOM], *end = put(setting, "GCOV_PREFIX_STRIP=");
  const char *letter;
  int levels = 1;
  if (!is_remote) return;
  for (letter = RAW_FOLDER; *++letter;) levels += *letter == '/';
  end[0] = (char)('0' + levels / 10), end[1] = (char)('0' + levels % 10), end[2] = 0;
  _putenv(setting);
  put(put(setting, "GCOV_PREFIX="), own_folder);
  _putenv(setting);
#endif
}

static int try_lock(void) { return !__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE); }
static void lock(void) { while (!try_lock()) Sleep(1); }
static void unlock(void) { __atomic_clear(&busy, __ATOMIC_RELEASE); }

/* Adds to the files and then zeroes the counters, so it can be repeated. */
static void write_counters(void) {
  if (ensure_own_folder()) name_llvm_file();
  name_gcov_files();
#ifdef WITH_LLVM
  /* A module with no counters would write a front-end profile, which cannot be merged with the others. */
  if (__llvm_profile_begin_counters() != __llvm_profile_end_counters())
    __llvm_profile_write_file(), __llvm_profile_reset_counters();
#endif
#ifdef WITH_GCOV
  __gcov_dump(), __gcov_reset();
#endif
  DeleteFileA(pending);
}

static void save(void) {
  lock();
  if (!finished) write_counters();
  unlock();
}

/* ---- Ways to end ---- */

/* Runs after LLVM's exit handler, which leaves the file's totals in the counters. libgcov never writes twice. */
static void after_exit_handlers(void) {
#ifdef WITH_LLVM
  __llvm_profile_reset_counters();
#endif
}

/* Does not wait for the lock, because its holder may already have been killed. */
static void save_last(void) {
  if (try_lock()) write_counters();
}

/* ExitProcess kills the other threads and then calls this on its own thread. An ordinary thread exit calls it too. */
static void __stdcall on_thread_end(void *unused) {
  typedef long(__stdcall * query)(void *, int, dword *, dword, void *);
  query ask = (query)GetProcAddress(GetModuleHandleA("ntdll"), "NtQueryInformationThread");
  dword is_last = 0;
  (void)unused;
  if (ask && ask(GetCurrentThread(), AM_I_LAST_THREAD, &is_last, sizeof is_last, 0) == 0 && is_last) save_last();
}

/*
 * A DLL is notified of ExitProcess and FreeLibrary. An executable is notified only after its C runtime has shut down,
 * and never under Wine, so each of its threads gets a fiber-local value, whose destructor runs earlier.
 */
static void __stdcall on_loader_event(void *module, dword reason, void *unused) {
  static dword slot;
  (void)unused;
  if (reason == PROCESS_DETACH) save_last();
  if (module != GetModuleHandleA(0)) return;
  if (reason == PROCESS_ATTACH) slot = FlsAlloc(on_thread_end);
  if (reason == PROCESS_ATTACH || reason == THREAD_ATTACH) FlsSetValue(slot, module);
}

/* TerminateProcess runs no callbacks, so this module's calls to it are redirected in the import table. */
#ifdef __i386__
#define IMPORT_SLOT "__imp__TerminateProcess@8"
#else
#define IMPORT_SLOT "__imp_TerminateProcess"
#endif
extern int(__stdcall *terminate_slot)(void *, unsigned) __asm__(IMPORT_SLOT);
static int(__stdcall *terminate)(void *, unsigned);

static int __stdcall save_and_terminate(void *process, unsigned status) {
  if (GetProcessId(process) == GetCurrentProcessId() && try_lock()) write_counters(), unlock();
  return terminate(process, status);
}

static void redirect_terminate(void) {
  dword protection;
  if (!VirtualProtect(&terminate_slot, sizeof terminate_slot, PAGE_READWRITE, &protection)) return;
  terminate = terminate_slot;
  terminate_slot = save_and_terminate;
  VirtualProtect(&terminate_slot, sizeof terminate_slot, protection, &protection);
}

/* ---- Saving on request, for a process that will be killed outright ---- */

/* From PGOKIT_SAVE_EVERY, or 0. */
static unsigned seconds_between_saves;

static void stop_saving(void) { lock(), finished = 1, unlock(); }

static long long time_of_other_threads(void) {
  long long unused, process[2] = {0, 0}, own[2] = {0, 0};
  GetProcessTimes(GetCurrentProcess(), &unused, &unused, &process[0], &process[1]);
  GetThreadTimes(GetCurrentThread(), &unused, &unused, &own[0], &own[1]);
  return process[0] + process[1] - own[0] - own[1];
}

/* The same schedule as in save-counts.c. Windows counts CPU time in steps of 16 ms, so this polls less often. */
static dword __stdcall watch(void *unused) {
  long long used_before = 0, ticks = 0;
  unsigned naps = 0;
  int was_busy = 0;
  (void)unused;
  Sleep(20);
  /* The runtime has registered its exit handler by now, so this one runs before it. */
  atexit(stop_saving);
  for (;; Sleep(20)) {
    long long used = time_of_other_threads();
    int is_busy = used > used_before;
    if (!exists(given_folder, "/flush")) ticks = 0;
    else if (++ticks == 1) save();
    else if (((ticks & (ticks - 1)) == 0 || (was_busy && !is_busy)) && exists(given_folder, "/repeat")) save();
    if (seconds_between_saves && ++naps >= seconds_between_saves * 50) save(), naps = 0;
    used_before = used, was_busy = is_busy;
  }
  return 0;
}

/* ---- Starting ---- */

/* A reference to this symbol makes the linker write the TLS directory, which lists on_loader_event. */
extern const char _tls_used;
static const void *volatile tls_directory;

static void start(void) {
  void *module;
  char value[LONGEST_PATH], *digit = value;
  int is_given = read_given_folder();
  tls_directory = &_tls_used;
  ensure_own_folder();
  if (is_given || !read_variable("LLVM_PROFILE_FILE", value)) name_llvm_file();
  name_gcov_files();
  if (read_variable("PGOKIT_SAVE_EVERY", value))
    while (*digit >= '0' && *digit <= '9') seconds_between_saves = seconds_between_saves * 10 + (unsigned)(*digit++ - '0');
  atexit(after_exit_handlers);
  redirect_terminate();
  mark_pending();
  /* A DLL cannot join its thread while it is being unloaded, so a watched DLL is pinned. */
  if ((seconds_between_saves || exists(given_folder, "/watch")) && GetModuleHandleExA(PIN_BY_ADDRESS, pending, &module))
    CloseHandle(CreateThread(0, 0, watch, 0, 0, 0));
}

/* The C runtime runs .CRT$XC* in the order of their names, and compilers put constructors in .CRT$XCU or later. */
__attribute__((used, section(".CRT$XCB"))) static void (*const at_start)(void) = start;
__attribute__((used, section(".CRT$XLY"))) static void(__stdcall *const at_loader_event)(void *, dword, void *) =
    on_loader_event;

/* The static part of a C runtime, as far as the tests need one. The rest is in Wine's ucrtbase.dll. */
#pragma comment(lib, "ucrt")
#pragma comment(lib, "kernel32")
#pragma comment(linker, "/merge:.CRT=.rdata")

typedef void (*action)(void);
#define IN(name) __attribute__((used, section(name)))

/* The linker sorts these sections by name, so each pair encloses what the compilers put between them. */
IN(".CRT$XIA") const action first_check = 0;
IN(".CRT$XIZ") const action last_check = 0;
IN(".CRT$XCA") const action first_constructor = 0;
IN(".CRT$XCZ") const action last_constructor = 0;
IN(".CRT$XLA") const action before_callbacks[1] = {0};
IN(".CRT$XLZ") const action after_callbacks = 0;
IN(".tls") char _tls_start = 0;
IN(".tls$ZZZ") char _tls_end = 0;

unsigned _tls_index;
const void *const _tls_used[5] = {&_tls_start, &_tls_end, &_tls_index, before_callbacks + 1, 0};

void _initterm(const action *, const action *);
int _initterm_e(const action *, const action *);

void run_constructors(void) {
  _initterm_e(&first_check, &last_check);
  _initterm(&first_constructor, &last_constructor);
}

static action exit_handlers[256];
static int exit_handler_count;

int atexit(action handler) {
  exit_handlers[__atomic_fetch_add(&exit_handler_count, 1, __ATOMIC_SEQ_CST)] = handler;
  return 0;
}

void run_exit_handlers(void) {
  while (exit_handler_count > 0) exit_handlers[--exit_handler_count]();
}

/* What compiled code expects to exist. */
int _fltused;
unsigned long long __security_cookie = 1;
void *type_info_table[1] __asm__("??_7type_info@@6B@");
/* Its callers expect every register to be kept. */
__attribute__((naked)) void __security_check_cookie(unsigned long long cookie) { __asm__("ret"); }

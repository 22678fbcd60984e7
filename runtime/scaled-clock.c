/* Preloaded into a workload, this makes every clock run faster or slower, so that whatever the workload
 * prints or writes of its times changes. All processes agree on the time, because they share the clock's origin.
 *
 * Only readings are scaled. A sleep or a relative timeout lasts as long as it really would, so a fast clock fires none
 * early. An absolute deadline is converted to the same distance from the real time, so that no wait hangs.
 *
 * PGOKIT_CLOCK holds four numbers: the speed, the real seconds after which the clock runs at its usual speed again, and
 * the origin on CLOCK_REALTIME and on CLOCK_MONOTONIC. The second keeps a slow clock from drawing out, beyond that many
 * seconds, a program that runs for a fixed time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BILLION 1000000000LL
/* The C library's own function. Another library's constructor may call ours before any constructor here has run. */
#define NEXT(name) \
  ({ \
    static void *next; \
    if (!next) next = dlsym(RTLD_NEXT, #name); \
    (__typeof__(&name))next; \
  })

/* All in nanoseconds, but for `speed`, which is in millionths. Integers are read alike in every locale. */
static struct { int64_t speed, span, realtime, monotonic; } plan;

/* A constructor, because a program may clear its environment before it first reads a clock. */
__attribute__((constructor)) static void read_plan(void) {
  char *text = getenv("PGOKIT_CLOCK");
  if (plan.speed || !text) return;
  int saved = errno;
  int64_t speed = strtoll(text, &text, 10);
  plan.span = strtoll(text, &text, 10);
  plan.realtime = strtoll(text, &text, 10);
  plan.monotonic = strtoll(text, &text, 10);
  plan.speed = speed;
  errno = saved;
}

/* What `elapsed` real nanoseconds look like. */
static int64_t scaled(int64_t elapsed) {
  read_plan();
  if (!plan.speed || elapsed <= 0) return elapsed;
  int64_t part = elapsed < plan.span ? elapsed : plan.span;
  return (int64_t)(part * (plan.speed / 1e6)) + elapsed - part;
}

static int64_t nanoseconds(const struct timespec *time) { return time->tv_sec * BILLION + time->tv_nsec; }
static struct timespec timespec_of(int64_t time) { return (struct timespec){time / BILLION, time % BILLION}; }

static int64_t real_time(clockid_t clock) {
  struct timespec now = {0, 0};
  NEXT(clock_gettime)(clock, &now);
  return nanoseconds(&now);
}

/* How far the scaled clock is ahead when the real one shows `now`. */
static int64_t lead(clockid_t clock, int64_t now) {
  read_plan();
  int64_t elapsed;
  if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) elapsed = now;
  else if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) elapsed = now - plan.realtime;
  else if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) elapsed = now - plan.monotonic;
  else {
    /* The origin on any other clock is worked out once, so that the clock never runs backwards. */
    static int64_t origins[16];
    int64_t *origin = &origins[clock & 15];
    if (!*origin) *origin = now - (real_time(CLOCK_MONOTONIC) - plan.monotonic);
    elapsed = now - *origin;
  }
  return scaled(elapsed) - elapsed;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  int status = NEXT(clock_gettime)(clock, time);
  if (status == 0) *time = timespec_of(nanoseconds(time) + lead(clock, nanoseconds(time)));
  return status;
}

static int64_t scaled_time(clockid_t clock) {
  int64_t now = real_time(clock);
  return now + lead(clock, now);
}

static struct timeval timeval_of(int64_t time) { return (struct timeval){time / BILLION, time % BILLION / 1000}; }

/* Defined under another name, because C libraries disagree on the type of the second argument. */
int scaled_gettimeofday(struct timeval *time, void *zone) __asm__("gettimeofday");
int scaled_gettimeofday(struct timeval *time, void *zone) {
  int status = zone ? NEXT(gettimeofday)(&(struct timeval){0, 0}, zone) : 0;
  if (time) *time = timeval_of(scaled_time(CLOCK_REALTIME));
  return status;
}

time_t time(time_t *result) {
  time_t now = scaled_time(CLOCK_REALTIME) / BILLION;
  return result ? *result = now : now;
}

int timespec_get(struct timespec *time, int base) {
  return base == TIME_UTC ? (*time = timespec_of(scaled_time(CLOCK_REALTIME)), base) : NEXT(timespec_get)(time, base);
}

clock_t clock(void) { return scaled_time(CLOCK_PROCESS_CPUTIME_ID) / (BILLION / CLOCKS_PER_SEC); }

/* ---- CPU time. The kernel may count a short run as all user or all system time, so a fast clock moves both. ---- */

static int64_t scaled_usage(struct timeval time) { return scaled(time.tv_sec * BILLION + time.tv_usec * 1000LL); }

static void scale_usage(struct rusage *usage) {
  int64_t user = scaled_usage(usage->ru_utime), system = scaled_usage(usage->ru_stime);
  int64_t share = plan.speed > 1000000 ? (user + system) / 8 : 0;
  usage->ru_utime = timeval_of(user + share);
  usage->ru_stime = timeval_of(system + share);
}

int scaled_getrusage(int who, struct rusage *usage) __asm__("getrusage");
int scaled_getrusage(int who, struct rusage *usage) {
  int status = NEXT(getrusage)(who, usage);
  if (status == 0) scale_usage(usage);
  return status;
}

pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
  pid_t ended = NEXT(wait4)(pid, status, options, usage);
  if (ended > 0 && usage) scale_usage(usage);
  return ended;
}

pid_t wait3(int *status, int options, struct rusage *usage) { return wait4(-1, status, options, usage); }

/* The kernel's ticks are too coarse to scale, so these come from the finer clocks. */
clock_t times(struct tms *result) {
  int64_t tick = BILLION / sysconf(_SC_CLK_TCK);
  struct rusage own, children;
  scaled_getrusage(RUSAGE_SELF, &own);
  scaled_getrusage(RUSAGE_CHILDREN, &children);
#define TICKS(time) ((time.tv_sec * BILLION + time.tv_usec * 1000LL) / tick)
  struct tms ticks = {TICKS(own.ru_utime), TICKS(own.ru_stime), TICKS(children.ru_utime), TICKS(children.ru_stime)};
  if (result) *result = ticks;
  return scaled_time(CLOCK_MONOTONIC) / tick;
}

/* ---- Absolute deadlines ---- */

/* The deadline on the real clock. One that means "never" is left alone, since it would overflow. */
static const struct timespec *unscaled(clockid_t clock, const struct timespec *deadline, struct timespec *room) {
  if (!deadline || deadline->tv_sec <= 0 || deadline->tv_sec > 8 * BILLION) return deadline;
  int64_t real = nanoseconds(deadline) - lead(clock, real_time(clock));
  *room = timespec_of(real > 0 ? real : 1);
  return room;
}
#define REAL(clock, deadline) unscaled(clock, deadline, &(struct timespec){0, 0})

/* A condition variable does not tell its clock, but the two clocks are decades apart. */
static clockid_t clock_of(const struct timespec *deadline) {
  return deadline && deadline->tv_sec > real_time(CLOCK_REALTIME) / BILLION / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *until, struct timespec *left) {
  return NEXT(clock_nanosleep)(clock, flags, flags & TIMER_ABSTIME ? REAL(clock, until) : until, left);
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until) {
  return NEXT(pthread_cond_timedwait)(condition, mutex, REAL(clock_of(until), until));
}

#define WAITS_UNTIL(name, type) \
  int name(type object, const struct timespec *until) { return NEXT(name)(object, REAL(CLOCK_REALTIME, until)); }
WAITS_UNTIL(sem_timedwait, sem_t *)
WAITS_UNTIL(pthread_mutex_timedlock, pthread_mutex_t *)
WAITS_UNTIL(pthread_rwlock_timedrdlock, pthread_rwlock_t *)
WAITS_UNTIL(pthread_rwlock_timedwrlock, pthread_rwlock_t *)

#define WAITS_ON_CLOCK(name, type) \
  int name(type object, clockid_t clock, const struct timespec *until) { \
    return NEXT(name)(object, clock, REAL(clock, until)); \
  }
WAITS_ON_CLOCK(sem_clockwait, sem_t *)
WAITS_ON_CLOCK(pthread_mutex_clocklock, pthread_mutex_t *)
WAITS_ON_CLOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t *)
WAITS_ON_CLOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t *)

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until) {
  return NEXT(pthread_cond_clockwait)(condition, mutex, clock, REAL(clock, until));
}

int timerfd_settime(int timer, int flags, const struct itimerspec *setting, struct itimerspec *old) {
  struct itimerspec real = *setting;
  if (flags & TFD_TIMER_ABSTIME) real.it_value = *REAL(clock_of(&setting->it_value), &setting->it_value);
  return NEXT(timerfd_settime)(timer, flags, &real, old);
}

/* Rust's standard library and libstdc++ wait on a futex by this function, with a deadline that they read from a clock. */
long syscall(long number, ...) {
  long a[6];
  va_list arguments;
  va_start(arguments, number);
  for (int at = 0; at < 6; at++) a[at] = va_arg(arguments, long);
  va_end(arguments);
  struct timespec room;
  if (number == SYS_futex && (a[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
    a[3] = (long)unscaled(a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC, (void *)a[3], &room);
  return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

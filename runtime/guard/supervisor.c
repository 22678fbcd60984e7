/* Answers the trapped calls of a command and all that it starts, until the last of them has ended. */
#include "guard.h"
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { CALLS, CHILDREN, OWNER, LATER_COMMANDS, SAMPLING_TIMER, SOURCE_COUNT };
enum { PIDFD_OPEN = 434, LOOK_EVERY_MS = 250 };
/* About what a trapped call costs beside the supervisor's own work. */
enum { SWITCH_US = 10 };

static void answer(int listener, bool is_guarding) {
  struct request request;
  if (!receive(listener, &request)) return;
  enum action action = find_call(request.arch, request.number)->action;
  if (action == PTRACE) return yield_to_debugger(listener, &request);
  if (action == SIGACTION) watch_handler(&request);
  int error = is_guarding && action != SIGACTION ? judge(&request) : 0;
  if (!(is_guarding && may_start_tool(&request) && stop_after_exec(listener, &request))) respond(listener, &request, error);
}

/* A thread is traced to catch a compiler, to defer its signals or for a sample. All end when it executes a program. */
static void handle_stop(pid_t thread, int status) {
  enum sampled_stop sampled = take_sample(thread, status, true);
  if (sampled == RESUMED) return;
  bool is_catching = take_exec_stop(thread, status);
  if (is_catching && has_new_program(status)) catch_tool(thread);
  if (is_catching || has_new_program(status) || sampled == TO_BE_DETACHED) detach(thread, status);
  else resume_watched(thread, status);
}

void supervise(int listener, pid_t command, pid_t session, int status_pipe) {
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  struct pollfd sources[SOURCE_COUNT] = {
      [CALLS] = {listener, POLLIN, 0},
      [CHILDREN] = {signalfd(-1, &child_signal, SFD_NONBLOCK), POLLIN, 0},
      [OWNER] = {syscall(PIDFD_OPEN, plan.owner, 0), POLLIN, 0},
      [LATER_COMMANDS] = {-1, POLLIN, 0},
      [SAMPLING_TIMER] = {start_sampling(), POLLIN, 0},
  };
  bool is_guarding = true, command_has_ended = false;
  int64_t delay_us = 0;
  for (;;) {
    int ready = poll(sources, SOURCE_COUNT, is_guarding ? LOOK_EVERY_MS : -1);
    /* The journal's mtime tells the clean-up after a kill how long the command was alive. */
    bool is_quiet = ready == 0 || (sources[SAMPLING_TIMER].revents && ready == 1);
    if (is_quiet) futimens(plan.journal, NULL);
    /* pgokit removes the folder when its last build is closed, and as a library it lives on after that. */
    bool is_over = sources[OWNER].revents || (is_quiet && kill(plan.owner, 0) != 0) ||
                   (is_guarding && command_has_ended && access(plan.daemons, F_OK) != 0);
    if (is_guarding && is_over) {
      if (!command_has_ended || trace_is_open()) kill_session(session);
      show_original();
      is_guarding = false;
      close(sources[LATER_COMMANDS].fd);
      sources[OWNER].fd = sources[LATER_COMMANDS].fd = sources[SAMPLING_TIMER].fd = -1;
      continue;
    }
    if (sources[SAMPLING_TIMER].revents) {
      /* A daemon is sampled only for the workload that started it. */
      if (command_has_ended && (plan.number > 1 || !trace_is_open())) sources[SAMPLING_TIMER].fd = -1;
      else request_samples(sources[SAMPLING_TIMER].fd);
    }
    if (sources[LATER_COMMANDS].revents) follow_later_command(sources[LATER_COMMANDS].fd);
    if (sources[CALLS].revents & POLLIN) {
      int64_t started = now_us();
      answer(listener, is_guarding);
      delay_us += now_us() - started + SWITCH_US;
    } else if (sources[CALLS].revents) sources[CALLS].fd = -1;
    if (!sources[CHILDREN].revents) continue;

    struct signalfd_siginfo signal;
    while (read(sources[CHILDREN].fd, &signal, sizeof signal) > 0) continue;
    struct ending ending = {0};
    bool ends_now = false;
    pid_t child;
    for (int status; (child = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (WIFSTOPPED(status)) {
        handle_stop(child, status);
        continue;
      }
      forget_thread(child);
      if (child == command && !command_has_ended) ending.status = status, ends_now = command_has_ended = true;
    }
    ending.leaves_processes = child == 0;
    if (ends_now && ending.leaves_processes && is_guarding) sources[LATER_COMMANDS].fd = await_later_commands();
    char delay[24];
    if (ends_now && sprintf(delay, "%jd", (intmax_t)delay_us)) record(plan.journal, "delayed", "", delay);
    if (ends_now) write_total_times();
    if (ends_now && write(status_pipe, &ending, sizeof ending) > 0) close(status_pipe);
    if (!ending.leaves_processes) return;
  }
}

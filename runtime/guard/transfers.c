/* Keeps a stop for a sample from changing the result of the system call that it interrupts.
 *
 * To the kernel, PTRACE_INTERRUPT is a pending signal. It restarts most calls by itself, but some fail with EINTR, such as
 * epoll_wait, and some return after a part of their data, such as a large write to a pipe. The first kind is restarted
 * here. For the second, the thread is made to transfer the rest, and then gets the total as the result of its call. */
#include "guard.h"
#ifdef __x86_64__
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>

enum { GETRANDOM = 318, COPY_FILE_RANGE = 326, MEMORY_DEVICES = 1, SYSCALL_BYTES = 2 };

static bool receives_whole(const char *socket, unsigned flags) {
  char protocol[32] = "";
  getxattr(socket, "system.sockprotoname", protocol, sizeof protocol - 1);
  bool is_stream = strstr(protocol, "TCP") || !strcmp(protocol, "UNIX-STREAM");
  return is_stream && (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
}

/* Whether a signal can make this call return early where it would otherwise have gone on. */
static bool can_be_cut_short(pid_t thread, const struct user_regs_struct *call) {
  char link[60];
  struct stat file;
  sprintf(link, "/proc/%d/fd/%d", thread, (int)call->rdi);
  switch (call->orig_rax) {
  case SYS_write: case SYS_writev: return stat(link, &file) == 0 && !S_ISREG(file.st_mode);
  case SYS_read: case SYS_readv: return stat(link, &file) == 0 && S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
  case SYS_recvfrom: return receives_whole(link, call->r10);
  case SYS_recvmsg: return receives_whole(link, call->rdx);
  case SYS_sendto: case SYS_sendmsg: case SYS_sendfile: case COPY_FILE_RANGE: case GETRANDOM: return true;
  default: return false;
  }
}

/* The rest of the buffer in which the first `done` bytes end. Empty after the last buffer. */
static struct iovec rest_of(pid_t thread, uint64_t buffers, size_t count, size_t done) {
  struct iovec each;
  for (size_t index = 0; index < count && read_memory(thread, buffers + index * sizeof each, &each, sizeof each); index++) {
    if (done < each.iov_len) return (struct iovec){(char *)each.iov_base + done, each.iov_len - done};
    done -= each.iov_len;
  }
  return (struct iovec){0};
}

/* Sets the thread up to make a call for the next part of the data. False if nothing is left. */
static bool start_next_part(pid_t thread, const struct user_regs_struct *call) {
  struct user_regs_struct next = *call;
  struct msghdr message = {0};
  uint64_t number = call->orig_rax, done = call->rax;
  struct iovec rest = {(char *)call->rsi + done, call->rdx - done};
  if (number == SYS_writev || number == SYS_readv) {
    rest = rest_of(thread, call->rsi, call->rdx, done);
    number = number == SYS_writev ? SYS_write : SYS_read;
  } else if (number == SYS_sendmsg || number == SYS_recvmsg) {
    read_memory(thread, call->rsi, &message, sizeof message);
    rest = rest_of(thread, (uint64_t)message.msg_iov, message.msg_iovlen, done);
    number = number == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
    next.r10 = call->rdx;
  }
  if (number == SYS_sendto || number == SYS_recvfrom) next.r10 |= MSG_NOSIGNAL, next.r8 = next.r9 = 0;
  uint64_t left;
  if (number == SYS_sendfile) left = next.r10 -= done;
  else if (number == COPY_FILE_RANGE) left = next.r8 -= done;
  else if (number == GETRANDOM) next.rdi += done, left = next.rsi -= done;
  else next.rsi = (uint64_t)rest.iov_base, left = next.rdx = rest.iov_len;
  next.rax = number, next.orig_rax = -1, next.rip -= SYSCALL_BYTES;
  return (int64_t)left > 0 && ptrace(PTRACE_SETREGS, thread, 0, &next) == 0 && ptrace(PTRACE_SYSCALL, thread, 0, 0) == 0;
}

bool repair_call(pid_t thread, int status, struct transfer *transfer) {
  struct user_regs_struct *call = &transfer->call;
  if ((int64_t)call->orig_rax < 0 || WSTOPSIG(status) == SYSCALL_STOP) return false;
  /* If a real signal has come too and its handler runs, this turns into EINTR again. close has closed the file anyway. */
  if ((int64_t)call->rax == -EINTR && call->orig_rax != SYS_close) {
    call->rax = -ERESTARTNOHAND;
    ptrace(PTRACE_SETREGS, thread, 0, call);
  }
  transfer->has_entered = false;
  return transfer->is_running =
             is_interrupt_stop(status) && (int64_t)call->rax > 0 && can_be_cut_short(thread, call) && start_next_part(thread, call);
}

static bool has_handler(pid_t thread, int signal) {
  char status[4096];
  const char *caught = strstr(read_process_file(thread, "status", status, sizeof status), "\nSigCgt:");
  return caught && strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (signal - 1) & 1;
}

bool continue_transfer(pid_t thread, int status, struct transfer *transfer, bool may_resume) {
  struct user_regs_struct now;
  if (ptrace(PTRACE_GETREGS, thread, 0, &now) != 0) return transfer->is_running = false;
  bool is_syscall = WSTOPSIG(status) == SYSCALL_STOP, is_signal = !is_syscall && status >> 16 == 0;
  if (is_syscall && transfer->has_entered) {
    int64_t result = now.rax;
    if (result > 0) transfer->call.rax += result;
    transfer->has_entered = false;
    if (may_resume && (result > 0 || result == -ERESTARTSYS) && start_next_part(thread, &transfer->call)) return true;
  } else if (may_resume && (is_syscall || is_interrupt_stop(status) || (is_signal && !has_handler(thread, WSTOPSIG(status))))) {
    transfer->has_entered = is_syscall;
    return ptrace(PTRACE_SYSCALL, thread, 0, is_signal ? WSTOPSIG(status) : 0) == 0;
  }
  /* At the entry of a call, this number makes the kernel skip it. */
  transfer->call.orig_rax = -1;
  ptrace(PTRACE_SETREGS, thread, 0, &transfer->call);
  return transfer->is_running = false;
}
#endif

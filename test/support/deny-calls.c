// Runs a command under a seccomp filter that kills it for any of the given system calls, as
// systemd's SystemCallFilter does. Usage: deny-calls COMMAND..., compiled with -DCALLS=SYS_a,SYS_b
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const unsigned denied[] = {CALLS};
enum { kCount = sizeof denied / sizeof *denied };

int main(int argc, char** argv) {
  struct sock_filter code[kCount + 3] = {
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, nr)},
      [kCount + 1] = {BPF_RET, 0, 0, SECCOMP_RET_ALLOW},
      [kCount + 2] = {BPF_RET, 0, 0, SECCOMP_RET_KILL_PROCESS},
  };
  for (unsigned index = 0; index < kCount; index++)
    code[index + 1] = (struct sock_filter){BPF_JMP | BPF_JEQ, kCount - index, 0, denied[index]};
  struct sock_fprog program = {kCount + 3, code};
  if (argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
    execvp(argv[1], argv + 1);
  perror("deny-calls");
  return 127;
}

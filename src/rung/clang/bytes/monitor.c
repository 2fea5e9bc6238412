// Runs machine code for rungs, which sends commands on standard input. It needs no C library, so that
// clang and lld alone can build it for either processor.
//
// It lives in a signal handler. The code under test stops by faulting, which is also how it calls and
// returns, and it goes on when the handler returns with the registers that rungs has given.
//
// A command is three words: one of `enum command`, an address and a size.

typedef unsigned long word;

enum command { MAP, MAKE_CODE, WRITE, READ, THREAD_POINTER, RUN };

// After each stop this is written, and RUN is followed by it.
static struct {
  word signal, counter, flags, general[32], vector[32][4];
} state;

#ifdef __x86_64__
enum { SYS_READ = 0, SYS_WRITE = 1, SYS_MMAP = 9, SYS_MPROTECT = 10, SYS_SIGACTION = 13, SYS_SIGRETURN = 15,
       SYS_SETITIMER = 38, SYS_SIGALTSTACK = 131, SYS_PRCTL = 157, SYS_ARCH_PRCTL = 158, SYS_SETRLIMIT = 160,
       SYS_EXIT = 231 };
#define AUDIT_ARCH 0xC000003E

static long call(long number, word a, word b, word c, word d, word e) {
  register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

__attribute__((naked)) static void restore(void) { __asm__("mov $15, %eax; syscall"); }

static void set_thread_pointer(word address) { call(SYS_ARCH_PRCTL, 0x1002, address, 0, 0, 0); }
#else
enum { SYS_READ = 63, SYS_WRITE = 64, SYS_EXIT = 94, SYS_SETITIMER = 103, SYS_SIGALTSTACK = 132, SYS_SIGACTION = 134,
       SYS_SIGRETURN = 139, SYS_SETRLIMIT = 164, SYS_PRCTL = 167, SYS_MMAP = 222, SYS_MPROTECT = 226,
       SYS_ARCH_PRCTL = SYS_EXIT };
#define AUDIT_ARCH 0xC00000B7

static long call(long number, word a, word b, word c, word d, word e) {
  register word x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

__attribute__((naked)) static void restore(void) { __asm__("mov x8, 139\n svc 0"); }

static void set_thread_pointer(word address) { __asm__ volatile("msr tpidr_el0, %0" : : "r"(address)); }
#endif

static void exchange(word *ours, word *kernels, int is_resuming) {
  if (is_resuming) *kernels = *ours;
  else *ours = *kernels;
}

// Copies the registers between `state` and the kernel's `ucontext_t`.
static void exchange_all(word *context, int is_resuming) {
#ifdef __x86_64__
  static const char order[16] = {13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};
  word *general = context + 5, *xsave = (word *)general[23];
  int has_avx = (unsigned)xsave[58] == 0x46505853 && xsave[59] & 4;
  for (int at = 0; at < 16; at++) {
    exchange(&state.general[at], &general[(int)order[at]], is_resuming);
    for (int part = 0; part < 2; part++) {
      exchange(&state.vector[at][part], &xsave[20 + 2 * at + part], is_resuming);
      // XSAVE leaves out the upper halves while they are all zero.
      if (has_avx && (is_resuming || xsave[64] & 4)) exchange(&state.vector[at][2 + part], &xsave[72 + 2 * at + part], is_resuming);
      else state.vector[at][2 + part] = 0;
    }
  }
  if (has_avx) xsave[64] |= 6;
  exchange(&state.counter, &general[16], is_resuming);
  exchange(&state.flags, &general[17], is_resuming);
#else
  word *general = context + 23;
  for (int at = 0; at < 32; at++) {
    exchange(&state.general[at], &general[at], is_resuming);
    for (int part = 0; part < 2; part++) exchange(&state.vector[at][part], &general[37 + 2 * at + part], is_resuming);
  }
  exchange(&state.counter, &general[32], is_resuming);
  exchange(&state.flags, &general[33], is_resuming);
#endif
}

static void transfer(long number, word address, word size) {
  while (size > 0) {
    long done = call(number, number == SYS_WRITE, address, size, 0, 0);
    if (done <= 0) call(SYS_EXIT, 0, 0, 0, 0, 0);
    address += done, size -= done;
  }
}

// The timer counts the time on the processor, which a busy machine does not change.
static void limit_time(word seconds) {
  word timer[4] = {0, 0, seconds, 0};
  call(SYS_SETITIMER, 1, (word)timer, 0, 0, 0);
}

static void serve(int signal, void *info, void *context) {
  (void)info;
  limit_time(0);
  state.signal = signal;
  exchange_all(context, 0);
  transfer(SYS_WRITE, (word)&state, sizeof state);
  for (;;) {
    word command[3];
    transfer(SYS_READ, (word)command, sizeof command);
    word address = command[1], size = command[2];
    switch (command[0]) {
    case MAP:
      // Readable and writable; private, anonymous, and in the place of nothing else.
      if ((word)call(SYS_MMAP, address, size, 3, 0x100022, -1) != address) call(SYS_EXIT, 0, 0, 0, 0, 0);
      break;
    case MAKE_CODE:
      call(SYS_MPROTECT, address, size, 5, 0, 0);
      break;
    case WRITE:
      transfer(SYS_READ, address, size);
      break;
    case READ:
      transfer(SYS_WRITE, address, size);
      break;
    case THREAD_POINTER:
      set_thread_pointer(address);
      break;
    default:
      transfer(SYS_READ, (word)&state, sizeof state);
      exchange_all(context, 1);
      limit_time(1);
      return;
    }
  }
}

// The code holds no system call, but a faulty jump might find the bytes of one. qemu refuses the filter.
static void forbid_system_calls(void) {
  struct rule { unsigned short code; unsigned char if_true, if_false; unsigned value; };
#define ALLOW(number) {0x15, 0, 1, number}, {0x06, 0, 0, 0x7FFF0000}
  static const struct rule rules[] = {
      {0x20, 0, 0, 4}, {0x15, 1, 0, AUDIT_ARCH}, {0x06, 0, 0, 0x80000000}, {0x20, 0, 0, 0},
      ALLOW(SYS_READ), ALLOW(SYS_WRITE), ALLOW(SYS_MMAP), ALLOW(SYS_MPROTECT), ALLOW(SYS_SIGRETURN),
      ALLOW(SYS_SETITIMER), ALLOW(SYS_ARCH_PRCTL), ALLOW(SYS_EXIT), {0x06, 0, 0, 0x80000000}};
  word program[2] = {sizeof rules / sizeof *rules, (word)rules};
  call(SYS_PRCTL, 38, 1, 0, 0, 0);
  call(SYS_PRCTL, 22, 2, (word)program, 0, 0);
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  static word stack[1 << 14];
  // SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGVTALRM.
  static const char signals[] = {4, 5, 7, 8, 11, 26};
  word alternate[3] = {(word)stack, 0, sizeof stack};
  // With the context, on the alternate stack, and with `restore`.
  word action[4] = {(word)serve, 0x0C000004, (word)restore, 1 << 25};
  word no_core[2] = {0, 0}, seconds[2] = {60, 60}, memory[2] = {2ul << 30, 2ul << 30};
  call(SYS_SETRLIMIT, 4, (word)no_core, 0, 0, 0);
  call(SYS_SETRLIMIT, 0, (word)seconds, 0, 0, 0);
  call(SYS_SETRLIMIT, 9, (word)memory, 0, 0, 0);
  call(SYS_SIGALTSTACK, (word)alternate, 0, 0, 0, 0);
  for (unsigned at = 0; at < sizeof signals; at++) call(SYS_SIGACTION, signals[at], (word)action, 0, 8, 0);
  forbid_system_calls();
  __builtin_trap();
}

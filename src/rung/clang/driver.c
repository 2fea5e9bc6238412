// The driver: loads compiled wrappers and calls them on many inputs. It is a fixed program, and no
// text of a user's is ever put into it. scripts.c is appended to this file before it is compiled.
//
//   driver MODE INPUT_WORDS RESULT_WORDS (LIBRARY SYMBOL)...
//
// All data on stdin and stdout is 64-bit words. MODE is one of:
//
//   table    Reads inputs, each followed by one word of padding so that none is empty. For each
//            input, writes the row of each function: its status, and then its result.
//   sweep    Reads the microseconds allowed and the width of each input word, and runs every
//            input. Writes on how many the first and second function differ, or the third and
//            fourth, and then the numbers of the first few of those inputs. Writes nothing if a
//            function hangs, or if the sweep would take too long.
//   scripts  See scripts.c.
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

// How a call ended. The module `status` in mod.rs has the same numbers.
enum { RETURNED, TRAPPED, HUNG };
enum { MAX_FUNCTIONS = 4, MAX_HANGS = 4, MAX_EXAMPLES = 16, TICK_MICROSECONDS = 4000 };
// The value of `running` between calls.
enum { NO_FUNCTION = MAX_FUNCTIONS };

typedef void Wrapper(const uint64_t *input, uint64_t *result);

static Wrapper *functions[MAX_FUNCTIONS];
static size_t function_count, input_words, row_words;
// The current input, and one row for each function.
static uint64_t *input, *rows;
// Where a signal handler jumps to, with the status of the call that it abandons.
static sigjmp_buf recovery;
// These are volatile so that they keep their values across that jump.
static volatile uint64_t input_number, differences, hangs;
static volatile size_t running = NO_FUNCTION;

static void on_fault(int signal) {
  // A fault between calls is the driver's, not a function's.
  if (running >= function_count) _Exit(128 + signal);
  siglongjmp(recovery, TRAPPED);
}

// A call that is running at two consecutive ticks of processor time is taken to hang.
static void on_tick(int signal) {
  static uint64_t previous_call = UINT64_MAX;
  uint64_t call = input_number * (MAX_FUNCTIONS + 1) + running;
  if (call == previous_call && running < function_count) siglongjmp(recovery, HUNG);
  previous_call = call;
}

// Calls the functions from `first` on with the current input, and fills in their rows.
static void call_from(size_t first) {
  for (size_t index = first; index < function_count; index++) {
    running = index;
    rows[index * row_words] = RETURNED;
    functions[index](input, &rows[index * row_words + 1]);
  }
  running = NO_FUNCTION;
}

// Records that the running function has trapped or hung, and calls the remaining ones.
static void resume_after(int status) {
  if (status == HUNG && ++hangs == MAX_HANGS) exit(0);
  memset(&rows[running * row_words], 0, row_words * sizeof *rows);
  rows[running * row_words] = status;
  call_from(running + 1);
}

static void table(void) {
  size_t padded_words = input_words + 1;
  while (fread(input, sizeof *input, padded_words, stdin) == padded_words) {
    int status = sigsetjmp(recovery, 0);
    if (status) resume_after(status);
    else call_from(0);
    fwrite(rows, sizeof *rows, function_count * row_words, stdout);
    input_number++;
  }
}

// Whether the two rows of some level differ.
static int rows_differ(void) {
  uint64_t difference = 0;
  const uint64_t *end = rows + function_count * row_words;
  for (const uint64_t *source = rows; source < end; source += 2 * row_words) {
    const uint64_t *target = source + row_words;
    for (size_t word = 0; word < row_words; word++) difference |= source[word] ^ target[word];
  }
  return difference != 0;
}

// Whether the speed so far shows that `total` inputs need more than `allowed` microseconds. It
// reads the clock only every 2^18 inputs, and judges only after 1/64 of the time.
static int is_too_slow(uint64_t done, uint64_t total, uint64_t allowed) {
  if (done == 0 || done % (1 << 18) != 0) return 0;
  double spent = clock() * 1e6 / CLOCKS_PER_SEC;
  return spent > allowed / 64 && spent / done * total > allowed;
}

static void sweep(void) {
  // These are static so that they keep their values across a jump to `recovery`.
  static uint64_t allowed, widths[64], examples[MAX_EXAMPLES], total = 1;
  if (fread(&allowed, sizeof allowed, 1, stdin) != 1) exit(1);
  if (fread(widths, sizeof *widths, input_words, stdin) != input_words) exit(1);
  for (size_t word = 0; word < input_words; word++) total <<= widths[word];

  // A trap comes back here, and the loop goes on with the same input.
  int status = sigsetjmp(recovery, 0);
  if (status == HUNG) exit(0);
  for (; input_number < total; input_number++, status = 0) {
    if (status) {
      resume_after(status);
    } else {
      uint64_t bits = input_number;
      if (is_too_slow(bits, total, allowed)) exit(0);
      for (size_t word = 0; word < input_words; word++) {
        input[word] = bits & ((1ull << widths[word]) - 1);
        bits >>= widths[word];
      }
      call_from(0);
    }
    if (rows_differ()) {
      if (differences < MAX_EXAMPLES) examples[differences] = input_number;
      differences++;
    }
  }
  fwrite((uint64_t[]){differences}, sizeof(uint64_t), 1, stdout);
  size_t example_count = differences < MAX_EXAMPLES ? differences : MAX_EXAMPLES;
  fwrite(examples, sizeof *examples, example_count, stdout);
}

// Defined in scripts.c.
static void scripts(void);
static void on_call(uint64_t callee, const uint64_t *arguments, uint64_t *result);

static void load(const char *path, const char *symbol) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  Wrapper *function = library ? (Wrapper *)dlsym(library, symbol) : NULL;
  if (!function) {
    fprintf(stderr, "error: %s\n", dlerror());
    exit(1);
  }
  functions[function_count++] = function;
  // A library with stubs calls the driver through this pointer.
  void **hook = dlsym(library, "rungs.hook");
  if (hook) *hook = on_call;
}

// The handlers jump out and do not return, so SA_NODEFER keeps their signals from staying blocked.
static void install_handlers(void) {
  struct sigaction fault = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
  const int faults[] = {SIGFPE, SIGILL, SIGTRAP, SIGSEGV, SIGBUS};
  for (size_t index = 0; index < sizeof faults / sizeof *faults; index++)
    sigaction(faults[index], &fault, NULL);

  struct sigaction tick = {.sa_handler = on_tick, .sa_flags = SA_NODEFER | SA_RESTART};
  struct itimerval timer = {{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}};
  sigaction(SIGVTALRM, &tick, NULL);
  setitimer(ITIMER_VIRTUAL, &timer, NULL);
}

int main(int argc, char **argv) {
  input_words = strtoul(argv[2], NULL, 10);
  row_words = 1 + strtoul(argv[3], NULL, 10);
  for (int index = 4; index + 1 < argc; index += 2) load(argv[index], argv[index + 1]);
  input = calloc(input_words + 1, sizeof *input);
  rows = calloc(function_count * row_words, sizeof *rows);
  install_handlers();
  if (strcmp(argv[1], "table") == 0) table();
  else if (strcmp(argv[1], "sweep") == 0) sweep();
  else scripts();
  return 0;
}

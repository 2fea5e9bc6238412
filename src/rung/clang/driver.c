// Calls compiled functions on many inputs. No text of a user's is ever put into this program.
//
//   driver table INPUT_WORDS RESULT_WORDS (LIBRARY SYMBOL)...
//     For each input on stdin, writes each function's ending and result.
//   driver sweep INPUT_WORDS RESULT_WORDS (LIBRARY SYMBOL)...
//     Reads the microseconds allowed and the width of each input word, and runs every input. Writes how many there
//     are on which the first and second function differ, or the third and fourth, and the first few of them.
//     Writes nothing if it would take too long.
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

enum { RETURNED, TRAPPED, HUNG };
enum { MOST_FUNCTIONS = 4, MOST_HANGS = 4, EXAMPLES = 16, TICK_MICROSECONDS = 4000 };

typedef void Function(const uint64_t *input, uint64_t *result);

static Function *functions[MOST_FUNCTIONS];
static size_t function_count, input_words, row_words;
// One row for each function: its ending, then its result.
static uint64_t *input, *rows;
static sigjmp_buf escape;
// What must survive a jump out of a signal handler.
static volatile uint64_t number, differences, hangs;
static volatile size_t running = MOST_FUNCTIONS;

static void on_fault(int signal) {
  if (running >= function_count) _Exit(128 + signal);
  siglongjmp(escape, TRAPPED);
}

// A function that runs through two ticks of processor time is taken to hang.
static void on_tick(int signal) {
  static uint64_t seen = UINT64_MAX;
  uint64_t now = number * (MOST_FUNCTIONS + 1) + running;
  if (now == seen && running < function_count) siglongjmp(escape, HUNG);
  seen = now;
}

static void call_from(size_t first) {
  for (size_t at = first; at < function_count; at++) {
    running = at;
    rows[at * row_words] = RETURNED;
    functions[at](input, &rows[at * row_words + 1]);
  }
  running = MOST_FUNCTIONS;
}

static void resume_after(int ending) {
  if (ending == HUNG && ++hangs == MOST_HANGS) exit(0);
  memset(&rows[running * row_words], 0, row_words * sizeof *rows);
  rows[running * row_words] = ending;
  call_from(running + 1);
}

static void table(size_t stored_words) {
  while (fread(input, sizeof *input, stored_words, stdin) == stored_words) {
    int ending = sigsetjmp(escape, 0);
    if (ending) resume_after(ending); else call_from(0);
    fwrite(rows, sizeof *rows, function_count * row_words, stdout);
    number++;
  }
}

static void sweep(void) {
  static uint64_t allowed, widths[64], examples[EXAMPLES], total = 1;
  if (fread(&allowed, sizeof allowed, 1, stdin) != 1 || fread(widths, sizeof *widths, input_words, stdin) != input_words) exit(1);
  for (size_t word = 0; word < input_words; word++) total <<= widths[word];
  int ending = sigsetjmp(escape, 0);
  if (ending == HUNG) exit(0);
  for (; number < total; number++, ending = 0) {
    uint64_t rest = number;
    if (ending) {
      resume_after(ending);
    } else {
      double spent = rest % (1 << 18) ? 0 : clock() * 1e6 / CLOCKS_PER_SEC;
      if (spent > allowed / 64 && rest && spent / rest * total > allowed) exit(0);
      for (size_t word = 0; word < input_words; rest >>= widths[word++]) input[word] = rest & ((1ull << widths[word]) - 1);
      call_from(0);
    }
    uint64_t differs = 0;
    for (const uint64_t *row = rows; row < rows + function_count * row_words; row += 2 * row_words)
      for (size_t word = 0; word < row_words; word++) differs |= row[word] ^ row[row_words + word];
    if (differs && differences++ < EXAMPLES) examples[differences - 1] = number;
  }
  fwrite((uint64_t[]){differences}, sizeof(uint64_t), 1, stdout);
  fwrite(examples, sizeof *examples, differences < EXAMPLES ? differences : EXAMPLES, stdout);
}

// These follow, from scripts.c.
static void scripts(void);
static void on_call(uint64_t callee, const uint64_t *arguments, uint64_t *result);

int main(int count, char **arguments) {
  input_words = strtoul(arguments[2], NULL, 10);
  row_words = 1 + strtoul(arguments[3], NULL, 10);
  for (int at = 4; at + 1 < count; at += 2) {
    void *library = dlopen(arguments[at], RTLD_NOW | RTLD_LOCAL);
    if (!library || !(functions[function_count++] = (Function *)dlsym(library, arguments[at + 1]))) {
      fprintf(stderr, "error: %s\n", dlerror());
      return 1;
    }
    void **hook = dlsym(library, "rungs.hook");
    if (hook) *hook = on_call;
  }
  input = calloc(input_words + 1, sizeof *input);
  rows = calloc(function_count * row_words, sizeof *rows);
  struct sigaction fault = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
  struct sigaction tick = {.sa_handler = on_tick, .sa_flags = SA_NODEFER | SA_RESTART};
  const int faults[] = {SIGFPE, SIGILL, SIGTRAP, SIGSEGV, SIGBUS};
  for (size_t at = 0; at < sizeof faults / sizeof *faults; at++) sigaction(faults[at], &fault, NULL);
  sigaction(SIGVTALRM, &tick, NULL);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, NULL);
  // Each input of a table has one word more than it needs, so that none is empty.
  if (strcmp(arguments[1], "table") == 0) table(input_words + 1);
  else if (strcmp(arguments[1], "sweep") == 0) sweep();
  else scripts();
  return 0;
}

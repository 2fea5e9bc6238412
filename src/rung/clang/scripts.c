
// driver scripts WORDS WORDS (LIBRARY SYMBOL)...
//   Each script on stdin is a count, and then so many steps of four words. For each, writes how it ended, how many
//   steps were begun, and what the last of those found.
enum { MAP, STAGE, RUN, CALLED, RESUME, WORD, POINTER, PUT, HOLDS };
enum { MOST_BLOCKS = 1 << 16, PAGE = 1 << 16, OTHER_CALL = HUNG + 1, NO_CALL, UNMAPPED };

static struct Step { uint64_t code, a, b, c; } *steps;
static volatile uint64_t step_count, next_step, found;
// The words that are looked at: the arguments of a call, or a result.
static const uint64_t *current;
// How far each block is from where the model had it, and the last script in which that was told. Block 0 never moves.
static uint64_t shifts[MOST_BLOCKS], told[MOST_BLOCKS];

static void expect(uint64_t got, uint64_t wanted) {
  found = got;
  if (got != wanted) siglongjmp(escape, -1);
}

static void map(uint64_t start, uint64_t end) {
  static uint64_t pages[1 << 12], page_count;
  for (uint64_t page = start / PAGE * PAGE; page < end; page += PAGE) {
    size_t at = 0;
    while (at < page_count && pages[at] != page) at++;
    if (at < page_count) continue;
    void *wanted = (void *)page;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (at == sizeof pages / sizeof *pages || mmap(wanted, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) != wanted)
      siglongjmp(escape, UNMAPPED);
    pages[page_count++] = page;
  }
}

// Plays steps until the script ends, or until a callee is to return so many words.
static uint64_t play(void) {
  while (next_step < step_count) {
    struct Step step = steps[next_step++];
    volatile uint8_t *byte = (uint8_t *)(step.b + shifts[step.a % MOST_BLOCKS]);
    switch (step.code) {
      case MAP: map(step.b, step.c); break;
      case STAGE: input[step.b] = step.c; break;
      case RUN: functions[step.b](input, rows); current = rows; break;
      case CALLED: siglongjmp(escape, NO_CALL);
      case RESUME: return step.b;
      case WORD: expect(current[step.b], step.c); break;
      case POINTER:
        if (step.a && told[step.a] != number + 1) shifts[step.a] = current[step.c] - step.b, told[step.a] = number + 1;
        else expect(current[step.c] - shifts[step.a], step.b);
        break;
      case PUT: *byte = step.c; break;
      case HOLDS: expect(*byte, step.c); break;
    }
  }
  return 0;
}

static void on_call(uint64_t callee, const uint64_t *arguments, uint64_t *result) {
  struct Step step = next_step < step_count ? steps[next_step++] : (struct Step){0};
  if (step.code != CALLED || step.b != callee) siglongjmp(escape, OTHER_CALL);
  current = arguments;
  uint64_t words = play();
  memcpy(result, input, words * sizeof *input);
}

static void scripts(void) {
  for (uint64_t count; fread(&count, sizeof count, 1, stdin) == 1; number++) {
    steps = realloc(steps, (count + 1) * sizeof *steps);
    if (fread(steps, sizeof *steps, count, stdin) != count) exit(1);
    step_count = count, next_step = 0, running = 0;
    int ending = sigsetjmp(escape, 0);
    if (!ending) play();
    running = MOST_FUNCTIONS;
    fwrite((uint64_t[]){ending, next_step, found}, sizeof(uint64_t), 3, stdout);
  }
}

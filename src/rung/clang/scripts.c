// The driver's mode `scripts`, which has compiled code repeat runs of the model. This file is
// appended to driver.c, and uses its variables.
//
// Each script on stdin is a count, followed by that many commands of four words. For each script,
// the driver writes three words: its status, how many commands it began, and the value that the
// last comparison found.

// `Opcode` in scripts.rs has the same order. An address is the model's, in the command's `object`.
enum {
  MAP,            // Maps memory from address a up to address b.
  SET_INPUT,      // Sets word a of the input to b.
  RUN,            // Calls function a on the input.
  EXPECT_CALL,    // Compiled code must next call the stub with the number a.
  RETURN,         // Returns from that stub, with the first a words of the input as its result.
  EXPECT_WORD,    // Word a of `observed` must be b.
  EXPECT_POINTER, // Word b of `observed` must point to address a.
  WRITE,          // Writes the byte b at address a.
  EXPECT_BYTE,    // Address a must hold the byte b.
};
// Further statuses, after those of driver.c.
enum { OTHER_CALL = HUNG + 1, NO_CALL, UNMAPPED, DIFFERS = -1 };
enum { MAX_OBJECTS = 1 << 16, MAX_PAGES = 1 << 12, PAGE = 1 << 16 };

struct Command {
  uint64_t opcode, object, a, b;
};

static struct Command *commands;
static volatile uint64_t command_count, next_command, found;
// What compiled code has last produced: the arguments of a call, or a result.
static const uint64_t *observed;
// For each object, its address in compiled code minus its address in the model. Object 0 stands for
// all the memory that is mapped where the model had it.
static uint64_t displacement[MAX_OBJECTS];
// For each object, 1 + the number of the script in which its displacement was last found.
static uint64_t located_in[MAX_OBJECTS];

static void expect(uint64_t actual, uint64_t expected) {
  found = actual;
  if (actual != expected) siglongjmp(recovery, DIFFERS);
}

// The first pointer that a script sees into a relocated object gives that object's displacement.
// Later ones are checked against it.
static void expect_pointer(uint64_t object, uint64_t actual, uint64_t address) {
  if (object != 0 && located_in[object] != input_number + 1) {
    displacement[object] = actual - address;
    located_in[object] = input_number + 1;
  } else {
    expect(actual - displacement[object], address);
  }
}

// Pages stay mapped from one script to the next.
static void map(uint64_t start, uint64_t end) {
  static uint64_t pages[MAX_PAGES], page_count;
  for (uint64_t page = start / PAGE * PAGE; page < end; page += PAGE) {
    size_t index = 0;
    while (index < page_count && pages[index] != page) index++;
    if (index < page_count) continue;
    void *wanted = (void *)page;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (page_count == MAX_PAGES ||
        mmap(wanted, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) != wanted)
      siglongjmp(recovery, UNMAPPED);
    pages[page_count++] = page;
  }
}

// Runs commands until the script ends or a stub is to return. Returns how many words that stub's
// result has.
static uint64_t play(void) {
  while (next_command < command_count) {
    struct Command command = commands[next_command++];
    volatile uint8_t *byte = (uint8_t *)(command.a + displacement[command.object % MAX_OBJECTS]);
    switch (command.opcode) {
      case MAP: map(command.a, command.b); break;
      case SET_INPUT: input[command.a] = command.b; break;
      case RUN:
        functions[command.a](input, rows);
        observed = rows;
        break;
      // If the call had been made, `on_call` would have consumed this command.
      case EXPECT_CALL: siglongjmp(recovery, NO_CALL);
      case RETURN: return command.a;
      case EXPECT_WORD: expect(observed[command.a], command.b); break;
      case EXPECT_POINTER: expect_pointer(command.object, observed[command.b], command.a); break;
      case WRITE: *byte = command.b; break;
      case EXPECT_BYTE: expect(*byte, command.b); break;
    }
  }
  return 0;
}

// Every stub calls this. It plays the callee's part of the script.
static void on_call(uint64_t callee, const uint64_t *arguments, uint64_t *result) {
  if (next_command == command_count) siglongjmp(recovery, OTHER_CALL);
  struct Command command = commands[next_command++];
  if (command.opcode != EXPECT_CALL || command.a != callee) siglongjmp(recovery, OTHER_CALL);
  observed = arguments;
  uint64_t words = play();
  memcpy(result, input, words * sizeof *input);
}

static void scripts(void) {
  for (uint64_t count; fread(&count, sizeof count, 1, stdin) == 1; input_number++) {
    commands = realloc(commands, (count + 1) * sizeof *commands);
    if (fread(commands, sizeof *commands, count, stdin) != count) exit(1);
    command_count = count;
    next_command = 0;
    // To the signal handlers, a whole script counts as one call.
    running = 0;
    int status = sigsetjmp(recovery, 0);
    if (!status) play();
    running = NO_FUNCTION;
    fwrite((uint64_t[]){status, next_command, found}, sizeof(uint64_t), 3, stdout);
  }
}

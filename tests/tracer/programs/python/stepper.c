/*
 * Takes a sample after every machine instruction between begin() and end(), with the tracer's own
 * code. A timer would hardly ever hit the few in which a frame is half linked.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/record/definitions.h"
#include "pmpi/record/recorder.h"
#include "pmpi/sources/python/python.h"

enum { DEEPEST = 16, MOST_STACKS = 1024, TRAP_FLAG = 256 };

static struct stack {
    size_t samples;
    uintptr_t frames[DEEPEST];
} stacks[MOST_STACKS];
static pid_t thread;

/* The real one would bring in the table of MPI's functions, which only a back end has. */
struct recorder recorder;

/* The linker puts it in place of the journal's. */
void __wrap_define_data(enum journal_kind kind, const uint64_t *fields, size_t count,
                        const void *data, size_t size)
{
    (void)kind, (void)count, (void)size;
    printf("function %d %s\n", (int)fields[0], (const char *)data);
}

static void take_sample(int signal)
{
    (void)signal;
    uintptr_t frames[DEEPEST] = {1};
    python_splice_sample(thread, frames, 1, DEEPEST);
    struct stack *stack = stacks;
    while (stack < stacks + MOST_STACKS - 1 && stack->samples &&
           memcmp(stack->frames, frames, sizeof frames) != 0)
        stack++;
    memcpy(stack->frames, frames, sizeof frames);
    stack->samples++;
}

void begin(void)
{
    thread = syscall(SYS_gettid);
    python_refresh();
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = take_sample}, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
}

void end(void)
{
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
}

/* `stack SAMPLES FUNCTION:LINE...` */
void print_stacks(void)
{
    python_refresh();
    for (const struct stack *stack = stacks; stack < stacks + MOST_STACKS && stack->samples;
         stack++) {
        printf("stack %zu", stack->samples);
        for (size_t i = 1; i < DEEPEST && stack->frames[i]; i++)
            printf(" %d:%d",
                   (int)((stack->frames[i] - JOURNAL_SCRIPT_FRAME) >> JOURNAL_SCRIPT_LINE_BITS),
                   (int)(stack->frames[i] % (1 << JOURNAL_SCRIPT_LINE_BITS)));
        puts("");
    }
    fflush(stdout);
}

/*
 * Rebinds this program's snprintf() with the tracer's own code, which is built as a library. That
 * needs no MPI, so it also runs under an emulator.
 */
#include <stdio.h>

#ifdef LIBRARY
#include "pmpi/guest/rebind.h"
#include "pmpi/guest/thunk.h"

enum { FORMAT = 2 };

/* It calls the target with as many arguments as the format has, or jumps there if it has one. */
static struct thunk_result mark_text(struct thunk_call *call, const struct thunk *thunk)
{
    char *text = (char *)call->registers[0];
    size_t numbers = strlen((const char *)call->registers[FORMAT]) / strlen("%d");
    text[0] = '>';
    call->registers[0]++;
    return numbers == 1 ? thunk_jump(thunk) : thunk_forward(call, thunk, FORMAT + 1 + numbers);
}

static bool is_snprintf(const char *name)
{
    return strcmp(name, "snprintf") == 0;
}

static void *replace(const struct import *import)
{
    return thunk_get(&(struct thunk){.handler = mark_text, .target = import->target});
}

__attribute__((visibility("default"))) void start(void)
{
    static struct rebinder rebinder = {.wants = is_snprintf, .replace = replace};
    rebind_add(&rebinder);
}

#else
void start(void);

int main(void)
{
    char text[32], format[32] = "";
    start();
    for (int end = 0; end < 18; end += 2) {
        format[end] = '%', format[end + 1] = 'd';
        int length = snprintf(text, sizeof text - 1, format, 1, 2, 3, 4, 5, 6, 7, 8, 9);
        printf("%s %d\n", text, length);
    }
    return 0;
}
#endif

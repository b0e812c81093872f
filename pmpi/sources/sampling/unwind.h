/* Walks an interrupted thread's stack, from inside its signal handler, without frame pointers. */
#ifndef MPITRACE_SOURCES_SAMPLING_UNWIND_H
#define MPITRACE_SOURCES_SAMPLING_UNWIND_H

#include <ucontext.h>

#include "pmpi/sources/sampling/cfi.h"

enum { UNWIND_DEEPEST = 128, UNWIND_RULE_BITS = 11 };

/* One thread's. Zeroed at first. */
struct unwinder {
    size_t count;
    uintptr_t addresses[UNWIND_DEEPEST]; /* the interrupted one, then return addresses */
    bool has_met_unknown_code;
    unsigned generation; /* of the loaded code, when the rules were found */
    struct safe_reader stack, tables;
    struct known_rule {
        uintptr_t address;
        struct cfi_rule rule;
    } rules[1 << UNWIND_RULE_BITS];
};

/* Finds at least one address. */
void unwind(struct unwinder *unwinder, pid_t thread, const ucontext_t *interrupted);

#endif

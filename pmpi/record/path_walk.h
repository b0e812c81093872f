/*
 * Unwinds the stack of a call: from the program's frame that made it, past any language binding or
 * tool, up to `main` or the start of the thread. For sections.
 */
#ifndef MPITRACE_RECORD_PATH_WALK_H
#define MPITRACE_RECORD_PATH_WALK_H

#include "pmpi/record/modules.h"
#include "pmpi/record/path_cache.h"

enum { WALK_MOST_PASSED = 16, WALK_MOST_MODULES = 64 };

_Static_assert((WALK_MOST_PASSED + UNWIND_DEEPEST) * UNWIND_MOST_WORDS < PATH_MOST_WORDS, "room");

/* One thread's. Zeroed at first. */
struct path_walk {
    size_t count;                        /* at least one */
    uintptr_t addresses[UNWIND_DEEPEST]; /* innermost first */
    /* The words up to `word_ends[i]` lead to frame `i`. All `word_count` also tell the end. */
    size_t word_count, word_ends[UNWIND_DEEPEST];
    struct stack_word words[PATH_MOST_WORDS];
    bool is_on_own_stack, is_outermost; /* the second as in struct call_path */
    bool has_signal_frame;

    size_t modules_met;
    struct walked_module {
        struct module_code code;
        bool is_defined;
    } modules[WALK_MOST_MODULES];
    struct unwinder unwinder;
};

struct walk_request {
    struct unwind_registers start; /* in a function that the call's wrapper has called */
    struct call_origin origin;
    struct address_range stack; /* the thread's own */
    pid_t thread;
    size_t most_frames;
    const uintptr_t *body; /* the thread's, which stands for a frame that a tail call has taken */
};

void walk_path(struct path_walk *walk, const struct walk_request *request);

/* The identity of the module that holds a return address, or 0. Defines it in the journal. */
uint64_t walk_define_module(struct path_walk *walk, uintptr_t address);

/* For when a library has been unloaded. */
void walk_forget_code(struct path_walk *walk);

#endif

/* The frames of one call or sample, and which of them each level of the budget keeps. */
#ifndef MPITRACE_MERGE_DEFINITIONS_STACKS_H
#define MPITRACE_MERGE_DEFINITIONS_STACKS_H

#include "trace/merge/definitions/local.h"
#include "trace/merge/definitions/paths.h"

enum { STACK_MOST_FRAMES = SITES_MAX_FRAMES + 2 }; /* the callers, the call and a body */

struct stack_frame {
    uint64_t address;                   /* within the instruction, or a script's frame */
    const struct loaded_module *module; /* NULL if it is in none */
    uint16_t role;                      /* such as SITE_CALLS_MPI, or 0 */
};

struct call_stack {
    uint32_t count;
    struct stack_frame frames[STACK_MOST_FRAMES]; /* outermost first */
};

static inline bool stack_frame_is_script(const struct stack_frame *frame)
{
    return frame->address & JOURNAL_SCRIPT_FRAME;
}

/* Leaves what a level keeps. Returns the highest level that changed something. */
unsigned stack_reduce(struct call_stack *stack, unsigned level);

#endif

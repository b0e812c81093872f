/*
 * How many definitions a merge has room for, and what it gives up to stay within that. A legal
 * program can make them without end. Each kind of detail has levels, from 0, which keeps
 * everything. All ranks use the same levels, so they give up the same things.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_BUDGET_H
#define MPITRACE_MERGE_DEFINITIONS_BUDGET_H

#include "trace/merge/definitions/unified.h"

/* The first three are the kinds of object in reuse.h. */
enum detail {
    DETAIL_COMMS,
    DETAIL_WINDOWS,
    DETAIL_FILES,
    DETAIL_REGIONS,
    DETAIL_CALL_PATHS,
    DETAIL_TEAMS,
    DETAIL_OTHER, /* groups, modules and functions, of which nothing can be given up */
    DETAILS,
};

/* The levels. */
enum { OBJECTS_REUSED = 1, OBJECTS_NEARLY_ALL_REUSED };
enum { FILES_REUSED = 1, FILES_WITHOUT_NUMBERS, FILES_ALL_ONE };
enum { REGIONS_WITHOUT_NUMBERS = 1, REGIONS_ALL_ONE };
enum { TEAMS_NESTED_SHARED = 1, TEAMS_ALL_SHARED };
enum {
    PATHS_WITHOUT_RECURSION = 1,
    PATHS_WITHOUT_LIBRARIES,
    PATHS_SHORT,
    PATHS_FROM_OWN_FRAME,
    PATHS_INNERMOST,
};

enum {
    SHORT_PATH_FRAMES = 4,
    /* Of one kind on a rank, since a mapping table must fit into OTF2's largest chunk. */
    BUDGET_MOST_PER_RANK = 1 << 21,
    BUDGET_RESERVE = 1 << 18, /* beyond that, for definitions that stand for many */
};

/* Memory is by unified_cost(). */
struct budget {
    bool is_in_job;     /* where no member exceeds `memory`, and one thread does all its work */
    uint64_t memory;    /* for the distinct definitions of all ranks */
    uint64_t allowance; /* on top, for all but call paths: what differs from rank to rank */
    uint32_t per_rank;  /* definitions of one kind */
    uint8_t levels[DETAILS];
};

struct budget budget_make(bool is_in_job, uint32_t ranks);

static inline bool budget_is_full(const struct budget *budget, const struct unified_defs *unified)
{
    return budget->is_in_job && unified->cost > budget->memory;
}

/* The bytes that the definitions and their addresses leave for inlined and restored frames. */
uint64_t budget_room_for_frames(const struct budget *budget, const struct unified_defs *unified,
                                size_t addresses);

struct budget_verdict {
    bool fits;
    enum detail detail; /* if not, the one to reduce, or else the one that is at fault */
    bool can_reduce;
};

/*
 * Collective, with an agreed status and verdict. `overflows` has a bit for each detail of which an
 * own rank had more than `per_rank`.
 */
trace_status budget_judge(const struct budget *budget, const struct unified_defs *unified,
                          unsigned overflows, const struct team *team,
                          struct budget_verdict *verdict);

/* Such as "call paths". */
const char *budget_detail_name(enum detail detail);

/* What a level gives up of a detail, or NULL. */
const char *budget_describe_loss(enum detail detail, unsigned level);

#endif

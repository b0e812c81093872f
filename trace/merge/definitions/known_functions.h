/*
 * The MPI functions that any rank of a run has defined, for the ranks that lost their definitions.
 * A function's number is its index in the table of one back end, so the ranks of a job agree on it.
 * Where they turn out not to, nothing is known.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_KNOWN_FUNCTIONS_H
#define MPITRACE_MERGE_DEFINITIONS_KNOWN_FUNCTIONS_H

#include "trace/base/keyed_array.h"
#include "trace/journal/journal.h"
#include "trace/team/team.h"

struct known_function {
    uint32_t number, role;
    char name[64];
};

/* A zeroed one is empty. */
struct known_functions {
    KEYED_ARRAY(struct known_function) list; /* by number */
    struct map numbers;                      /* by the hash of the name */
    bool disagree;
};

/* Adds those of an open journal. */
trace_status known_functions_read(struct known_functions *known, const struct journal *journal);

/* Collective, with an agreed status: gives every member those of all. */
trace_status known_functions_share(struct known_functions *known, const struct team *team);

/* Returns NULL if the number is not known. */
const struct known_function *known_functions_find(const struct known_functions *known,
                                                  uint32_t number);

void known_functions_free(struct known_functions *known);

#endif

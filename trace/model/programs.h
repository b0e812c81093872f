/*
 * The programs of a job, as its ranks' command lines name them. A program is an executable, or an
 * interpreter with its script. Other arguments do not set ranks apart.
 */
#ifndef MPITRACE_MODEL_PROGRAMS_H
#define MPITRACE_MODEL_PROGRAMS_H

#include "trace/model/definitions.h"

struct programs {
    /* In the order of their first ranks. Both are empty if the trace has no command line. */
    text_array paths; /* "/opt/bin/ocean", "python3 src/ice.py" */
    text_array names; /* "ocean", "ice.py"; the path where two would be the same */
    uint32_t *of_rank;
};

/* Call programs_free() whatever the status. */
trace_status programs_find(const struct definitions *defs, struct programs *programs);

/* Finds the name of a command line's program, in a job that has no other. */
const char *programs_name_in(const char *command, int *length);

void programs_free(struct programs *programs);

#endif

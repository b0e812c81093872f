/*
 * A Paraver trace is three text files: the records (.prv), the names of their numbers (.pcf) and
 * the names of the rows (.row). A selected rank is a task, and each of its locations a thread with
 * a CPU of its own. Everything counts from 1, and time from the start of the window. Two views
 * (.cfg) go with it.
 */
#ifndef MPITRACE_EXPORT_PARAVER_PARAVER_H
#define MPITRACE_EXPORT_PARAVER_PARAVER_H

#include <stdatomic.h>
#include <stdio.h>

#include "viewer/export/export.h"
#include "viewer/export/paraver/numbering.h"

/* Near the top of our .pcf, which tells an earlier export from Extrae's trace. */
#define PARAVER_MARK "(mpitrace)"

struct paraver {
    struct exported_trace trace;
    const struct definitions *defs;
    struct call_number *calls; /* by region */
    uint32_t *metric_types;    /* by metric */
    uint32_t *cpus;            /* by location */
    uint32_t *comm_ids;        /* by communicator; MPI_COMM_SELF has one more for each task */
    uint32_t
        *line_contexts; /* by context: the first at its line, which gives them all their value */
    unsigned most_callers;
    bool is_hybrid;   /* it has regions of OpenMP or of a device */
    bool joins_sends; /* one record stands for all of a thread's totalled messages to a peer */
    /* What the records used, so that only that is named. */
    atomic_bool *used_regions, *used_contexts;
    unsigned caller_frames, sample_frames;
};

static inline const struct process *process_of(const struct paraver *paraver, uint32_t task)
{
    return &paraver->defs->ranks.items[paraver->trace.selection.ranks[task]];
}

/* Writes the header of the .prv and the whole .row, and fills `cpus` and `comm_ids`. */
trace_status paraver_write_layout(struct paraver *paraver, FILE *records, FILE *rows);

/* Sets `joins_sends`, and tells the user if so. */
trace_status paraver_count_totalled_sends(struct paraver *paraver);

trace_status paraver_write_body(struct paraver *paraver, unsigned workers, FILE *stream);
trace_status paraver_write_labels(const struct paraver *paraver, FILE *stream);

/* After the body, which finds the calls that are used. */
void paraver_write_profile_view(const struct paraver *paraver, FILE *stream);
void paraver_write_matrix_view(const struct paraver *paraver, FILE *stream);

#endif

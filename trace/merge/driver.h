/* How a merge is run: by which team, on how many threads, and where its messages go. */
#ifndef MPITRACE_MERGE_DRIVER_H
#define MPITRACE_MERGE_DRIVER_H

#include "trace/base/workers.h"
#include "trace/team/team.h"

/* Tells the user one line. cli_note() is one. */
typedef void note_callback(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct merge_driver {
    const struct team *team;
    unsigned threads;            /* 0 counts as 1 */
    progress_callback *progress; /* may be NULL */
    note_callback *note;         /* may be NULL; called on member 0, from the calling thread */
    bool only_reads;             /* a command's input: whatever it merges is temporary */
};

#endif

/*
 * Writes a surveyed run as an OTF2 archive: each thread's events (location.h), the global
 * definitions (globals.h), and the tables that map a rank's numbers to those. Every function here
 * is collective and agrees its status.
 */
#ifndef MPITRACE_MERGE_OUTPUT_OUTPUT_H
#define MPITRACE_MERGE_OUTPUT_OUTPUT_H

#include "trace/merge/causality/causality.h"
#include "trace/merge/definitions/source_lines.h"
#include "trace/otf2/archive_writer.h"

/* What the events of several threads add up to. */
struct event_totals {
    uint64_t shifted;
    union {
        struct {
            uint64_t largest_shift, latest, inverse_earliest; /* the last with its bits flipped */
            uint64_t lacks_forks, lacks_locks; /* some of OpenMP's have no records of their own */
            uint64_t has_stretches;            /* that were totalled */
        };
        uint64_t maxima[6];
    };
};

/* The owner sets the first group of members, and zeroes the rest. */
struct merge_output {
    struct run_survey *survey;
    struct unified_defs *unified;
    struct source_lines *lines;
    const struct clocks *clocks;
    struct causality *causality;
    struct pool *notes; /* on member 0, it gets what the archive says about losses */

    struct archive_writer archive;
    struct event_totals totals;
};

/* `folder` is empty, and all members share it. End with archive_finish(), even after a failure. */
trace_status merge_output_start(struct merge_output *output, const char *folder);

/* Replaces any events that were written before, and renews the survey's totals. */
trace_status merge_output_write_events(struct merge_output *output);

trace_status merge_output_write_definitions(struct merge_output *output);

#endif

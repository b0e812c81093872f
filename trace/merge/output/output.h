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
        };
        uint64_t maxima[3];
    };
};

struct merge_output {
    struct run_survey *survey;
    struct archive_writer archive;
    /* A rank's first thread is the location of the same number. The further ones follow all those.
     */
    uint64_t first_further_location; /* of this member */
    uint64_t *further_before; /* by own rank: the further threads of the own ranks below it */
    uint64_t *event_counts;   /* of the own ranks' threads, rank by rank */
    struct event_totals totals;
};

/* What the definitions say about the run, besides its survey. */
struct output_sources {
    struct unified_defs *unified;
    struct source_lines *lines;
    const struct clocks *clocks;
    uint64_t left_out;  /* by the causality pass */
    struct pool *notes; /* on member 0, it gets what the archive says about losses */
};

/* `folder` is empty, and all members share it. Call merge_output_finish() even after a failure. */
trace_status merge_output_start(struct merge_output *output, struct run_survey *survey,
                                const char *folder);

/* Replaces any events that were written before, and renews the survey's totals. */
trace_status merge_output_write_events(struct merge_output *output, struct causality *causality);

trace_status merge_output_write_definitions(struct merge_output *output,
                                            const struct output_sources *sources);

/* Writes the anchor. Returns `status` or else its own. */
trace_status merge_output_finish(struct merge_output *output, trace_status status);

#endif

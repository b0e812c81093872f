/*
 * What a cut keeps of totalled stretches. Their rows are of the whole run, so a window has only
 * those that say when, and each stretch at its edge has the share that those give it.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_STRETCHES_H
#define MPITRACE_EXPORT_VAMPIR_STRETCHES_H

#include <otf2/otf2.h>

#include "trace/model/gaps.h"
#include "trace/otf2/totals.h"

/* A stretch of calls or of samples, or a bin. */
struct timed_total {
    uint64_t begin, end;
    uint64_t count, mpi, unrecorded;
};

typedef ARRAY(struct timed_total) timed_totals;

/* What the survey found on a location. */
struct stretch_plan {
    timed_totals stretches, bins, samples;
    gap_array totalled; /* the stretches again */
};

/* Of one pass over a location. */
struct pass_stretches {
    size_t ended;
    uint64_t since;
    bool is_open;
};

struct event_pass;

/* Takes a MeasurementOnOff record of a stretch, after pass_accept(). */
void pass_switch_stretch(struct event_pass *pass, const OTF2_AttributeList *attributes, bool off,
                         bool is_accepted);

/* Likewise takes a row, and returns whether it may be copied. */
bool pass_keeps_row(struct event_pass *pass, enum totals_parameter kind, uint64_t count,
                    const OTF2_AttributeList *attributes);

/* Before any record: in the plain form, gives a region to the totalled time since the last. */
void pass_name_stretch(struct event_pass *pass);

/* For the window's edges, if they lie in a stretch. */
void pass_reopen_stretch(struct event_pass *pass);
void pass_close_stretch(struct event_pass *pass);

/* After a location's last record. */
void pass_write_timed_rows(struct event_pass *pass);

void stretch_plan_free(struct stretch_plan *plan);

#endif

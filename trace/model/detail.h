/*
 * The time in which all ranks have their events, in a trace that has totalled stretches. It is a
 * sample of the run: each span of it stands for itself and for some of the stretches around it.
 */
#ifndef MPITRACE_MODEL_DETAIL_H
#define MPITRACE_MODEL_DETAIL_H

#include "trace/model/gaps.h"

struct detail_span {
    uint64_t begin, end;
    uint64_t ticks;  /* that it stands for, its own included */
    uint64_t before; /* the same of all earlier spans */
    double rate;     /* the further ticks for each of its own */
};

struct run_detail {
    /* In order. The first and the last are the time before and after the run. */
    ARRAY(struct detail_span) spans;
    uint64_t ticks;   /* of those in the run */
    uint32_t windows; /* that stand for the stretches; 0 if only the run's start or end does */
};

/*
 * `gaps` is all time without detail in the run from `begin` to `end`, and `unrecorded` the part of
 * it for which nothing stands.
 */
trace_status detail_weigh(struct run_detail *detail, const gap_array *gaps,
                          const gap_array *unrecorded, uint64_t begin, uint64_t end);

/* A clock that runs fast in the detail, by what that stands for, and stands still in the gaps. */
__attribute__((pure)) uint64_t detail_clock(const struct run_detail *detail, uint64_t time);

#endif

/*
 * A meter runs forward along a timeline, and tells how much time has gone into MPI so far. The
 * difference of two of its readings describes the span between them.
 */
#ifndef MPITRACE_PROFILE_METER_H
#define MPITRACE_PROFILE_METER_H

#include "trace/analysis/study.h"

struct usage {
    uint64_t compute, mpi, wait; /* the last is a part of the second; pauses are in none */
};

static inline struct usage usage_between(struct usage before, struct usage after)
{
    return (struct usage){after.compute - before.compute, after.mpi - before.mpi,
                          after.wait - before.wait};
}

struct meter {
    const struct model *model;
    const struct rank *rank;
    uint32_t call, end_call;
    uint64_t in_calls, mpi, wait; /* of the calls before `call` */
};

static inline struct meter meter_start(const struct model *model, const struct rank *rank,
                                       const struct timeline *line)
{
    return (struct meter){model, rank, line->first_call, line->end_call, 0, 0, 0};
}

static inline void meter_add_call(struct meter *meter, uint64_t until)
{
    const struct call *call = &meter->rank->calls.items[meter->call++];
    uint64_t ticks = overlap(call->enter, call->leave, 0, until);
    meter->in_calls += ticks;
    meter->mpi += call_region(meter->model, call)->kind == REGION_MPI ? ticks : 0;
    meter->wait += earlier(call_waiting(meter->rank, call), ticks);
}

/* `time` may not be earlier than the last. */
static inline struct usage meter_read(struct meter *meter, uint64_t time)
{
    while (meter->call < meter->end_call && meter->rank->calls.items[meter->call].leave <= time)
        meter_add_call(meter, time);
    struct meter now = *meter;
    if (now.call < now.end_call)
        meter_add_call(&now, time);
    return (struct usage){time - now.in_calls, now.mpi, now.wait};
}

#endif

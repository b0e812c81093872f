/* Compares the ranks and threads of each node with the CPUs that they are bound to. */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_PLACEMENT_H
#define MPITRACE_DIAGNOSIS_FINDINGS_PLACEMENT_H

#include "trace/analysis/results.h"

/* The threads that can run only on some CPUs. A rank without OpenMP is one thread, or a few. */
struct crowd {
    uint32_t host, cpus, ranks, threads;
    const char *list;    /* NULL if the CPUs are all that the job has on the node */
    bool room_elsewhere; /* the job has a CPU on the node for each of its threads there */
};

struct rank_placement {
    uint32_t threads; /* of OpenMP, less those that run for no more than a moment; may be 0 */
    uint32_t cpus;    /* on which one or another of its threads may run; 0 if unknown */
    uint32_t share;   /* of the job's CPUs on its node, if the ranks divide them; at least 1 */
    bool crowded;     /* it has a thread in a crowd that is too large for its CPUs */
    bool preempted;   /* its threads often lose their CPUs, to each other or to other processes */
    double stretch;   /* their work over their CPU time, if that makes it much longer; else 0 */
    /* The rest is about crowds whose threads keep each other waiting for a CPU. */
    double threads_per_cpu; /* in its worst; 0 if it is in none */
    bool on_one_cpu;        /* one of them has a single CPU */
    struct crowd crowd;     /* its worst, of either sort */
};

/* Fills a zeroed row for each rank. */
trace_status placement_find(const struct model *model, const struct results *results,
                            struct rank_placement *ranks);

static inline bool crowd_is_worse(const struct crowd *crowd, const struct crowd *other)
{
    return !other->cpus ||
           (uint64_t)crowd->threads * other->cpus > (uint64_t)other->threads * crowd->cpus;
}

#endif

/*
 * The run time that is lost because ranks wait for a CPU. It is taken from the computation, and so
 * from the imbalance, and from serialization and transfer, before any kind of finding sees those.
 *
 * A rank loses nothing while it sleeps, or while it would have waited for a partner anyway. What
 * the threads of OpenMP lose in the computation is the business of placement.h.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_LOST_CPU_H
#define MPITRACE_DIAGNOSIS_FINDINGS_LOST_CPU_H

#include "trace/analysis/results.h"

struct diagnosis;

/* Sets the diagnosis' `lost_cpu`, and takes that from its losses. */
void lost_cpu_take(struct diagnosis *diagnosis);

/* The most that a rank spends in MPI-IO, without what it loses there for want of CPUs. */
double lost_cpu_longest_io(const struct diagnosis *diagnosis);

static inline bool rank_has_team(const struct results *results, uint32_t rank)
{
    return results->threads.has_openmp && results->threads.ranks.items[rank].threads > 1;
}

/* The part of a rank's judged computation that counts as lost. */
static inline uint64_t lost_cpu_in_computation(const struct results *results, uint32_t rank)
{
    return rank_has_team(results, rank) ? 0 : results->off_cpu.ranks.items[rank].judged.preempted;
}

#endif

#include "trace/diagnosis/findings/diagnosis.h"

static void add_group(const struct diagnosis *diagnosis, const struct group_row *group,
                      struct role *role)
{
    const uint32_t *members = diagnosis->results->groups.members + group->first;
    double sum = 0;
    for (uint32_t i = 0; i < group->size; i++) {
        double compute = diagnosis_compute(diagnosis, members[i]);
        sum += compute;
        role->most_with_io =
            fmax(role->most_with_io,
                 compute + (diagnosis->files.taken ? diagnosis->files.taken[members[i]] : 0));
        if (compute > role->most || role->ranks + i == 0) {
            role->most = compute;
            role->most_rank = members[i];
        }
    }
    role->first = role->first ? role->first : group;
    role->mean = (role->mean * role->ranks + sum) / (role->ranks + group->size);
    role->most_of_groups = fmax(role->most_of_groups, sum / group->size);
    role->ranks += group->size;
    role->groups++;
}

/* Calls to other worlds would pass for transfer. */
static void take_other_worlds(struct diagnosis *diagnosis)
{
    double seconds = diagnosis_seconds(diagnosis, diagnosis->results->other_worlds.most_ticks);
    if (seconds > 0)
        diagnosis_attribute(diagnosis, estimate_exact(fmin(seconds, diagnosis->transfer.value)),
                            &diagnosis->transfer, &diagnosis->serialization);
}

/*
 * A worker that waits for a CPU takes fewer tasks and is no idler for that, so here that counts as
 * work. It also draws out the last tasks, so the result is scaled to a run with CPUs enough.
 */
static double idleness_of_workers(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    double most = 0, sum = 0, preempted = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        if (!diagnosis_compares(diagnosis, rank))
            continue;
        uint64_t busy = results->ranks.items[rank].judged.compute;
        if (diagnosis->excludes_lost_cpu) {
            uint64_t in_calls = results->off_cpu.ranks.items[rank].preempted_in_transfer;
            busy += in_calls;
            preempted += in_calls + lost_cpu_in_computation(results, rank);
        }
        most = fmax(most, busy);
        sum += busy;
    }
    double idle = fdim(most, sum / diagnosis->compared_ranks);
    return diagnosis_seconds(diagnosis, idle * fdim(1, preempted / fmax(sum, 1)));
}

trace_status roles_measure(struct diagnosis *diagnosis)
{
    const struct group_results *groups = &diagnosis->results->groups;
    take_other_worlds(diagnosis);
    diagnosis->compared_ranks = diagnosis->recorded_ranks;
    diagnosis->compared_mean = diagnosis->mean_compute;
    TRACE_TRY(allocate_items(diagnosis->roles.by_group, groups->rows.count));
    struct role *roles = diagnosis->roles.by_group;
    for (size_t i = 0; i < groups->rows.count; i++)
        add_group(diagnosis, &groups->rows.items[i], &roles[groups->rows.items[i].like]);
    const struct role *slowest = NULL;
    for (const struct role *role = roles; role < roles + groups->rows.count; role++) {
        if (role_works(role) && (!slowest || role->most > slowest->most))
            slowest = role;
    }
    if (!slowest || slowest->ranks == diagnosis->recorded_ranks)
        return TRACE_OK;
    diagnosis->roles.slowest = slowest;
    for (const struct role *role = roles; role < roles + groups->rows.count; role++)
        if (role_works(role) && role != slowest && role->mean >= roles_floor(&diagnosis->roles))
            diagnosis->roles.runner_up = role;
    diagnosis->compared_ranks = slowest->ranks;
    diagnosis->compared_mean = slowest->mean;
    /* What a manager computes beyond the others, they spend waiting. */
    struct estimate beyond = estimate_exact(fdim(diagnosis->most_compute, slowest->most));
    diagnosis->serialization = estimate_sum(diagnosis->serialization, beyond);
    diagnosis->communication = estimate_sum(diagnosis->communication, beyond);
    diagnosis->most_compute = slowest->most;
    /* Once it is even, another role may be the slowest. */
    double imbalance = fdim(slowest->most, fmax(slowest->mean, roles_floor(&diagnosis->roles)));
    if (slowest->first->role == ROLE_WORKER)
        imbalance = fmin(imbalance, idleness_of_workers(diagnosis));
    diagnosis->imbalance =
        estimate_around(imbalance, diagnosis->cut_error + diagnosis->most_displaced,
                        diagnosis->cut_error + diagnosis->most_displaced);
    return TRACE_OK;
}

bool diagnosis_compares(const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct group_results *groups = &diagnosis->results->groups;
    uint32_t group = groups->of_rank[rank];
    return group != NONE &&
           (!diagnosis->roles.slowest ||
            &diagnosis->roles.by_group[groups->rows.items[group].like] == diagnosis->roles.slowest);
}

bool diagnosis_serves(const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct group_results *groups = &diagnosis->results->groups;
    return groups->of_rank[rank] != NONE &&
           group_serves(&groups->rows.items[groups->of_rank[rank]]);
}

/* What findings and the verdict say about groups of ranks. */
#include <string.h>

#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/group_names.h"

struct words role_words(const struct diagnosis *diagnosis, const struct role *role)
{
    struct words name = group_name(diagnosis->results, role->first);
    if (role->groups > 1)
        return words_format("%s and %s like it", name.text,
                            words_counted(role->groups - 1, "group").text);
    return words_format("%s (%s)", name.text, group_ranks(diagnosis->results, role->first).text);
}

/* A manager that hands each task to a free worker leaves less imbalance than one task. */
static trace_status advise_on_tasks(const struct diagnosis *diagnosis, struct finding *finding,
                                    const struct group_row *workers)
{
    /* Like the imbalance, it is without the time that other findings have taken. */
    double longest = diagnosis_compute(diagnosis, workers->judged_compute.most_rank) *
                     workers->longest_task / workers->judged_compute.most;
    if (finding->seconds > longest)
        return finding_say(finding, "They are workers, and their manager deals the tasks unevenly. "
                                    "Give each task to whichever worker is free.");
    return finding_say(finding,
                       "These are a manager's workers, and they run out of tasks while the last "
                       "ones finish: the longest takes %s. Make the tasks smaller, or hand out the "
                       "longest first.",
                       words_seconds(longest).text);
}

const struct delay_row *roles_place_delay(const struct diagnosis *diagnosis,
                                          const struct delay_row *delay, struct delay_row *copy)
{
    const struct role *slowest = diagnosis->roles.slowest;
    if (!delay || !slowest || slowest->first->role != ROLE_WORKER ||
        diagnosis_compares(diagnosis,
                           diagnosis->model->defs.locations.items[delay->worst.location].rank))
        return delay;
    const struct longest_wait *wait = &slowest->first->longest_wait;
    *copy = *delay;
    copy->wait_site = wait->site;
    copy->worst = wait->instance;
    double seconds = diagnosis_seconds(diagnosis, wait->instance.end - wait->instance.begin);
    return diagnosis_notices(diagnosis, seconds) ? copy : NULL;
}

trace_status finding_explain_by_role(const struct diagnosis *diagnosis, struct finding *finding,
                                     bool *explained)
{
    const struct group_results *groups = &diagnosis->results->groups;
    const struct group_row *group = &groups->rows.items[groups->of_rank[finding->ranks.items[0]]];
    const struct role *role = &diagnosis->roles.by_group[group->like];
    *explained = group->role == ROLE_WORKER && group->longest_task;
    if (*explained)
        return advise_on_tasks(diagnosis, finding, group);
    *explained = role->groups > 1 &&
                 role->most_of_groups - role->mean > role->most - role->most_of_groups &&
                 !finding_is_late_by_stalls(diagnosis, finding);
    if (*explained)
        return finding_say(finding,
                           "The difference lies between %u groups that run the same code. Give "
                           "each group as much work for each of its ranks, or the slower ones more "
                           "ranks; --section groups lists them.",
                           role->groups);
    return diagnosis->roles.slowest
               ? finding_say(finding, "Only the ranks of %s are compared.",
                             role_words(diagnosis, diagnosis->roles.slowest).text)
               : TRACE_OK;
}

static const struct words ONE_WORKER = {
    "With one worker, the ranks compute nothing in parallel: run more ranks. If both are meant to "
    "compute, it is a load imbalance: spread the work evenly."};

/* One side of an exchange that was given no work may look the same. */
static bool is_manager_and_one_worker(const struct diagnosis *diagnosis)
{
    const struct role *slowest = diagnosis->roles.slowest;
    return diagnosis->ranks == 2 && slowest && slowest->first->role == ROLE_WORKER;
}

struct words roles_verdict(const struct diagnosis *diagnosis, double healthy_efficiency)
{
    const struct role *roles = diagnosis->roles.by_group, *slowest = diagnosis->roles.slowest;
    const struct role *idlest = NULL, *uneven = NULL;
    if (!slowest)
        return (struct words){""};
    if (is_manager_and_one_worker(diagnosis))
        return ONE_WORKER;
    double compute = 0, ranks = 0;
    for (const struct role *role = roles; role < roles + diagnosis->results->groups.rows.count;
         role++) {
        if (!role->ranks || group_serves(role->first))
            continue;
        compute += role->mean * role->ranks;
        ranks += role->ranks;
        idlest = !idlest || role->mean < idlest->mean ? role : idlest;
        if (diagnosis_matters(diagnosis, role->most - role->mean))
            uneven = role;
    }
    if (!idlest)
        return (struct words){""};
    if (uneven && diagnosis->roles.runner_up)
        return words_format(
            "No single cause stands out. The load balance of %.70s is only %s, but "
            "%.70s takes about as long or longer.",
            role_words(diagnosis, uneven).text, words_percent(uneven->mean / uneven->most).text,
            role_words(diagnosis, uneven == slowest ? diagnosis->roles.runner_up : slowest).text);
    const char *who = ranks == diagnosis->recorded_ranks    ? "its ranks"
                      : slowest->first->role == ROLE_WORKER ? "its workers"
                                                            : "its other ranks";
    double parallel = compute / ranks / diagnosis->run;
    if (parallel >= healthy_efficiency)
        return health_verdict(diagnosis, words_format("%s compute", who).text, parallel);
    return words_format("No single cause stands out, though %s computes for only %s of the %s.",
                        role_words(diagnosis, idlest).text,
                        words_percent(idlest->mean / diagnosis->run).text,
                        diagnosis_extent(diagnosis->model));
}

/* Words that fill their room may have been cut. */
static struct words whole_or(struct words longer, struct words shorter)
{
    return strlen(longer.text) + sizeof(uint32_t) < sizeof longer.text ? longer : shorter;
}

static struct words evenness_words(const struct diagnosis *diagnosis)
{
    const struct role *slowest = diagnosis->roles.slowest;
    if (is_manager_and_one_worker(diagnosis))
        return ONE_WORKER;
    if (!slowest || slowest->first->role != ROLE_WORKER || slowest->most <= 0 ||
        diagnosis_matters(diagnosis, slowest->most - slowest->mean))
        return (struct words){""};
    return words_format("The workers are evenly loaded: their balance is %s.",
                        words_percent(slowest->mean / slowest->most).text);
}

static struct words add_sleep_words(const struct diagnosis *diagnosis, struct words verdict)
{
    if (!diagnosis->roles.only_sleep)
        return verdict;
    struct words both =
        words_format("%s%sOutside MPI the ranks hardly compute: they sleep, or wait for %s.",
                     verdict.text, *verdict.text ? " " : "",
                     diagnosis->results->file_io.is_recorded
                         ? "something other than the recorded files"
                         : "something else (mpitrace --io tells if for files)");
    return whole_or(both, verdict);
}

struct words roles_introduce(const struct diagnosis *diagnosis, struct words verdict)
{
    const struct results *results = diagnosis->results;
    const struct group_row *group = results->groups.rows.items,
                           *end = group + results->groups.rows.count;
    verdict = add_sleep_words(diagnosis, *verdict.text ? verdict : evenness_words(diagnosis));
    while (group < end && !group_serves(group))
        group++;
    if (group == end)
        return verdict;
    bool is_one = group->size == 1;
    struct words both =
        words_format("%s %s %s%s that only serve%s the others.%s%s",
                     words_capital(group_ranks(results, group)).text, is_one ? "is a" : "are",
                     group->role == ROLE_MANAGER ? "manager" : "server", is_one ? "" : "s",
                     is_one ? "s" : "", *verdict.text ? " " : "", verdict.text);
    return whole_or(both, verdict);
}

struct words other_worlds_verdict(const struct diagnosis *diagnosis)
{
    const struct other_worlds *found = &diagnosis->results->other_worlds;
    double seconds = diagnosis_seconds(diagnosis, found->most_ticks);
    if (!diagnosis_matters(diagnosis, seconds))
        return (struct words){""};
    return words_format("Calls to %s take %s, such as %.70s. That may be waiting for their work, "
                        "which only a trace of their own can show.",
                        found->spawns ? "spawned processes" : "processes outside this trace",
                        diagnosis_cost(diagnosis, seconds).text,
                        place_call_words(diagnosis->model, found->site).text);
}

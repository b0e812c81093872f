/*
 * Most ranks stall alike, so that nobody waits for it. At stake is the stall of the median rank,
 * as far as the longest computation would be shorter without any. What some have beyond that is
 * imbalance. Among several roles, the median is that of the slowest, however few its ranks.
 */
#include "trace/diagnosis/findings/diagnosis.h"

/* A rank only sleeps if its computation and its I/O take at most this of its time outside MPI. */
static const double HARDLY = 0.2;

static trace_status measure_stake(struct diagnosis *diagnosis, double *stake)
{
    ARRAY(double) stalls = {0};
    double longest = 0;
    TRACE_TRY(array_reserve(&stalls, diagnosis->ranks));
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        if (diagnosis->results->ranks.items[rank].missing)
            continue;
        /* One thread's sleep need not stall its team. If it does, the threads' findings say so. */
        const struct stall *stall = &diagnosis->stalls.ranks[rank];
        double seconds =
            rank_has_team(diagnosis->results, rank) ? stall->in_io : stall_seconds(stall);
        longest = fmax(longest, diagnosis_compute(diagnosis, rank) - seconds);
        if (diagnosis_compares(diagnosis, rank))
            stalls.items[stalls.count++] = seconds;
        else if (diagnosis_serves(diagnosis, rank))
            continue;
        diagnosis->blame[rank] = seconds;
    }
    array_sort(&stalls, compare_doubles);
    *stake = stalls.count ? fmin(stalls.items[(stalls.count - 1) / 2],
                                 fdim(diagnosis->most_compute, longest))
                          : 0;
    array_free(&stalls);
    return TRACE_OK;
}

/* Then the blocking is what every role has for work, and the findings on roles tell more. */
static bool roles_only_sleep(const struct diagnosis *diagnosis)
{
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct stall *stall = &diagnosis->stalls.ranks[rank];
        double outside = diagnosis_compute(diagnosis, rank);
        double awake = outside - stall_seconds(stall) + stall->in_io;
        /* A manager is awake for each request. */
        if (awake > HARDLY * outside && diagnosis_notices(diagnosis, awake) &&
            (!diagnosis_serves(diagnosis, rank) || diagnosis_matters(diagnosis, awake)))
            return false;
    }
    return diagnosis->roles.slowest;
}

trace_status find_blocked(struct diagnosis *diagnosis)
{
    double stake;
    TRACE_TRY(measure_stake(diagnosis, &stake));
    if (!diagnosis_matters(diagnosis, stake) || diagnosis->run < SHORTEST_RUN)
        return TRACE_OK;
    diagnosis->roles.only_sleep = roles_only_sleep(diagnosis);
    if (diagnosis->roles.only_sleep)
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        diagnosis->blame[rank] = fmin(diagnosis->blame[rank], stake);
    struct finding *finding = diagnosis_add_finding(diagnosis, "blocked", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    struct stall stall = stall_mean(diagnosis, finding, true);
    if (stall_is_io(&stall))
        finding->kind = "slow_io";
    uint32_t segment;
    TRACE_TRY(stalls_find_segment(diagnosis, finding, &segment));
    const struct segment *code = &diagnosis->model->segments.items[segment];
    if (code->to != NONE)
        finding_locate(finding, diagnosis->model, code->to, (struct instance){0});
    bool is_one = finding->ranks.count == 1;
    TRACE_TRY(finding_say(
        finding, "%s outside MPI costs %s, above all %s. %s%s is %s.",
        stall_is_io(&stall) ? "I/O" : "Sleeping or I/O", diagnosis_cost(diagnosis, stake).text,
        place_segment_words(diagnosis->model, segment).text, is_one ? "" : "On average, each of ",
        (is_one ? words_capital(finding_ranks(finding)) : finding_ranks(finding)).text,
        stall_words(diagnosis, &stall, "s").text));
    return finding_advise_on_stall(diagnosis, finding, &stall, true);
}

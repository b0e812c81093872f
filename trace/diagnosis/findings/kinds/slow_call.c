/*
 * One MPI call takes long, though its partners are there and it has little to move. No network
 * explains that. At stake is that call's time less its waiting.
 */
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/findings/unsampled.h"

/* Setting up a communicator or a connection may well take less than this. */
static const double SHORTEST_SECONDS = 0.1;

/* Far slower than any network. */
static const double MOST_BYTES_A_SECOND = 1 << 20;

/* How much longer than the line's other calls it must take. */
static const double STANDS_OUT = 20;

/* A call that completes requests has no bytes of its own, and some have partners that do not show.
 */
static bool shows_partners_and_bytes(const struct region *function)
{
    const unsigned groups = GROUP_BIT(GROUP_OTHER) | GROUP_BIT(GROUP_POINT_TO_POINT) |
                            GROUP_BIT(GROUP_COLLECTIVE) | GROUP_BIT(GROUP_NEIGHBOURHOOD);
    return function->kind == REGION_MPI && GROUP_BIT(function->group) & groups &&
           !(function->traits & (TRAIT_HIDDEN_PARTNER | TRAIT_ABORTS));
}

static uint64_t longest_wait(const struct results *results, uint32_t site)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        if (row->site == site)
            longest = later(longest, row->worst.end - row->worst.begin);
    }
    return longest;
}

static uint32_t rank_of_longest(const struct diagnosis *diagnosis, const struct call_row *line)
{
    return diagnosis->model->defs.locations.items[line->longest.location].rank;
}

/* On a crowded node, any of many short calls may be the one in which a rank long has no CPU. */
static bool may_be_preemption(const struct diagnosis *diagnosis, const struct call_row *line)
{
    uint32_t rank = rank_of_longest(diagnosis, line);
    return line->calls > line->spread.ranks &&
           diagnosis->results->off_cpu.ranks.items[rank].preempted_in_transfer >=
               line->longest.end - line->longest.begin;
}

/* What a receive or a collective moves is recorded when it returns. */
static bool lacks_its_bytes(const struct diagnosis *diagnosis, const struct call_row *line)
{
    const struct region *function = site_region(diagnosis->model, line->site);
    uint32_t rank = rank_of_longest(diagnosis, line);
    return rank < diagnosis->hang->last_calls.count &&
           diagnosis->hang->last_calls.items[rank].since == line->longest.begin &&
           !(function->traits & TRAIT_MOVES_NO_DATA) &&
           (function->traits & TRAIT_RECEIVES || function->group == GROUP_COLLECTIVE ||
            function->group == GROUP_NEIGHBOURHOOD);
}

/* The least that a line's longest call takes beyond waiting, or 0 if it is no slow call. */
static double slow_seconds(const struct diagnosis *diagnosis, const struct call_row *line)
{
    uint64_t ticks = line->longest.end - line->longest.begin;
    if (!diagnosis_matters(diagnosis, diagnosis_seconds(diagnosis, ticks)) ||
        !shows_partners_and_bytes(site_region(diagnosis->model, line->site)) ||
        lacks_its_bytes(diagnosis, line) || may_be_preemption(diagnosis, line))
        return 0;
    double calls = (double)line->calls / later(line->spread.ranks, 1),
           others = (double)(line->spread.most - earlier(ticks, line->spread.most));
    double seconds;
    if (gaps_outside(&diagnosis->model->gaps, line->longest.begin, line->longest.end) < ticks / 2) {
        /* It was totalled, and may have waited whenever some rank computed. */
        ticks = unsampled_idle_ticks(diagnosis->results, line->longest.begin, line->longest.end);
        seconds = diagnosis_seconds(diagnosis, ticks);
    } else {
        ticks -= earlier(ticks, longest_wait(diagnosis->results, line->site));
        seconds = fmin(diagnosis_seconds(diagnosis, ticks),
                       diagnosis_site_busy_time(diagnosis, line).value);
    }
    return seconds >= SHORTEST_SECONDS && STANDS_OUT * others <= fmax(calls - 1, 0) * ticks &&
                   line->bytes <= MOST_BYTES_A_SECOND * seconds * line->calls
               ? seconds
               : 0;
}

trace_status find_slow_call(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    const struct call_row *line = NULL;
    double most = 0;
    /* A call may have waited for a rank that is missing, or that was not recorded. */
    if (!diagnosis_knows_transfer(diagnosis) || diagnosis->model->unrecorded.count)
        return TRACE_OK;
    for (size_t i = 0; i < results->lines.count; i++) {
        double seconds = slow_seconds(diagnosis, &results->lines.items[i]);
        if (seconds > most) {
            most = seconds;
            line = &results->lines.items[i];
        }
    }
    if (!line)
        return TRACE_OK;
    struct estimate busy = diagnosis_site_busy_time(diagnosis, line);
    struct estimate stake =
        estimate_min(estimate_around(most, busy.value - busy.least, busy.most - busy.value),
                     diagnosis->transfer);
    diagnosis_attribute(diagnosis, diagnosis_claim(diagnosis, stake), &diagnosis->transfer,
                        &diagnosis->serialization);
    if (!diagnosis_weigh(diagnosis, "slow_call", stake,
                         diagnosis_at_site(diagnosis, "one slow call", line->site)))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct rank_row *row = &results->ranks.items[rank];
        diagnosis->blame[rank] =
            row->judged.mpi - earlier(row->judged.mpi, row->judged.wait + row->judged.io);
    }
    struct finding *finding = diagnosis_add_finding(diagnosis, "slow_call", stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, line->site, line->longest);
    TRACE_TRY(finding_say(
        finding, "One call costs %s. %s %s stuck inside %s, with little or no data to move%s.",
        diagnosis_cost(diagnosis, stake.value).text, words_capital(finding_ranks(finding)).text,
        finding->ranks.count == 1 ? "is" : "are",
        place_call_words(diagnosis->model, line->site).text,
        diagnosis->ranks > 1 ? " and no late partner to wait for" : ""));
    if (diagnosis->ranks > 1 &&
        site_region(diagnosis->model, line->site)->group == GROUP_POINT_TO_POINT)
        TRACE_TRY(finding_say(finding, "If its partner posts a nonblocking call and then computes, "
                                       "MPI may not move the message until that rank calls it "
                                       "again: let it call MPI_Test or MPI_Wait sooner."));
    return finding_advise(diagnosis, finding, line->site, PROBLEM_STUCK);
}

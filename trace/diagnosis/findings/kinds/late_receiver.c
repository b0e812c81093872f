/*
 * Sends stand still until their receives are posted. At stake is the longest such waiting of a
 * rank, as far as the run could be shorter. Where the receivers have more work, it is a symptom of
 * that, and counts for no more than the imbalance.
 */
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/findings/unsampled.h"

static const struct wait_row *worst_site(const struct diagnosis *diagnosis, bool surely)
{
    const struct results *results = diagnosis->results;
    const struct wait_row *worst = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        uint64_t ticks =
            diagnosis_certain(diagnosis, row->judged_ticks, surely ? row->uncertain : 0);
        if (row->pattern == PATTERN_LATE_RECEIVER && (!worst || ticks > most)) {
            most = ticks;
            worst = row;
        }
    }
    return worst;
}

/* A quicker role must wait somewhere. If it holds up the slowest, that is serialization. */
static bool has_time_to_spare(const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct role *slowest = diagnosis->roles.slowest;
    return slowest && !diagnosis_compares(diagnosis, rank) && !diagnosis_serves(diagnosis, rank) &&
           diagnosis_matters(diagnosis, slowest->most - diagnosis_compute(diagnosis, rank));
}

/* Also blames the receivers. The rows of one pattern ascend by rank. */
static struct estimate measure_stake(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    const struct wait_row *rows = results->waits_by_rank.items;
    size_t at = 0, count = results->waits_by_rank.count;
    while (at < count && rows[at].pattern != PATTERN_LATE_RECEIVER)
        at++;
    struct estimate longest = {0}, sum = {0};
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        struct wait_row row = {0};
        if (at < count && rows[at].pattern == PATTERN_LATE_RECEIVER && rows[at].rank == rank)
            row = rows[at++];
        if (row.worst_cause >= diagnosis->ranks || has_time_to_spare(diagnosis, rank))
            continue;
        /* A receiver that is late for want of a CPU is no fault of the program's. */
        if (diagnosis->excludes_lost_cpu)
            row.judged_ticks -=
                earlier(row.judged_ticks, lost_cpu_in_computation(results, row.worst_cause));
        diagnosis_blame(diagnosis, row.worst_cause, row.judged_ticks, row.uncertain);
        struct estimate waiting = estimate_around(
            diagnosis_seconds(diagnosis, row.judged_ticks),
            diagnosis_seconds(diagnosis, row.uncertain) + diagnosis_window_error(diagnosis, rank),
            diagnosis_seconds(diagnosis, results_rank_uncertainty(results, rank).hidden_in_sends));
        longest = estimate_max(longest, waiting);
        sum = estimate_sum(sum, waiting);
    }
    struct estimate mean =
        estimate_product(sum, estimate_exact(1.0 / later(diagnosis->recorded_ranks, 1)));
    return estimate_max(estimate_min(longest, diagnosis->communication),
                        estimate_min(mean, diagnosis->imbalance));
}

/*
 * The bounds of the ideal time already allow for waiting that the clocks hide. An ideal network
 * saves the least transfer even so, and only the measured waiting is taken from that.
 */
static void attribute(struct diagnosis *diagnosis, struct estimate claim)
{
    double transfer =
        fmin(diagnosis->transfer.least, fdim(diagnosis->communication.least, claim.value));
    diagnosis_attribute(diagnosis, claim, &diagnosis->serialization, &diagnosis->transfer);
    diagnosis->transfer.least = transfer;
    diagnosis->communication.least = fmax(diagnosis->communication.least, transfer);
}

trace_status find_late_receivers(struct diagnosis *diagnosis)
{
    struct estimate stake = measure_stake(diagnosis);
    const struct wait_row *site = worst_site(diagnosis, true),
                          *seeming = worst_site(diagnosis, false);
    /* A few kept calls have then been scaled to many that take far longer. */
    if (site && unsampled_outweighs(diagnosis->results, site->site))
        return TRACE_OK;
    attribute(diagnosis, diagnosis_claim(diagnosis, stake));
    if (!diagnosis_weigh(
            diagnosis, "late_receiver", stake,
            diagnosis_at_site(diagnosis, "late receivers", seeming ? seeming->site : NONE)) ||
        !site)
        return TRACE_OK;
    struct finding *finding = diagnosis_add_finding(diagnosis, "late_receiver", stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, site->site, site->worst);
    TRACE_TRY(finding_say(
        finding, "Late receivers cost %s. Senders stand still in %s until %s post%s the receive.",
        diagnosis_cost(diagnosis, stake.value).text,
        place_call_words(diagnosis->model, site->site).text, finding_ranks(finding).text,
        finding_verb_ending(finding)));
    return finding_advise(diagnosis, finding, site->site,
                          site_completes_requests(diagnosis->model, site->site)
                              ? PROBLEM_LATE_RECEIVER_OF_REQUEST
                              : PROBLEM_LATE_RECEIVER);
}

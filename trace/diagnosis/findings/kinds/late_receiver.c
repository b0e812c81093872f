/*
 * Sends stand still until their receives are posted. At stake is the longest such waiting of a
 * rank, as far as the run could be shorter. Where the receivers have more work, it is a symptom of
 * that, and counts for no more than the imbalance.
 */
#include <math.h>

#include "trace/diagnosis/findings/inquiry.h"

static const struct wait_row *worst_site(const struct results *results)
{
    const struct wait_row *worst = NULL;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        if (row->pattern == PATTERN_LATE_RECEIVER && (!worst || row->ticks > worst->ticks))
            worst = row;
    }
    return worst;
}

trace_status find_late_receivers(struct inquiry *inquiry)
{
    const struct results *results = inquiry->results;
    double longest = 0, mean = 0;
    for (size_t i = 0; i < results->waits_by_rank.count; i++) {
        const struct wait_row *row = &results->waits_by_rank.items[i];
        if (row->pattern != PATTERN_LATE_RECEIVER || row->worst_cause >= inquiry->ranks)
            continue;
        double waiting = inquiry_seconds(inquiry, row->ticks);
        inquiry->blame[row->worst_cause] += waiting;
        longest = fmax(longest, waiting);
        mean += waiting / inquiry->recorded_ranks;
    }
    double stake = fmax(fmin(longest, inquiry->serialization + inquiry->transfer),
                        fmin(mean, inquiry->imbalance));
    const struct wait_row *site = worst_site(results);
    if (!site || !inquiry_matters(inquiry, stake))
        return TRACE_OK;
    inquiry_claim(stake, &inquiry->serialization, &inquiry->transfer);
    struct finding *finding = inquiry_open(inquiry, "late_receiver", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, inquiry->model, site->site, site->worst);
    return finding_say(finding,
                       "Late receivers cost %s. Senders stand still in %s until %s post%s the "
                       "receive. Post it earlier with MPI_Irecv, or send with MPI_Isend and work "
                       "meanwhile.",
                       inquiry_cost(inquiry, stake).text,
                       place_call_words(inquiry->model, site->site).text,
                       finding_ranks(finding).text, finding_verb_ending(finding));
}

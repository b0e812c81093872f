/*
 * Sends stand still until their receives are posted. At stake is the longest such waiting of a
 * rank, as far as the run could be shorter. Where the receivers have more work, it is a symptom of
 * that, and counts for no more than the imbalance.
 */
#include <math.h>

#include "trace/diagnosis/findings/diagnosis.h"

static const struct wait_row *worst_site(const struct results *results)
{
    const struct wait_row *worst = NULL;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        if (row->pattern == PATTERN_LATE_RECEIVER &&
            (!worst || row->judged_ticks > worst->judged_ticks))
            worst = row;
    }
    return worst;
}

trace_status find_late_receivers(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    double longest = 0, mean = 0;
    for (size_t i = 0; i < results->waits_by_rank.count; i++) {
        const struct wait_row *row = &results->waits_by_rank.items[i];
        if (row->pattern != PATTERN_LATE_RECEIVER || row->worst_cause >= diagnosis->ranks)
            continue;
        double waiting = diagnosis_seconds(diagnosis, row->judged_ticks);
        diagnosis->blame[row->worst_cause] += waiting;
        longest = fmax(longest, waiting);
        mean += waiting / diagnosis->recorded_ranks;
    }
    double stake = fmax(fmin(longest, diagnosis->serialization + diagnosis->transfer),
                        fmin(mean, diagnosis->imbalance));
    const struct wait_row *site = worst_site(results);
    if (!site || !diagnosis_matters(diagnosis, stake))
        return TRACE_OK;
    diagnosis_attribute(stake, &diagnosis->serialization, &diagnosis->transfer);
    struct finding *finding = diagnosis_add_finding(diagnosis, "late_receiver", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, site->site, site->worst);
    return finding_say(finding,
                       "Late receivers cost %s. Senders stand still in %s until %s post%s the "
                       "receive. Post it earlier with MPI_Irecv, or send with MPI_Isend and work "
                       "meanwhile.",
                       diagnosis_cost(diagnosis, stake).text,
                       place_call_words(diagnosis->model, site->site).text,
                       finding_ranks(finding).text, finding_verb_ending(finding));
}

/*
 * Tests and probes that fail. At stake is a rank's mean time in them, as far as the run could be
 * shorter. Polling for a rank that has more work counts for no more than the imbalance.
 */
#include <math.h>

#include "trace/diagnosis/findings/inquiry.h"

enum { LEAST_POLLS = 1000 };

static const struct call_row *longest_polling(const struct inquiry *inquiry)
{
    const struct call_row *longest = NULL;
    for (size_t i = 0; i < inquiry->results->sites.count; i++) {
        const struct call_row *row = &inquiry->results->sites.items[i];
        enum mpi_group group = site_region(inquiry->model, row->site)->group;
        if ((group == GROUP_TEST || group == GROUP_IPROBE) && row->calls >= LEAST_POLLS &&
            (!longest || row->ticks > longest->ticks))
            longest = row;
    }
    return longest;
}

trace_status find_heavy_polling(struct inquiry *inquiry)
{
    double mean = 0;
    for (uint32_t rank = 0; rank < inquiry->ranks; rank++) {
        inquiry->blame[rank] =
            inquiry_seconds(inquiry, inquiry->results->ranks.items[rank].polling);
        mean += inquiry->blame[rank] / inquiry->recorded_ranks;
    }
    const struct call_row *site = longest_polling(inquiry);
    bool waits = site && site->wait > site->ticks / 2;
    double lost = inquiry->serialization + (waits ? 0 : inquiry->transfer);
    double stake = fmin(mean, fmax(inquiry->imbalance, lost));
    if (!site || !inquiry_matters(inquiry, stake))
        return TRACE_OK;
    if (!waits)
        inquiry_claim(stake, &inquiry->transfer, &inquiry->serialization);
    struct finding *finding = inquiry_open(inquiry, "heavy_polling", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, inquiry->model, site->site, site->longest);
    return finding_say(finding, "Heavy polling takes %s. %s call%s %s %s times. %s",
                       inquiry_cost(inquiry, stake).text,
                       words_capital(finding_ranks(finding)).text, finding_verb_ending(finding),
                       place_call_words(inquiry->model, site->site).text,
                       words_count(site->calls).text,
                       waits ? "That is mostly waiting for a late partner: do useful work between "
                               "the polls, or use a blocking call."
                             : "Poll less often, or use a blocking call.");
}

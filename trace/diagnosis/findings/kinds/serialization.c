/* Ranks wait for each other in turn. At stake is the waiting that even an ideal network leaves. */
#include "trace/diagnosis/findings/inquiry.h"

static bool is_for_a_message(enum pattern pattern)
{
    return pattern == PATTERN_LATE_SENDER || pattern == PATTERN_WAIT_IN_PROBE ||
           pattern == PATTERN_WAIT_IN_POLLING;
}

/*
 * A chain of messages causes as much waiting again in the collective after it, so the waits for
 * messages count more.
 */
static const struct wait_row *telling_site(const struct results *results)
{
    const struct wait_row *telling = NULL;
    double most = 0;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        double weight = (is_for_a_message(row->pattern) ? 3.0 : 1.0) * row->ticks;
        if (row->pattern != PATTERN_WRONG_ORDER && weight > most) {
            most = weight;
            telling = row;
        }
    }
    return telling;
}

trace_status find_serialization(struct inquiry *inquiry)
{
    const struct wait_row *site = telling_site(inquiry->results);
    if (!site || !inquiry_matters(inquiry, inquiry->serialization))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < inquiry->ranks; rank++) {
        const struct rank_row *row = &inquiry->results->ranks.items[rank];
        inquiry->blame[rank] = row->delay_direct + row->delay_indirect;
    }
    struct finding *finding = inquiry_open(inquiry, "serialization", inquiry->serialization);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, inquiry->model, site->site, site->worst);
    struct costliest_delay delay;
    TRACE_TRY(inquiry_costliest_delay(inquiry, finding, site->site, &delay));
    struct words cause = {""};
    if (delay.row)
        cause = words_format(" while another, such as rank %u, works %s", delay.row->rank,
                             place_segment_words(inquiry->model, delay.row->segment).text);
    return finding_say(finding,
                       "Serialization costs %s. The ranks take turns: they wait in %s%s. %s",
                       inquiry_cost(inquiry, finding->seconds).text,
                       place_call_words(inquiry->model, site->site).text, cause.text,
                       is_for_a_message(site->pattern)
                           ? "Do what does not need the message first, or send it sooner."
                           : "Balance each step by itself, or synchronise less often.");
}

/* Ranks wait for each other in turn. At stake is the waiting that even an ideal network leaves. */
#include "trace/diagnosis/findings/diagnosis.h"

static bool is_for_a_message(enum pattern pattern)
{
    return pattern == PATTERN_LATE_SENDER || pattern == PATTERN_WAIT_IN_PROBE ||
           pattern == PATTERN_WAIT_IN_POLLING;
}

/*
 * A chain of messages causes as much waiting again in the collective after it, so the waits for
 * messages count more.
 */
static const struct wait_row *main_wait_site(const struct results *results)
{
    const struct wait_row *heaviest = NULL;
    double most = 0;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        double weight = (is_for_a_message(row->pattern) ? 3.0 : 1.0) * row->judged_ticks;
        if (row->pattern != PATTERN_WRONG_ORDER && weight > most) {
            most = weight;
            heaviest = row;
        }
    }
    return heaviest;
}

trace_status find_serialization(struct diagnosis *diagnosis)
{
    const struct wait_row *site = main_wait_site(diagnosis->results);
    if (!site || results_lack_ranks(diagnosis->results) ||
        !diagnosis_matters(diagnosis, diagnosis->serialization))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct rank_row *row = &diagnosis->results->ranks.items[rank];
        diagnosis->blame[rank] = row->delay_direct + row->delay_indirect;
    }
    struct finding *finding =
        diagnosis_add_finding(diagnosis, "serialization", diagnosis->serialization);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, site->site, site->worst);
    struct costliest_delay delay;
    TRACE_TRY(diagnosis_costliest_delay(diagnosis, finding, site->site, &delay));
    struct words cause = {""};
    if (delay.row)
        cause = words_format(" while another, such as rank %u, works %s", delay.row->rank,
                             place_segment_words(diagnosis->model, delay.row->segment).text);
    return finding_say(finding,
                       "Serialization costs %s. The ranks take turns: they wait in %s%s. %s",
                       diagnosis_cost(diagnosis, finding->seconds).text,
                       place_call_words(diagnosis->model, site->site).text, cause.text,
                       is_for_a_message(site->pattern)
                           ? "Do what does not need the message first, or send it sooner."
                           : "Balance each step by itself, or synchronise less often.");
}

/* Ranks wait for each other in turn. At stake is the waiting that even an ideal network leaves. */
#include "trace/diagnosis/findings/thread_words.h"

static bool is_for_a_message(enum pattern pattern)
{
    return pattern == PATTERN_LATE_SENDER || pattern == PATTERN_WAIT_IN_PROBE ||
           pattern == PATTERN_WAIT_IN_POLLING;
}

/*
 * A chain of messages causes as much waiting again in the collective after it, so the waits for
 * messages count more.
 */
static const struct wait_row *main_wait_site(const struct diagnosis *diagnosis, bool surely)
{
    const struct results *results = diagnosis->results;
    const struct wait_row *heaviest = NULL;
    double most = 0;
    for (size_t i = 0; i < results->waits_by_site.count; i++) {
        const struct wait_row *row = &results->waits_by_site.items[i];
        double weight =
            (is_for_a_message(row->pattern) ? 3.0 : 1.0) *
            diagnosis_certain(diagnosis, row->judged_ticks, surely ? row->uncertain : 0);
        if (row->pattern != PATTERN_WRONG_ORDER && row->pattern != PATTERN_NEVER_RETURNED &&
            weight > most) {
            most = weight;
            heaviest = row;
        }
    }
    return heaviest;
}

trace_status find_serialization(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    const struct wait_row *seeming = main_wait_site(diagnosis, false);
    if (results_lack_ranks(results) || diagnosis->serialization_explained ||
        !diagnosis_weigh(diagnosis, "serialization", diagnosis->serialization,
                         diagnosis_at_site(diagnosis, "ranks that wait in turn",
                                           seeming ? seeming->site : NONE)))
        return TRACE_OK;
    const struct wait_row *site = main_wait_site(diagnosis, true);
    if (!site && !results->uncertainty.noticeable)
        return TRACE_OK;
    for (size_t i = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        diagnosis_blame(diagnosis, row->rank, row->direct + row->indirect, row->uncertain);
    }
    struct finding *finding =
        diagnosis_add_finding(diagnosis, "serialization", diagnosis->serialization.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    if (!site)
        return finding_say(
            finding,
            "Serialization costs %s. The ranks take turns, but their clocks do not tell who waits "
            "for whom. Balance each step by itself%s.",
            diagnosis_cost(diagnosis, finding->seconds).text,
            seeming && site_is_chosen_by_library(diagnosis->model, seeming->site)
                ? ""
                : ", and send messages sooner");
    finding_locate(finding, diagnosis->model, site->site, site->worst);
    struct costliest_delay delay;
    TRACE_TRY(diagnosis_costliest_delay(diagnosis, finding, site->site, &delay));
    struct words cause = {""};
    if (delay.row)
        cause = words_format(" while another, such as rank %u, works %s", delay.row->rank,
                             place_segment_words(diagnosis->model, delay.row->segment).text);
    TRACE_TRY(finding_say(finding,
                          "Serialization costs %s. The ranks take turns: they wait in %s%s.",
                          diagnosis_cost(diagnosis, finding->seconds).text,
                          place_call_words(diagnosis->model, site->site).text, cause.text));
    bool of_stalls, of_threads = false;
    TRACE_TRY(finding_explain_stalled_delay(diagnosis, finding, delay.row, &of_stalls));
    if (delay.row && !of_stalls)
        TRACE_TRY(finding_explain_delay(diagnosis, finding, delay.row, &of_threads));
    /* Ranks that wait for each other's messages take turns however well their threads do. */
    if ((of_stalls || of_threads) && !is_for_a_message(site->pattern))
        return TRACE_OK;
    return finding_advise(diagnosis, finding, site->site,
                          is_for_a_message(site->pattern) ? PROBLEM_LATE_MESSAGE
                                                          : PROBLEM_ONE_AT_A_TIME);
}

/*
 * Tests and probes that fail. At stake is a rank's mean time in them, as far as the run could be
 * shorter. Polling for a rank that has more work counts for no more than the imbalance.
 */
#include "trace/diagnosis/findings/diagnosis.h"

enum { LEAST_POLLS = 1000 };

static const struct call_row *longest_polling(const struct diagnosis *diagnosis)
{
    const struct call_row *longest = NULL;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        enum mpi_group group = site_region(diagnosis->model, row->site)->group;
        if ((group == GROUP_TEST || group == GROUP_IPROBE) && row->calls >= LEAST_POLLS &&
            (!longest || call_row_judged(row) > call_row_judged(longest)))
            longest = row;
    }
    return longest;
}

trace_status find_heavy_polling(struct diagnosis *diagnosis)
{
    double mean = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        diagnosis->blame[rank] =
            diagnosis_seconds(diagnosis, diagnosis->results->ranks.items[rank].judged.polling);
        mean += diagnosis->blame[rank] / diagnosis->recorded_ranks;
    }
    const struct call_row *site = longest_polling(diagnosis);
    if (!site)
        return TRACE_OK;
    struct uncertainty_row doubt = results_site_uncertainty(diagnosis->results, site->site);
    uint64_t waiting = call_row_judged_wait(site), half = call_row_judged(site) / 2;
    bool waits = waiting > half, surely_waits = waiting > half + doubt.uncertain,
         may_wait = waiting + doubt.hidden > half;
    struct estimate lost = {
        (waits ? diagnosis->serialization : diagnosis->communication).value,
        (may_wait ? diagnosis->serialization : diagnosis->communication).least,
        (surely_waits ? diagnosis->serialization : diagnosis->communication).most};
    struct estimate stake =
        estimate_min(estimate_exact(mean), estimate_max(diagnosis->imbalance, lost));
    struct estimate claim = estimate_product(diagnosis_claim(diagnosis, stake),
                                             (struct estimate){!waits, !may_wait, !surely_waits});
    diagnosis_attribute(diagnosis, claim, &diagnosis->transfer, &diagnosis->serialization);
    if (!diagnosis_weigh(diagnosis, "heavy_polling", stake,
                         diagnosis_at_site(diagnosis, "heavy polling", site->site)))
        return TRACE_OK;
    struct finding *finding = diagnosis_add_finding(diagnosis, "heavy_polling", stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, site->site, site->longest);
    struct place place = place_of_site(diagnosis->model, site->site);
    struct words call = place_call_words(diagnosis->model, site->site),
                 count = words_count(site->calls);
    struct words polls =
        place.via ? words_format("%s %s times, in %s", place.function, count.text, call.text)
                  : words_format("%s %s times", call.text, count.text);
    TRACE_TRY(finding_say(finding, "Heavy polling takes %s.",
                          diagnosis_cost(diagnosis, stake.value).text));
    /* The count is that of all the ranks that make the call. */
    TRACE_TRY(finding->ranks.count < site->spread.ranks
                  ? finding_say(finding, "The ranks call %s, and that takes longest on %s.",
                                polls.text, finding_ranks(finding).text)
                  : finding_say(finding, "%s call%s %s.",
                                words_capital(finding_ranks(finding)).text,
                                finding_verb_ending(finding), polls.text));
    return finding_advise(diagnosis, finding, site->site,
                          surely_waits ? PROBLEM_POLLING_FOR_PARTNER : PROBLEM_POLLING);
}

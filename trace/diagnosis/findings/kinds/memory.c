/* Memory that is uneven or keeps growing. It can end a job, but has none of its time at stake. */
#include <math.h>

#include "trace/base/order.h"
#include "trace/diagnosis/findings/diagnosis.h"

static const double UNEVEN = 1.5, LEAST_EXCESS = 48 << 20;
static const double LEAST_GROWTH = 16 << 20, LEAST_GROWTH_SHARE = 0.1, LEAST_PACE = 1.0 / 3;

/* The lower median of the compared ranks' peaks, or NAN. Another program has other needs. */
static trace_status typical_peak(const struct diagnosis *diagnosis, double *typical)
{
    const struct profile *profile = &diagnosis->results->profile;
    ARRAY(uint64_t) peaks = {0};
    TRACE_TRY(array_reserve(&peaks, profile->resources.count));
    for (size_t i = 0; i < profile->resources.count; i++) {
        double peak = profile->resources.items[i].whole[RESOURCE_PEAK_MEMORY];
        if (peak > 0 && peak < 0x1p63 &&
            diagnosis_compares(diagnosis, profile->resources.items[i].rank))
            peaks.items[peaks.count++] = peak;
    }
    array_sort(&peaks, compare_keys);
    size_t middle = (peaks.count - 1) / 2;
    *typical = peaks.count ? (double)peaks.items[middle] : NAN;
    array_free(&peaks);
    return TRACE_OK;
}

trace_status find_memory_imbalance(struct diagnosis *diagnosis)
{
    const struct profile *profile = &diagnosis->results->profile;
    double typical, most = 0;
    TRACE_TRY(typical_peak(diagnosis, &typical));
    for (size_t i = 0; i < profile->resources.count; i++) {
        const struct resource_row *row = &profile->resources.items[i];
        double peak = row->whole[RESOURCE_PEAK_MEMORY];
        if (diagnosis_compares(diagnosis, row->rank) && peak >= UNEVEN * typical &&
            peak - typical >= LEAST_EXCESS) {
            diagnosis->blame[row->rank] = peak - typical;
            most = fmax(most, peak);
        }
    }
    if (most == 0)
        return TRACE_OK;
    struct finding *finding = diagnosis_add_finding(diagnosis, "memory_imbalance", 0);
    if (!finding)
        return TRACE_NO_MEMORY;
    return finding_say(finding,
                       "Memory is uneven. %s need%s up to %s, %.1fx the %s of a typical rank, and "
                       "will run out first on a larger case. Spread the data, and gather none of "
                       "it on one rank.",
                       words_capital(finding_ranks(finding)).text, finding_verb_ending(finding),
                       words_bytes(most).text, most / typical, words_bytes(typical).text);
}

/* The growth from the first mark to the last, if it goes on between every two. Otherwise 0. */
static double steady_growth(const double marks[MEMORY_MARKS])
{
    double growth = marks[MEMORY_MARKS - 1] - marks[0];
    bool steady = growth >= LEAST_GROWTH && growth >= LEAST_GROWTH_SHARE * marks[0];
    for (int i = 1; i < MEMORY_MARKS; i++)
        steady &= marks[i] - marks[i - 1] >= LEAST_PACE * growth / (MEMORY_MARKS - 1);
    return steady ? growth : 0;
}

trace_status find_memory_growth(struct diagnosis *diagnosis)
{
    const struct profile *profile = &diagnosis->results->profile;
    const struct resource_row *worst = NULL;
    for (size_t i = 0; i < profile->resources.count; i++) {
        const struct resource_row *row = &profile->resources.items[i];
        diagnosis->blame[row->rank] = steady_growth(row->memory_marks);
        if (diagnosis->blame[row->rank] > (worst ? diagnosis->blame[worst->rank] : 0))
            worst = row;
    }
    if (!worst)
        return TRACE_OK;
    struct finding *finding = diagnosis_add_finding(diagnosis, "memory_growth", 0);
    if (!finding)
        return TRACE_NO_MEMORY;
    double span =
        diagnosis_seconds(diagnosis, worst->run_ticks) * (MEMORY_MARKS - 1) / MEMORY_MARKS;
    return finding_say(
        finding,
        "Memory grows steadily on %s, by up to %s a minute: from %s to %s in %s. "
        "Look for a leak, such as buffers, requests, datatypes, communicators "
        "or a library's objects that each step makes and never frees.",
        finding_ranks(finding).text, words_bytes(diagnosis->blame[worst->rank] / span * 60).text,
        words_bytes(worst->memory_marks[0]).text,
        words_bytes(worst->memory_marks[MEMORY_MARKS - 1]).text, words_seconds(span).text);
}

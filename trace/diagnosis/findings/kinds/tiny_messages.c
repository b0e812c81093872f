/*
 * So many small messages that MPI's cost for each is what counts. At stake is their part of the
 * time in transfer, reckoning that a message costs as much as a few kilobytes.
 */
#include "trace/diagnosis/findings/diagnosis.h"

enum { TINY_BINS = 10, TINY_BELOW = 1 << (TINY_BINS - 1), BYTES_PER_MESSAGE = 8 << 10 };
enum { LEAST_MESSAGES = 1000 };

static const unsigned MESSAGE_GROUPS = GROUP_BIT(GROUP_POINT_TO_POINT) | GROUP_BIT(GROUP_WAIT) |
                                       GROUP_BIT(GROUP_TEST) | GROUP_BIT(GROUP_PROBE);

/* The site that posts the most of them. The sender is the one who can mend it. */
static const struct call_row *busiest_poster(const struct diagnosis *diagnosis)
{
    const struct call_row *busiest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < diagnosis->results->sites.count; i++) {
        const struct call_row *row = &diagnosis->results->sites.items[i];
        bool sends = site_region(diagnosis->model, row->site)->traits & TRAIT_SENDS;
        uint64_t weight = sends ? 4 * row->messages : row->messages;
        if (weight > most && row->bytes / row->messages < TINY_BELOW) {
            most = weight;
            busiest = row;
        }
    }
    return busiest;
}

trace_status find_tiny_messages(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    struct volume tiny = {0};
    for (unsigned bin = 0; bin < TINY_BINS; bin++) {
        tiny.messages += results->sizes[bin].messages;
        tiny.bytes += results->sizes[bin].bytes;
    }
    if (tiny.messages < LEAST_MESSAGES || results_lack_ranks(results))
        return TRACE_OK;
    double in_messages =
        diagnosis_busy_time(diagnosis, MESSAGE_GROUPS) / diagnosis_busy_time(diagnosis, ALL_GROUPS);
    double of_messages = tiny.messages / (results->messages.messages +
                                          (double)results->messages.bytes / BYTES_PER_MESSAGE);
    double stake = diagnosis->transfer * in_messages * of_messages;
    if (!diagnosis_matters(diagnosis, stake))
        return TRACE_OK;
    diagnosis_attribute(stake, &diagnosis->transfer, &diagnosis->serialization);
    for (size_t i = 0; i < results->matrix.count; i++)
        if (results->matrix.items[i].bytes / results->matrix.items[i].messages < BYTES_PER_MESSAGE)
            diagnosis->blame[results->matrix.items[i].from] += results->matrix.items[i].messages;
    struct finding *finding = diagnosis_add_finding(diagnosis, "tiny_messages", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    const struct call_row *site = busiest_poster(diagnosis);
    if (site)
        finding_locate(finding, diagnosis->model, site->site, site->longest);
    return finding_say(finding,
                       "Many tiny messages cost %s. The ranks send %s of about %s%s%s. Pack those "
                       "for the same rank into one.",
                       diagnosis_cost(diagnosis, stake).text, words_count(tiny.messages).text,
                       words_bytes((double)tiny.bytes / tiny.messages).text,
                       site ? ", above all from " : "",
                       site ? place_call_words(diagnosis->model, site->site).text : "");
}

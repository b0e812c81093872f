/*
 * So many small messages that MPI's cost for each is what counts. At stake is their part of the
 * time in transfer, reckoning that a message costs as much as a few kilobytes.
 */
#include "trace/diagnosis/findings/diagnosis.h"

enum { BYTES_PER_MESSAGE = 8 << 10, LEAST_MESSAGES = 1000 };

static const unsigned MESSAGE_GROUPS = GROUP_BIT(GROUP_POINT_TO_POINT) | GROUP_BIT(GROUP_WAIT) |
                                       GROUP_BIT(GROUP_TEST) | GROUP_BIT(GROUP_PROBE);

/* The line that posts the most of them. The sender is the one who can mend it. */
static const struct call_row *busiest_poster(const struct diagnosis *diagnosis)
{
    const struct call_row *busiest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        bool sends = site_region(diagnosis->model, row->site)->traits & TRAIT_SENDS;
        uint64_t weight = sends ? 4 * row->tiny_messages : row->tiny_messages;
        if (weight > most) {
            most = weight;
            busiest = row;
        }
    }
    return busiest;
}

static double share_of(double part, double rest)
{
    return part > 0 ? part / (part + rest) : 0;
}

/* Of the time in MPI that is no waiting. The transfer that other calls cannot hold is in messages.
 */
static struct estimate share_in_messages(const struct diagnosis *diagnosis)
{
    struct estimate own = diagnosis_busy_time(diagnosis, MESSAGE_GROUPS),
                    other = diagnosis_busy_time(diagnosis, ~MESSAGE_GROUPS);
    double least = fmax(own.least, diagnosis->transfer.least - other.most);
    return (struct estimate){share_of(own.value, other.value), share_of(least, other.most),
                             share_of(own.most, other.least)};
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
    double of_messages = tiny.messages / (results->messages.messages +
                                          (double)results->messages.bytes / BYTES_PER_MESSAGE);
    struct estimate stake =
        estimate_product(estimate_product(diagnosis->transfer, share_in_messages(diagnosis)),
                         estimate_exact(of_messages));
    diagnosis_attribute(diagnosis, diagnosis_claim(diagnosis, stake), &diagnosis->transfer,
                        &diagnosis->serialization);
    const struct call_row *site = busiest_poster(diagnosis);
    if (!diagnosis_weigh(
            diagnosis, "tiny_messages", stake,
            diagnosis_at_site(diagnosis, "many tiny messages", site ? site->site : NONE)))
        return TRACE_OK;
    for (size_t i = 0; i < results->matrix.count; i++)
        if (results->matrix.items[i].bytes / results->matrix.items[i].messages < BYTES_PER_MESSAGE)
            diagnosis->blame[results->matrix.items[i].from] += results->matrix.items[i].messages;
    struct finding *finding = diagnosis_add_finding(diagnosis, "tiny_messages", stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    if (site)
        finding_locate(finding, diagnosis->model, site->site, site->longest);
    TRACE_TRY(finding_say(
        finding, "Many tiny messages cost %s. The ranks send %s of about %s%s%s.",
        diagnosis_cost(diagnosis, stake.value).text, words_count(tiny.messages).text,
        words_bytes((double)tiny.bytes / tiny.messages).text, site ? ", above all from " : "",
        site ? place_call_words(diagnosis->model, site->site).text : ""));
    return finding_advise(diagnosis, finding, finding->site, PROBLEM_TINY_MESSAGES);
}

/*
 * A rank's threads idle because their work is uneven, one works alone, they queue for a lock, or
 * they meet too often. At stake is what mending that would take off the longest computation.
 */
#include "trace/diagnosis/findings/thread_words.h"

/* A place that has this much of the loss stands for all, and one with less than that is left out.
 */
static const double NEARLY_ALL = 0.9, WORTH_NAMING = 0.1;

static trace_status say_further_places(const struct diagnosis *diagnosis, struct finding *finding,
                                       const struct thread_place places[THREAD_PLACES])
{
    if (places[0].share >= NEARLY_ALL)
        return TRACE_OK;
    struct words further[THREAD_PLACES] = {0};
    for (size_t i = 1; i < THREAD_PLACES && places[i].share >= WORTH_NAMING; i++)
        further[i] = words_format("%s %s %s%s", i == 1 ? "; another" : ", and",
                                  words_percent(places[i].share).text, i == 1 ? "is " : "",
                                  thread_loss_where(diagnosis, places[i].worst).text);
    return finding_say(finding, "That place has %s of the cost%s%s.",
                       words_percent(places[0].share).text, further[1].text, further[2].text);
}

static trace_status say_marked_region(const struct diagnosis *diagnosis, struct finding *finding,
                                      const struct thread_loss *loss)
{
    uint32_t marked = loss->serial ? loss->serial->marked : loss->region->marked;
    return marked == NONE ? TRACE_OK
                          : finding_say(finding, "Its longest instance is mostly in the region %s.",
                                        diagnosis->model->defs.regions.items[marked].name);
}

static trace_status find(struct diagnosis *diagnosis, enum thread_cause cause, const char *kind,
                         const char *subject)
{
    double stake = thread_losses_stake(diagnosis, cause), saving = diagnosis->threads.saving[cause];
    if (!diagnosis_matters(diagnosis, stake))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        diagnosis->blame[rank] = thread_losses_blame(&diagnosis->threads, rank, cause);
    struct finding *finding = diagnosis_add_finding(diagnosis, kind, stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    struct thread_place places[THREAD_PLACES];
    struct loss_choice choice = {cause, finding->ranks.items, finding->ranks.count,
                                 .segment = NONE};
    TRACE_TRY(thread_losses_places(diagnosis, &choice, places));
    const struct thread_loss *worst = places[0].worst;
    finding_locate_thread_loss(finding, diagnosis->model, worst);
    struct words besides =
        words_format(", besides %s of the ranks' imbalance", words_seconds(saving - stake).text);
    TRACE_TRY(finding_say(finding, "%s %s%s.", subject, diagnosis_cost(diagnosis, stake).text,
                          diagnosis_notices(diagnosis, saving - stake) ? besides.text : ""));
    /* The thread and the figures are one rank's. */
    struct words where = finding->ranks.count == 1
                             ? words_format("On rank %u,", worst->rank)
                             : words_format("On rank %u, the worst of %s,", worst->rank,
                                            finding_ranks(finding).text);
    TRACE_TRY(finding_say_thread_loss(diagnosis, finding, where.text, worst));
    TRACE_TRY(say_marked_region(diagnosis, finding, worst));
    TRACE_TRY(say_further_places(diagnosis, finding, places));
    const struct rank_placement *placement = &diagnosis->placements[worst->rank];
    if (cause != CAUSE_SERIAL && (placement->stretch > 0 || placement->threads_per_cpu > 1))
        TRACE_TRY(finding_say(finding, "They also wait for CPUs, which may add to that."));
    if (cause == CAUSE_SERIAL || cause == CAUSE_UNEVEN)
        TRACE_TRY(finding_mention_devices(diagnosis, finding));
    return finding_advise_threads(diagnosis, finding, worst);
}

trace_status find_thread_imbalance(struct diagnosis *diagnosis)
{
    return find(diagnosis, CAUSE_UNEVEN, "thread_imbalance", "Uneven threads cost");
}

trace_status find_serial_section(struct diagnosis *diagnosis)
{
    return find(diagnosis, CAUSE_SERIAL, "serial_section", "Serial sections cost");
}

trace_status find_thread_contention(struct diagnosis *diagnosis)
{
    return find(diagnosis, CAUSE_LOCK, "thread_contention", "Contention among threads costs");
}

trace_status find_thread_overhead(struct diagnosis *diagnosis)
{
    return find(diagnosis, CAUSE_TINY_REGIONS, "thread_overhead",
                "Parallel work that is too small to pay costs");
}

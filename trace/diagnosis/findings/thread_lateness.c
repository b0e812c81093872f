/* Whether ranks keep others waiting because of their threads, and not because of more work. */
#include <math.h>

#include "trace/diagnosis/findings/thread_words.h"

/* Of the lateness. One thread of two with four times the work explains half, and the work the rest.
 */
static const double GOOD_PART = 1.0 / 3, MOST = 2.0 / 3;

static const double ALIKE = 0.05;

/* Means over some ranks. `work` is summed over a rank's threads. */
struct side {
    double ranks, compute, threads, work, threads_per_cpu;
    double losses[THREAD_CAUSES];
    bool forks; /* each of them */
};

static struct side side_of(const struct diagnosis *diagnosis, const struct finding *finding,
                           bool blamed)
{
    struct side side = {.ranks = blamed ? finding->ranks.count
                                        : diagnosis->compared_ranks - finding->ranks.count,
                        .forks = true};
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        if (finding_blames(finding, rank) != blamed || !diagnosis_compares(diagnosis, rank))
            continue;
        const struct rank_losses *losses = &diagnosis->threads.ranks[rank];
        double compute = diagnosis_compute(diagnosis, rank);
        side.compute += compute / side.ranks;
        side.threads += losses->threads / side.ranks;
        side.work += fdim(compute, losses->all) * losses->threads / side.ranks;
        side.threads_per_cpu += diagnosis->placements[rank].threads_per_cpu / side.ranks;
        side.forks &= losses->forks;
        for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++)
            side.losses[cause] += losses->seconds[cause] / side.ranks;
    }
    return side;
}

/* A crowd that slows all ranks alike makes none of them late. It only stretches their work. */
static void take_crowding_for_work(struct side *side)
{
    side->work += side->losses[CAUSE_CROWDING] * side->threads;
    side->losses[CAUSE_CROWDING] = 0;
}

static trace_status say_cause(const struct diagnosis *diagnosis, struct finding *finding,
                              const char *opening, const struct loss_choice *choice)
{
    struct thread_place places[THREAD_PLACES];
    TRACE_TRY(thread_losses_places(diagnosis, choice, places));
    if (!places[0].worst)
        return TRACE_OK;
    TRACE_TRY(finding_say_thread_loss(diagnosis, finding, opening, places[0].worst));
    return finding_advise_threads(diagnosis, finding, places[0].worst);
}

static struct loss_choice choice_of(const struct finding *finding, enum thread_cause cause)
{
    return (struct loss_choice){cause, finding->ranks.items, finding->ranks.count, .segment = NONE};
}

trace_status finding_add_thread_loss(const struct diagnosis *diagnosis, struct finding *finding)
{
    const struct thread_losses *losses = &diagnosis->threads;
    for (enum thread_cause cause = CAUSE_CROWDING + 1; cause < THREAD_CAUSES; cause++) {
        struct loss_choice choice = choice_of(finding, cause);
        if (diagnosis_matters(diagnosis, losses->saving[cause]) &&
            !diagnosis_matters(diagnosis, losses->mean[cause]))
            return say_cause(diagnosis, finding,
                             words_format("Of %s time, %s could also be saved by the threads:",
                                          finding->ranks.count == 1 ? "its" : "their",
                                          words_seconds(losses->saving[cause]).text)
                                 .text,
                             &choice);
    }
    return TRACE_OK;
}

trace_status finding_explain_lateness(const struct diagnosis *diagnosis, struct finding *finding,
                                      bool *explained)
{
    *explained = false;
    if (!diagnosis->results->threads.has_openmp || finding->ranks.count == 0 ||
        finding->ranks.count >= diagnosis->compared_ranks)
        return TRACE_OK;
    struct side own = side_of(diagnosis, finding, true), rest = side_of(diagnosis, finding, false);
    if (fabs(own.threads_per_cpu - rest.threads_per_cpu) <= ALIKE * rest.threads_per_cpu) {
        take_crowding_for_work(&own);
        take_crowding_for_work(&rest);
    }
    /* How long they would take with as many threads as the others, used as well as theirs. */
    double pace = rest.work > 0 ? rest.compute / rest.work : 1 / own.threads;
    double late = own.compute - rest.compute, like_the_rest = own.work * pace;
    double with_own_threads = own.forks ? like_the_rest * rest.threads / own.threads : own.compute;
    double of_count = own.forks ? with_own_threads - like_the_rest : 0, most = 0;
    enum thread_cause worst = THREAD_CAUSES;
    for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++) {
        double usual = rest.compute > 0 ? rest.losses[cause] / rest.compute * with_own_threads : 0;
        if (own.losses[cause] - usual > most) {
            most = own.losses[cause] - usual;
            worst = cause;
        }
    }
    double of_threads = fmin(own.compute - like_the_rest, fmax(of_count, 0) + most * 2);
    if (!(of_threads >= GOOD_PART * late))
        return TRACE_OK;
    *explained = true;
    bool one = finding->ranks.count == 1;
    struct words opening =
        words_format("%s late %sbecause of %s threads:", one ? "It is" : "They are",
                     of_threads < MOST * late ? "partly " : "", one ? "its" : "their");
    struct loss_choice choice = choice_of(finding, worst);
    if (of_count > most)
        TRACE_TRY(finding_say(finding, "%s %s %.3g, and the others %.3g. %s", opening.text,
                              one ? "it has" : "they have", own.threads, rest.threads,
                              remedy_for_threads(NULL, PROBLEM_FEWER_THREADS)));
    else
        TRACE_TRY(say_cause(diagnosis, finding, opening.text, &choice));
    if (of_threads >= MOST * late || !(rest.work > 0))
        return TRACE_OK;
    return finding_say(finding, "%s %.1fx as much work as the others.",
                       one ? "It also has" : "They also have", own.work / rest.work);
}

/*
 * Losses are sums over the run. One that all ranks have may lie in the steps in which each is late,
 * or in every step alike. Only what a rank loses beyond the others is sure to make it late.
 */
trace_status finding_explain_delay(const struct diagnosis *diagnosis, struct finding *finding,
                                   const struct delay_row *delay, bool *explained)
{
    *explained = false;
    uint32_t others = later(diagnosis->recorded_ranks - 1, 1);
    double own[THREAD_CAUSES] = {0}, usual[THREAD_CAUSES] = {0};
    for (size_t i = 0; i < diagnosis->threads.list.count; i++) {
        const struct thread_loss *loss = &diagnosis->threads.list.items[i];
        if (!loss_is_chosen(loss, &(struct loss_choice){loss->cause, &loss->rank, 1,
                                                        .segment = delay->segment}))
            continue;
        if (loss->rank == delay->rank)
            own[loss->cause] += loss->seconds;
        else
            usual[loss->cause] += loss->seconds / others;
    }
    /* Each of the others can have waited for all that the rank was late by. */
    double late = diagnosis_seconds(diagnosis, delay->direct + delay->indirect) / others;
    enum thread_cause worst = 0, largest = CAUSE_CROWDING + 1;
    for (enum thread_cause cause = CAUSE_CROWDING + 1; cause < THREAD_CAUSES; cause++) {
        worst = own[cause] - usual[cause] > own[worst] - usual[worst] ? cause : worst;
        largest = own[cause] > own[largest] ? cause : largest;
    }
    double excess = own[worst] - usual[worst];
    bool is_sure = excess >= GOOD_PART * late;
    struct loss_choice choice = {is_sure ? worst : largest, &delay->rank, 1,
                                 .segment = delay->segment};
    double seconds = own[choice.cause];
    if (seconds == 0 || seconds < GOOD_PART * late ||
        !diagnosis_notices(diagnosis, seconds * diagnosis->recorded_ranks))
        return TRACE_OK;
    *explained = is_sure && excess >= MOST * late;
    return say_cause(diagnosis, finding,
                     *explained ? "It is late because of its threads:"
                     : is_sure  ? "It is late partly because of its threads:"
                                : "Its threads may be why, if they idle most in those steps:",
                     &choice);
}

/*
 * More ranks or threads are confined to some CPUs of a node than those can run at once. At stake is
 * what OpenMP's threads lose by it. What it does to the ranks shows in the other findings.
 */
#include <math.h>

#include "trace/diagnosis/findings/thread_words.h"

static bool is_shared(const struct crowd *crowd)
{
    return crowd->ranks > 1 && (crowd->cpus == 1 || crowd->room_elsewhere);
}

static trace_status say_crowd(const struct diagnosis *diagnosis, struct finding *finding,
                              const struct rank_placement *worst)
{
    const struct crowd *crowd = &worst->crowd;
    const struct definitions *defs = &diagnosis->model->defs;
    struct words who = words_counted(crowd->ranks, "rank"),
                 where = words_counted(crowd->cpus, "CPU");
    if (crowd->threads > crowd->ranks || worst->threads > 1)
        who = words_format("%u threads of %s", crowd->threads, who.text);
    if (crowd->list)
        where = words_format("%s (%s)", where.text, crowd->list);
    TRACE_TRY(finding_say(finding, "%s %s: on %s, %s take turns on %s.",
                          words_capital(finding_ranks(finding)).text,
                          is_shared(crowd)            ? "share cores"
                          : finding->ranks.count == 1 ? "is oversubscribed"
                                                      : "are oversubscribed",
                          defs->hosts.items[crowd->host], who.text, where.text));
    bool *affected;
    uint32_t hosts = 0;
    TRACE_TRY(allocate_items(affected, defs->hosts.count));
    for (size_t i = 0; i < finding->ranks.count; i++) {
        uint32_t host = defs->ranks.items[finding->ranks.items[i]].host;
        hosts += !affected[host];
        affected[host] = true;
    }
    free(affected);
    return hosts > 1 ? finding_say(finding, "%u nodes are affected.", hosts) : TRACE_OK;
}

static trace_status advise(struct finding *finding, const struct rank_placement *worst)
{
    const struct crowd *crowd = &worst->crowd;
    uint32_t threads = worst->threads;
    if (threads < 2)
        return finding_say(
            finding, "%s",
            is_shared(crowd) ? "Check the binding, such as srun's --cpu-bind or mpirun's --bind-to."
                             : "Give each rank and thread a core of its own.");
    if (crowd->ranks == 1 && worst->cpus >= threads)
        return finding_say(finding, "The rank has CPUs enough, but its threads are bound to the "
                                    "same ones: set OMP_PLACES=cores and OMP_PROC_BIND=spread.");
    struct words why = {""};
    if (crowd->ranks == 1 && crowd->cpus <= 2 && crowd->list)
        why = words_format("By default, srun and Open MPI's mpirun can bind a rank to "
                           "one core, and so can OMP_PLACES or OMP_PROC_BIND. ");
    else if (crowd->ranks > 1 && crowd->cpus == 1)
        why = words_format("Ranks that have the same CPUs bind their threads to the same ones. ");
    return finding_say(
        finding,
        "%sGive each rank %u cores of its own: mpirun --map-by slot:PE=%u (Open MPI), "
        "mpiexec -bind-to core:%u (MPICH) or srun --cpus-per-task=%u. If there are "
        "no more, set OMP_NUM_THREADS=%u.",
        why.text, threads, threads, threads, threads,
        (uint32_t)earlier(worst->share, later(worst->cpus, 1)));
}

/* On one CPU a fault of the code costs nothing yet. */
static trace_status say_next_cause(const struct diagnosis *diagnosis, struct finding *finding)
{
    struct thread_place next = {0};
    for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++) {
        struct thread_place places[THREAD_PLACES];
        struct loss_choice choice = {cause, finding->ranks.items, finding->ranks.count, NONE, true};
        TRACE_TRY(thread_losses_places(diagnosis, &choice, places));
        if (places[0].worst && (!next.worst || places[0].worst->seconds > next.worst->seconds))
            next = places[0];
    }
    if (!next.worst || !diagnosis_matters(diagnosis, next.worst->seconds))
        return TRACE_OK;
    return finding_say_thread_loss(diagnosis, finding, "Then trace it again, since besides that",
                                   next.worst);
}

trace_status find_crowding(struct diagnosis *diagnosis)
{
    double stake = thread_losses_stake(diagnosis, CAUSE_CROWDING);
    bool costly = diagnosis_matters(diagnosis, diagnosis->threads.saving[CAUSE_CROWDING]);
    bool on_one_cpu = false;
    const struct rank_placement *worst = NULL;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct rank_placement *placement = &diagnosis->placements[rank];
        if (!placement->crowded && !(costly && placement->threads_per_cpu > 1))
            continue;
        diagnosis->blame[rank] = 1;
        on_one_cpu |= placement->on_one_cpu;
        if (!worst || crowd_is_worse(&placement->crowd, &worst->crowd))
            worst = placement;
    }
    if (!worst || diagnosis->run < SHORTEST_RUN)
        return TRACE_OK;
    struct finding *finding = diagnosis_add_finding(
        diagnosis, is_shared(&worst->crowd) ? "shared_core" : "oversubscription", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding->comes_first = on_one_cpu;
    struct thread_place places[THREAD_PLACES];
    struct loss_choice choice = {CAUSE_CROWDING, finding->ranks.items, finding->ranks.count,
                                 .segment = NONE};
    TRACE_TRY(thread_losses_places(diagnosis, &choice, places));
    if (places[0].worst)
        finding_locate_thread_loss(finding, diagnosis->model, places[0].worst);
    TRACE_TRY(say_crowd(diagnosis, finding, worst));
    if (places[0].worst && diagnosis_notices(diagnosis, stake))
        TRACE_TRY(finding_say(finding,
                              "That costs about %s, above all %s, and distorts every time in this "
                              "report.",
                              diagnosis_cost(diagnosis, stake).text,
                              thread_loss_where(diagnosis, places[0].worst).text));
    else if (worst->threads < 2 && diagnosis->results->off_cpu.is_known &&
             !diagnosis_matters(diagnosis, diagnosis->lost_cpu))
        TRACE_TRY(finding_say(finding,
                              "That costs under a tenth of this %s, but would cost more "
                              "if they all computed at once.",
                              diagnosis_extent(diagnosis->model)));
    else
        TRACE_TRY(finding_say(finding, "That slows them, and distorts every time in this report."));
    TRACE_TRY(advise(finding, worst));
    return say_next_cause(diagnosis, finding);
}

/* Ranks that sleep also use little CPU, but are seldom preempted. */
struct contention findings_contention(const struct model *model, const struct results *results)
{
    const double little_use = 0.75, shortest_run = 0.5;
    double run = model_seconds(model, results->run_ticks), use = 0, switches = 0;
    size_t ranks = results->profile.resources.count;
    for (size_t i = 0; i < ranks; i++) {
        const struct resource_row *row = &results->profile.resources.items[i];
        double seconds = model_seconds(model, row->run_ticks);
        use += row->in_run[RESOURCE_CPU_TIME] / 1e9 / seconds / ranks;
        switches += row->in_run[RESOURCE_SWITCHES] / seconds / ranks;
    }
    bool suspected =
        run >= shortest_run && use < little_use && switches >= CONTENDED_SWITCHES_A_SECOND;
    return (struct contention){suspected, use, switches};
}

/*
 * Workers wait for the rank that serves them. At stake is a worker's mean waiting while there are
 * tasks left, as far as the manager's own time or the order of its receives explains it.
 */
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/group_names.h"

/* Means over the serving ranks, or over their clients. */
struct service {
    const struct group_row *group;
    double compute, in_calls; /* the second is neither waiting nor polling */
    double outlasts;
    bool is_busy; /* otherwise it waits for one client while others wait for it */
    struct estimate stake;
};

static struct service measure(const struct diagnosis *diagnosis, const struct group_row *group)
{
    const struct results *results = diagnosis->results;
    struct service service = {group, .outlasts = diagnosis_seconds(diagnosis, group->outlasts)};
    double unavailable = 0; /* also without a CPU, or in file I/O, as the waiting is */
    for (uint32_t i = 0; i < group->size; i++) {
        uint32_t rank = results->groups.members[group->first + i];
        const struct rank_row *row = &results->ranks.items[rank];
        uint64_t idle = later(row->judged.wait, row->judged.polling) +
                        results->off_cpu.ranks.items[rank].preempted_in_transfer;
        unavailable +=
            diagnosis_seconds(diagnosis, row->judged.compute + row->judged.mpi -
                                             earlier(row->judged.mpi, later(row->judged.wait,
                                                                            row->judged.polling))) /
            group->size;
        service.compute += diagnosis_compute(diagnosis, rank) / group->size;
        service.in_calls +=
            diagnosis_seconds(diagnosis, row->judged.mpi - earlier(row->judged.mpi, idle)) /
            group->size;
    }
    struct estimate waiting = estimate_around(
        diagnosis_seconds(diagnosis, group->waited_for.ticks) / group->clients + service.outlasts,
        diagnosis_seconds(diagnosis, group->waited_for.uncertain) / group->clients +
            diagnosis->cut_error,
        diagnosis->cut_error);
    double busy = service.compute + service.in_calls;
    service.is_busy = unavailable >= waiting.value / 2;
    /* Waiting for a worker that always has more to do is imbalance. */
    struct estimate most =
        service.is_busy ? estimate_min(estimate_sum(diagnosis->communication, diagnosis->imbalance),
                                       estimate_exact(busy))
                        : diagnosis->serialization;
    service.stake = estimate_min(waiting, most);
    return service;
}

static trace_status say_busy(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct service *service)
{
    const char *subject = service->group->size == 1 ? "It" : "Each";
    struct words requests = words_format(
        "%s%s", diagnosis->estimates ? "about " : "",
        words_counted(service->group->requests / service->group->size, "request").text);
    if (service->outlasts > finding->seconds / 2)
        return finding_say(finding,
                           "%s works on for %s after its last message. Do that work as the results "
                           "come in, or share it among the ranks.",
                           subject, words_seconds(service->outlasts).text);
    if (service->in_calls > service->compute)
        return finding_say(finding,
                           "%s spends %s in MPI on %s. Hand out fewer and larger tasks, send less "
                           "data through it, or use several managers.",
                           subject, words_seconds(service->in_calls).text, requests.text);
    struct costliest_delay delay;
    TRACE_TRY(diagnosis_costliest_delay(diagnosis, finding, NONE, &delay));
    struct words where = {""};
    if (delay.row)
        where = words_format(", above all %s",
                             place_segment_words(diagnosis->model, delay.row->segment).text);
    TRACE_TRY(finding_say(finding, "%s spends %s outside MPI on %s%s.", subject,
                          words_seconds(service->compute).text, requests.text, where.text));
    bool explained;
    TRACE_TRY(finding_explain_stalled_delay(diagnosis, finding, delay.row, &explained));
    if (explained)
        return TRACE_OK;
    return finding_say(finding, "%s",
                       service->group->clients == 1
                           ? "Hand out the next task before that work, so that the two overlap."
                           : "Move that work to the workers, or use several managers. More "
                             "workers would only wait longer.");
}

static trace_status describe(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct service *service)
{
    const struct group_row *group = service->group;
    bool manages = group->role == ROLE_MANAGER;
    struct words where = {""};
    if (group->waited_for.ticks && service->outlasts <= finding->seconds / 2) {
        finding_locate(finding, diagnosis->model, group->waited_for.worst.site,
                       group->waited_for.worst.instance);
        where = words_format(" in %s", place_call_words(diagnosis->model, finding->site).text);
    }
    TRACE_TRY(finding_say(finding, "Waiting for the %s costs %s. The %s wait%s for %s%s.",
                          manages ? "manager" : "server",
                          diagnosis_cost(diagnosis, finding->seconds).text,
                          words_counted(group->clients, manages ? "worker" : "client").text,
                          group->clients == 1 ? "s" : "", finding_ranks(finding).text, where.text));
    if (service->is_busy)
        return say_busy(diagnosis, finding, service);
    return finding_say(finding,
                       "Meanwhile %s for another of them. Serve each as soon as it is ready, with "
                       "MPI_ANY_SOURCE or MPI_Waitany, and not in a fixed order or in rounds.",
                       group->size == 1 ? "that rank waits" : "those wait");
}

trace_status find_manager(struct diagnosis *diagnosis)
{
    const struct group_results *groups = &diagnosis->results->groups;
    struct service worst = {0};
    for (size_t i = 0; i < groups->rows.count; i++) {
        if (!groups->rows.items[i].clients)
            continue;
        struct service service = measure(diagnosis, &groups->rows.items[i]);
        if (!worst.group || service.stake.value > worst.stake.value)
            worst = service;
    }
    if (!worst.group)
        return TRACE_OK;
    /* A busy manager may also starve some workers, which then compute less than the rest. */
    struct estimate claim = diagnosis_claim(diagnosis, worst.stake);
    double starved = fdim(claim.value, diagnosis->communication.value);
    diagnosis->imbalance = estimate_min(diagnosis->imbalance,
                                        (struct estimate){fdim(diagnosis->imbalance.value, starved),
                                                          fdim(diagnosis->imbalance.least, starved),
                                                          diagnosis->imbalance.most});
    diagnosis_attribute(diagnosis, claim, &diagnosis->serialization, &diagnosis->transfer);
    if (!diagnosis_weigh(diagnosis, "manager_bottleneck", worst.stake,
                         words_format("workers that wait for %s",
                                      group_ranks(diagnosis->results, worst.group).text)))
        return TRACE_OK;
    for (uint32_t i = 0; i < worst.group->size; i++)
        diagnosis->blame[groups->members[worst.group->first + i]] = 1;
    struct finding *finding =
        diagnosis_add_finding(diagnosis, "manager_bottleneck", worst.stake.value);
    return finding ? describe(diagnosis, finding, &worst) : TRACE_NO_MEMORY;
}

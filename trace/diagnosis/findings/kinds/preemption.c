/*
 * Ranks wait for a CPU. At stake is what lost_cpu.h has taken from the other losses. If the job's
 * own placement is the cause, the finding on that gets the cost.
 */
#include <string.h>

#include "trace/diagnosis/findings/diagnosis.h"

/* A cost of this many times the worst rank's own loss rests above all on the estimate. */
static const double MOSTLY_ESTIMATED = 3;

static struct finding *finding_on_placement(const struct diagnosis *diagnosis)
{
    double crowded = 0, all = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        all += diagnosis->blame[rank];
        crowded += diagnosis->placements[rank].crowded ? diagnosis->blame[rank] : 0;
    }
    for (size_t i = 0; i < diagnosis->findings->list.count && crowded >= all / 2; i++) {
        struct finding *finding = &diagnosis->findings->list.items[i];
        if (!strcmp(finding->kind, "shared_core") || !strcmp(finding->kind, "oversubscription"))
            return finding;
    }
    return NULL;
}

/* Of the time in which a finding's ranks could have run. */
static struct words share_words(const struct diagnosis *diagnosis, const struct finding *finding)
{
    double running = 0, preempted = 0;
    for (size_t i = 0; i < finding->ranks.count; i++) {
        const struct off_cpu_rank *row =
            &diagnosis->results->off_cpu.ranks.items[finding->ranks.items[i]];
        running += row->running;
        preempted += row->all.preempted + row->preempted_in_mpi;
    }
    return words_percent(running / fmax(running + preempted, 1));
}

static trace_status say_if_estimated(const struct diagnosis *diagnosis, struct finding *finding)
{
    double most = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        most = fmax(most, diagnosis_seconds(diagnosis, diagnosis->blame[rank]));
    if (diagnosis->lost_cpu < MOSTLY_ESTIMATED * most)
        return TRACE_OK;
    return finding_say(finding,
                       "That cost is an upper bound: no rank itself loses more than %s. The rest "
                       "is time in MPI while a partner may have had no CPU, and may instead be "
                       "real transfer or waiting.",
                       words_seconds(most).text);
}

static trace_status add_cost(const struct diagnosis *diagnosis, struct finding *finding)
{
    char *rest = finding->text;
    finding->text = NULL;
    bool is_first = finding->seconds == 0;
    struct words cost = diagnosis_cost(diagnosis, diagnosis->lost_cpu);
    finding->seconds += diagnosis->lost_cpu;
    trace_status status =
        is_first ? finding_say(finding, "Lost CPU time costs %s. %s", cost.text, rest)
                 : finding_say(finding, "%s Waiting for a CPU outside the teams costs another %s.",
                               rest, cost.text);
    free(rest);
    return status == TRACE_OK ? say_if_estimated(diagnosis, finding) : status;
}

/* " on n07", if they share a node and the job has others. */
static struct words host_words(const struct diagnosis *diagnosis, const struct finding *finding)
{
    const struct definitions *defs = &diagnosis->model->defs;
    uint32_t host = defs->ranks.items[finding->ranks.items[0]].host;
    for (size_t i = 1; i < finding->ranks.count; i++)
        if (defs->ranks.items[finding->ranks.items[i]].host != host)
            return (struct words){""};
    return defs->hosts.count > 1 ? words_format(" on %s", defs->hosts.items[host])
                                 : (struct words){""};
}

trace_status find_preemption(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    if (!diagnosis_matters(diagnosis, diagnosis->lost_cpu) || diagnosis->run < SHORTEST_RUN)
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        diagnosis->blame[rank] = lost_cpu_in_computation(results, rank) +
                                 results->off_cpu.ranks.items[rank].preempted_in_transfer +
                                 results->off_cpu.ranks.items[rank].preempted_in_io;
    struct finding *finding = finding_on_placement(diagnosis);
    if (finding)
        return add_cost(diagnosis, finding);
    finding = diagnosis_add_finding(diagnosis, "lost_cpu", diagnosis->lost_cpu);
    if (!finding)
        return TRACE_NO_MEMORY;
    bool one = finding->ranks.count == 1;
    TRACE_TRY(finding_say(
        finding,
        "Lost CPU time costs %s. %s%s %s a core for only %s of the time that %s could run, which "
        "distorts every time in this report. Other processes or threads use the same cores, or a "
        "quota or a hypervisor limits them. Trace again with a core for each rank and thread, and "
        "nothing else on it.",
        diagnosis_cost(diagnosis, finding->seconds).text,
        words_capital(finding_ranks(finding)).text, host_words(diagnosis, finding).text,
        one ? "has" : "have", share_words(diagnosis, finding).text, one ? "it" : "they"));
    return say_if_estimated(diagnosis, finding);
}

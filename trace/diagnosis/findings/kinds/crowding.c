/*
 * More ranks or threads are confined to some CPUs of a node than those can run at once. That slows
 * them and shows in the other findings, so no time is attributed to it.
 */
#include <ctype.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/diagnosis/findings/diagnosis.h"

/* Ranks that mostly sleep are not in each other's way. */
static const double LEAST_USE = 0.25, SHORTEST_RUN = 0.01;

static const double FULL_USE = 1.1, CONTENDED_SWITCHES_A_SECOND = 20;

/* Comparing the affinities on a node costs the square of their number. */
enum { MOST_CPUS = 4096, MOST_AFFINITIES = 1024, SETS = MOST_CPUS / CPU_SETSIZE };

struct cpus {
    cpu_set_t bits[SETS];
};

/* The ranks of one node that have one affinity. */
struct affinity_class {
    uint32_t host;
    const char *list; /* equal texts have equal addresses */
    struct cpus cpus;
    uint32_t ranks, threads;
    double busy_cpus, switches; /* the second is a rate */
};

struct bound_rank {
    uint32_t host;
    const char *list;
    const struct resource_row *row;
};

/* The ranks that can run only on some CPUs. */
struct crowd {
    uint32_t host, cpus, ranks, threads;
    const char *list;           /* NULL if the CPUs are all that the job has on the node */
    double busy_cpus, switches; /* the second is a rate */
    bool room_elsewhere;
};

struct affinities {
    struct diagnosis *diagnosis;
    ARRAY(struct bound_rank) ranks;       /* by host and affinity */
    ARRAY(struct affinity_class) classes; /* of the current host */
    struct crowd worst;
    uint32_t hosts; /* that are crowded */
};

/* "0-3,8". Returns whether it is a list of CPUs within the limit. */
static bool parse_cpus(const char *list, struct cpus *cpus)
{
    char *end;
    for (; isdigit((unsigned char)*list); list = end + 1) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last >= MOST_CPUS || first > last)
            return false;
        for (; first <= last; first++)
            CPU_SET_S(first, sizeof *cpus, cpus->bits);
        if (*end != ',')
            return !*end;
    }
    return false;
}

static bool lies_within(const struct cpus *inner, const struct cpus *outer)
{
    struct cpus both;
    CPU_AND_S(sizeof both, both.bits, inner->bits, outer->bits);
    return CPU_EQUAL_S(sizeof both, both.bits, inner->bits);
}

static struct crowd crowd_on(const struct affinities *affinities, const struct cpus *cpus,
                             const char *list)
{
    struct crowd crowd = {.cpus = CPU_COUNT_S(sizeof *cpus, cpus->bits), .list = list};
    for (size_t i = 0; i < affinities->classes.count; i++) {
        const struct affinity_class *class = &affinities->classes.items[i];
        if (!lies_within(&class->cpus, cpus))
            continue;
        crowd.host = class->host;
        crowd.ranks += class->ranks;
        crowd.threads += class->threads;
        crowd.busy_cpus += class->busy_cpus;
        crowd.switches += class->switches;
    }
    return crowd;
}

/* Nobody means to bind two ranks to one CPU, however idle they are. Unknown use counts as busy. */
static bool is_crowded(const struct crowd *crowd)
{
    double capacity = crowd->cpus;
    if (crowd->ranks > crowd->cpus)
        return crowd->cpus == 1 || !(crowd->busy_cpus < LEAST_USE * capacity);
    /* Threads may take turns by design, or be bound elsewhere than their rank's first. */
    return crowd->threads > crowd->cpus && crowd->busy_cpus <= FULL_USE * capacity &&
           crowd->switches >= CONTENDED_SWITCHES_A_SECOND * capacity;
}

static bool is_worse(const struct crowd *crowd, const struct crowd *other)
{
    return !other->cpus ||
           (uint64_t)crowd->threads * other->cpus > (uint64_t)other->threads * crowd->cpus;
}

static void blame_within(const struct affinities *affinities, const struct cpus *cpus, size_t first,
                         size_t end)
{
    for (size_t i = first, class = 0; i < end && class < affinities->classes.count; i++) {
        const struct bound_rank *rank = &affinities->ranks.items[i];
        if (rank->list != affinities->classes.items[class].list)
            class ++;
        if (class < affinities->classes.count &&
            lies_within(&affinities->classes.items[class].cpus, cpus))
            affinities->diagnosis->blame[rank->row->rank] = 1;
    }
}

static trace_status form_classes(struct affinities *affinities, size_t first, size_t end,
                                 struct cpus *all)
{
    affinities->classes.count = 0;
    for (size_t i = first; i < end; i++) {
        const struct bound_rank *rank = &affinities->ranks.items[i];
        if (i == first || rank->list != rank[-1].list) {
            if (affinities->classes.count == MOST_AFFINITIES)
                break;
            struct affinity_class class = {.host = rank->host, .list = rank->list};
            parse_cpus(class.list, &class.cpus);
            CPU_OR_S(sizeof *all, all->bits, all->bits, class.cpus.bits);
            TRACE_TRY(array_push(&affinities->classes, class));
        }
        struct affinity_class *class = &affinities->classes.items[affinities->classes.count - 1];
        class->ranks++;
        class->threads += rank->row->threads;
        double seconds = diagnosis_seconds(affinities->diagnosis, rank->row->run_ticks);
        class->busy_cpus += rank->row->in_run[RESOURCE_CPU_TIME] / 1e9 / seconds;
        class->switches += rank->row->in_run[RESOURCE_SWITCHES] / seconds;
    }
    return TRACE_OK;
}

/* Tries each affinity on the host, and if none is crowded all of them together. */
static trace_status check_host(struct affinities *affinities, size_t first, size_t end)
{
    struct cpus all = {0};
    TRACE_TRY(form_classes(affinities, first, end, &all));
    struct crowd everyone = crowd_on(affinities, &all, NULL);
    bool crowded = false;
    for (size_t i = 0; i < affinities->classes.count + !crowded; i++) {
        bool together = i == affinities->classes.count;
        const struct cpus *cpus = together ? &all : &affinities->classes.items[i].cpus;
        struct crowd crowd =
            together ? everyone : crowd_on(affinities, cpus, affinities->classes.items[i].list);
        if (!is_crowded(&crowd))
            continue;
        crowded = true;
        crowd.room_elsewhere = everyone.threads <= everyone.cpus;
        blame_within(affinities, cpus, first, end);
        if (is_worse(&crowd, &affinities->worst))
            affinities->worst = crowd;
    }
    affinities->hosts += crowded;
    return TRACE_OK;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct bound_rank *a = left, *b = right;
    int order = a->host != b->host ? COMPARE(a->host, b->host) : strcmp(a->list, b->list);
    return order ? order : COMPARE(a->row, b->row);
}

static trace_status find_crowded_hosts(struct affinities *affinities)
{
    const struct definitions *defs = &affinities->diagnosis->model->defs;
    const struct profile *profile = &affinities->diagnosis->results->profile;
    for (size_t i = 0; i < profile->resources.count; i++) {
        const struct resource_row *row = &profile->resources.items[i];
        struct bound_rank rank = {defs->ranks.items[row->rank].host,
                                  definitions_property(defs, row->rank, PROPERTY_CPUS), row};
        if (rank.list && parse_cpus(rank.list, &(struct cpus){0}))
            TRACE_TRY(array_push(&affinities->ranks, rank));
    }
    array_sort(&affinities->ranks, compare_ranks);
    const struct bound_rank *ranks = affinities->ranks.items;
    for (size_t first = 0, end = 0; first < affinities->ranks.count; first = end) {
        while (end < affinities->ranks.count && ranks[end].host == ranks[first].host)
            end++;
        TRACE_TRY(check_host(affinities, first, end));
    }
    return TRACE_OK;
}

static trace_status describe(struct diagnosis *diagnosis, const struct crowd *crowd, uint32_t hosts)
{
    bool shared = crowd->ranks > 1 && (crowd->cpus == 1 || crowd->room_elsewhere);
    struct finding *finding =
        diagnosis_add_finding(diagnosis, shared ? "shared_core" : "oversubscription", 0);
    if (!finding)
        return TRACE_NO_MEMORY;
    struct words who = words_counted(crowd->ranks, "rank"),
                 where = words_counted(crowd->cpus, "CPU");
    if (crowd->threads > crowd->ranks)
        who = words_format("%u threads of %s", crowd->threads, who.text);
    if (crowd->list)
        where = words_format("%s (%s)", where.text, crowd->list);
    TRACE_TRY(finding_say(finding, "%s %s: on %s, %s take turns on %s.",
                          words_capital(finding_ranks(finding)).text,
                          shared                      ? "share cores"
                          : finding->ranks.count == 1 ? "is oversubscribed"
                                                      : "are oversubscribed",
                          diagnosis->model->defs.hosts.items[crowd->host], who.text, where.text));
    if (hosts > 1)
        TRACE_TRY(finding_say(finding, "%u nodes are affected.", hosts));
    return finding_say(finding, "That slows them, and distorts every time in this report. %s",
                       shared
                           ? "Check the binding, such as srun's --cpu-bind or mpirun's --bind-to."
                           : "Give each rank and thread a core of its own.");
}

trace_status find_crowding(struct diagnosis *diagnosis)
{
    struct affinities affinities = {.diagnosis = diagnosis};
    trace_status status =
        diagnosis->run >= SHORTEST_RUN ? find_crowded_hosts(&affinities) : TRACE_OK;
    array_free(&affinities.ranks);
    array_free(&affinities.classes);
    return status == TRACE_OK && affinities.hosts
               ? describe(diagnosis, &affinities.worst, affinities.hosts)
               : status;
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

#include "trace/diagnosis/findings/placement.h"

#include <ctype.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/diagnosis/findings/findings.h"

/* Ranks that mostly sleep are not in each other's way. */
static const double LEAST_USE = 0.25;

static const double LEAST_PREEMPTED_USE = 0.1, NEARLY_FULL_USE = 0.75, FULL_USE = 1.1;

/* Threads whose work takes more times their CPU time than this sleep in it, as for I/O. */
static const double LONGEST_STRETCH = 20;

/* Comparing the affinities on a node costs the square of their number. */
enum { MOST_CPUS = 4096, MOST_AFFINITIES = 1024, SETS = MOST_CPUS / CPU_SETSIZE };

struct cpus {
    cpu_set_t bits[SETS];
    uint32_t least, most;
};

static const struct cpus NO_CPUS = {.least = MOST_CPUS};

/* What some threads ask of their CPUs. */
struct demand {
    uint32_t ranks; /* whose first thread is among them */
    double threads;
    double team_threads, in_teams; /* those of OpenMP, and how many are in a region on average */
    double busy_cpus, switches;    /* the second is a rate */
};

/* An OpenMP thread, or all the threads of a rank that has none such. */
struct occupant {
    uint32_t host, rank;
    const char *list;
    struct demand demand;
};

/* The occupants of one node that have one affinity. */
struct affinity_class {
    size_t first, end;
    struct cpus cpus;
    struct demand demand;
};

struct survey {
    const struct model *model;
    const struct results *results;
    struct rank_placement *ranks;
    double *in_teams;                     /* by rank: the part of the run in parallel regions */
    size_t *last_counted, countings;      /* by rank, so that a crowd counts each once */
    ARRAY(struct occupant) occupants;     /* by host and affinity */
    ARRAY(struct affinity_class) classes; /* of the current host */
};

/* Adds "0-3,8". Returns whether it is a list of CPUs within the limit. */
static bool parse_cpus(const char *list, struct cpus *cpus)
{
    char *end;
    for (; isdigit((unsigned char)*list); list = end + 1) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last >= MOST_CPUS || first > last)
            return false;
        cpus->least = earlier(cpus->least, first);
        cpus->most = later(cpus->most, last);
        for (; first <= last; first++)
            CPU_SET_S(first, sizeof cpus->bits, cpus->bits);
        if (*end != ',')
            return !*end;
    }
    return false;
}

static bool is_list_of_cpus(const char *list)
{
    struct cpus cpus = NO_CPUS;
    return list && parse_cpus(list, &cpus);
}

static uint32_t count_cpus(const struct cpus *cpus)
{
    return CPU_COUNT_S(sizeof cpus->bits, cpus->bits);
}

static bool lies_within(const struct cpus *inner, const struct cpus *outer)
{
    if (inner->least < outer->least || inner->most > outer->most)
        return false;
    cpu_set_t both[SETS];
    CPU_AND_S(sizeof both, both, inner->bits, outer->bits);
    return CPU_EQUAL_S(sizeof both, both, inner->bits);
}

static void demand_add(struct demand *sum, const struct demand *part)
{
    sum->ranks += part->ranks;
    sum->threads += part->threads;
    sum->team_threads += part->team_threads;
    sum->in_teams += part->in_teams;
    sum->busy_cpus += part->busy_cpus;
    sum->switches += part->switches;
}

static struct demand demand_on(const struct survey *survey, const struct cpus *cpus)
{
    struct demand demand = {0};
    for (size_t i = 0; i < survey->classes.count; i++)
        if (lies_within(&survey->classes.items[i].cpus, cpus))
            demand_add(&demand, &survey->classes.items[i].demand);
    demand.threads = round(demand.threads);
    return demand;
}

/*
 * Whether OpenMP's threads keep each other waiting for the CPUs. Unknown use counts as busy.
 * Threads that are often preempted need not fill the CPUs, since other processes may have the rest.
 */
static bool teams_contend(const struct demand *demand, uint32_t cpus)
{
    if (demand->team_threads == 0 || demand->threads <= cpus)
        return false;
    bool preempted = demand->switches >= CONTENDED_SWITCHES_A_SECOND * cpus;
    if (cpus == 1)
        return !(demand->busy_cpus < LEAST_USE) || preempted;
    double in_teams = demand->in_teams / demand->team_threads;
    double if_contended = in_teams * cpus + (1 - in_teams) * fmin(demand->ranks, cpus);
    return !(demand->busy_cpus <
             (preempted ? LEAST_PREEMPTED_USE : NEARLY_FULL_USE) * if_contended);
}

/* Nobody means to bind two ranks or a team to one CPU, however idle they are. */
static bool is_crowded(const struct demand *demand, uint32_t cpus)
{
    double capacity = cpus;
    if (demand->ranks > cpus)
        return cpus == 1 || !(demand->busy_cpus < LEAST_USE * capacity);
    if (demand->threads <= cpus)
        return false;
    if (demand->team_threads > 0)
        return cpus == 1;
    /* Other threads may take turns by design, or be bound elsewhere than their rank's first. */
    return demand->busy_cpus <= FULL_USE * capacity &&
           demand->switches >= CONTENDED_SWITCHES_A_SECOND * capacity;
}

#define EACH_RANK_WITHIN(rank, survey, set)                                                        \
    for (const struct affinity_class *class_ = (survey)->classes.items;                            \
         class_ < (survey)->classes.items + (survey)->classes.count; class_++)                     \
        for (size_t at_ = lies_within(&class_->cpus, set) ? class_->first : class_->end, rank;     \
             at_ < class_->end && ((rank) = (survey)->occupants.items[at_].rank, true); at_++)

static uint32_t count_ranks_within(struct survey *survey, const struct cpus *cpus)
{
    uint32_t count = 0;
    survey->countings++;
    EACH_RANK_WITHIN(rank, survey, cpus)
    {
        count += survey->last_counted[rank] != survey->countings;
        survey->last_counted[rank] = survey->countings;
    }
    return count;
}

/* Tells the ranks on some CPUs if those are too few, and returns whether they are. */
static bool check_cpus(struct survey *survey, const struct cpus *cpus, struct crowd crowd)
{
    struct demand demand = demand_on(survey, cpus);
    crowd.cpus = count_cpus(cpus);
    bool crowded = is_crowded(&demand, crowd.cpus), contend = teams_contend(&demand, crowd.cpus);
    if (!crowded && !contend)
        return false;
    crowd.threads = demand.threads;
    crowd.ranks = count_ranks_within(survey, cpus);
    EACH_RANK_WITHIN(rank, survey, cpus)
    {
        struct rank_placement *placement = &survey->ranks[rank];
        placement->crowded |= crowded;
        if (crowd_is_worse(&crowd, &placement->crowd))
            placement->crowd = crowd;
        if (!contend)
            continue;
        placement->threads_per_cpu = fmax(placement->threads_per_cpu, demand.threads / crowd.cpus);
        placement->on_one_cpu |= crowd.cpus == 1;
    }
    return true;
}

static trace_status form_classes(struct survey *survey, size_t first, size_t end, struct cpus *all)
{
    survey->classes.count = 0;
    for (size_t i = first; i < end; i++) {
        const struct occupant *occupant = &survey->occupants.items[i];
        if (i == first || strcmp(occupant->list, occupant[-1].list) != 0) {
            if (survey->classes.count == MOST_AFFINITIES)
                break;
            struct affinity_class class = {.first = i, .cpus = NO_CPUS};
            parse_cpus(occupant->list, &class.cpus);
            parse_cpus(occupant->list, all);
            TRACE_TRY(array_push(&survey->classes, class));
        }
        struct affinity_class *class = &survey->classes.items[survey->classes.count - 1];
        class->end = i + 1;
        demand_add(&class->demand, &occupant->demand);
    }
    return TRACE_OK;
}

/* Tries each affinity on the host, and if none is crowded all of them together. */
static trace_status check_host(struct survey *survey, size_t first, size_t end)
{
    struct cpus all = NO_CPUS;
    TRACE_TRY(form_classes(survey, first, end, &all));
    struct demand everyone = demand_on(survey, &all);
    struct crowd crowd = {.host = survey->occupants.items[first].host,
                          .room_elsewhere = everyone.threads <= count_cpus(&all)};
    uint32_t share = later(count_cpus(&all) / later(everyone.ranks, 1), 1);
    for (size_t i = first; i < end; i++)
        survey->ranks[survey->occupants.items[i].rank].share = share;
    bool crowded = false;
    for (size_t i = 0; i < survey->classes.count; i++) {
        crowd.list = survey->occupants.items[survey->classes.items[i].first].list;
        crowded |= check_cpus(survey, &survey->classes.items[i].cpus, crowd);
    }
    crowd.list = NULL;
    if (!crowded)
        check_cpus(survey, &all, crowd);
    return TRACE_OK;
}

/* A thread's own affinity, which OMP_PROC_BIND makes differ from the rank's. NULL if unknown. */
static const char *thread_cpus(const struct definitions *defs, uint32_t rank, uint32_t location)
{
    const char *list = definitions_property(
        defs, rank,
        words_format(PROPERTY_THREAD_CPUS "%u", location - defs->ranks.items[rank].first_location)
            .text);
    return is_list_of_cpus(list) ? list : NULL;
}

/*
 * Each thread gets its part of the rank's demand by how long it counts. One of unknown affinity is
 * left out, since the runtime may have bound it anywhere.
 */
static trace_status add_threads(struct survey *survey, const struct occupant *rank,
                                struct cpus *cpus)
{
    const struct definitions *defs = &survey->model->defs;
    const struct thread_results *found = &survey->results->threads;
    const struct rank_threads_row *whole = &found->ranks.items[rank->rank];
    const struct process *process = &defs->ranks.items[rank->rank];
    uint32_t lasting = survey->ranks[rank->rank].threads;
    double life = fmax((double)thread_time_all(&whole->time) / whole->threads, 1);
    size_t at = lower_bound(&process->first_location, found->threads.items, found->threads.count,
                            sizeof *found->threads.items, compare_indexes);
    for (; at < found->threads.count &&
           found->threads.items[at].location - process->first_location < process->locations;
         at++) {
        const struct thread_row *thread = &found->threads.items[at];
        bool is_first = thread->location == process->first_location;
        const char *list = thread_cpus(defs, rank->rank, thread->location);
        if (!list && is_first)
            list = rank->list;
        if (!list || !thread->counts || (thread->number != NONE && thread->number >= lasting))
            continue;
        double threads = fmin(thread_time_all(&thread->time) / life, 1), part = threads / lasting;
        struct demand demand = {is_first,
                                threads,
                                threads,
                                threads * survey->in_teams[rank->rank],
                                part * rank->demand.busy_cpus,
                                part * rank->demand.switches};
        parse_cpus(list, cpus);
        TRACE_TRY(array_push(&survey->occupants,
                             (struct occupant){rank->host, rank->rank, list, demand}));
    }
    return TRACE_OK;
}

/* Even a quiet node preempts each thread now and then. */
static void note_preemption(const struct survey *survey, const struct occupant *rank)
{
    struct rank_placement *placement = &survey->ranks[rank->rank];
    uint64_t work = survey->results->threads.ranks.items[rank->rank].time.useful;
    double wanted = (double)work / later(survey->results->judged_ticks, 1);
    double used = rank->demand.busy_cpus;
    placement->preempted =
        used > wanted / LONGEST_STRETCH &&
        rank->demand.switches >= CONTENDED_SWITCHES_A_SECOND * fmax(fmax(wanted, used), 1);
    if (placement->preempted && used < NEARLY_FULL_USE * wanted)
        placement->stretch = wanted / used;
}

/* The CPU time of a thread that spins in MPI does not show that its team wants CPUs. */
static double running_in_mpi(const struct survey *survey, uint32_t rank)
{
    const struct off_cpu_rank *row = &survey->results->off_cpu.ranks.items[rank];
    double outside =
        fdim(survey->results->ranks.items[rank].compute, row->all.blocked + row->all.preempted);
    return model_seconds(survey->model, fdim(row->running, outside));
}

static trace_status add_rank(struct survey *survey, const struct resource_row *row)
{
    const struct definitions *defs = &survey->model->defs;
    double seconds = model_seconds(survey->model, row->run_ticks);
    struct occupant rank = {defs->ranks.items[row->rank].host,
                            row->rank,
                            definitions_property(defs, row->rank, PROPERTY_CPUS),
                            {.ranks = 1,
                             .threads = row->threads,
                             .busy_cpus = row->in_run[RESOURCE_CPU_TIME] / 1e9 / seconds,
                             .switches = row->in_run[RESOURCE_SWITCHES] / seconds}};
    struct rank_placement *placement = &survey->ranks[row->rank];
    struct cpus cpus = NO_CPUS;
    if (!is_list_of_cpus(rank.list))
        return TRACE_OK;
    if (placement->threads < 2)
        return array_push(&survey->occupants, rank);
    rank.demand.busy_cpus =
        fdim(rank.demand.busy_cpus, running_in_mpi(survey, row->rank) / seconds);
    TRACE_TRY(add_threads(survey, &rank, &cpus));
    placement->cpus = count_cpus(&cpus);
    note_preemption(survey, &rank);
    return TRACE_OK;
}

struct team_time {
    uint32_t rank, size;
    double part; /* of the run */
};

static int largest_first(const void *left, const void *right)
{
    const struct team_time *a = left, *b = right;
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->part, b->part);
}

/* A library that starts many threads for a moment does not make them the rank's. */
static trace_status find_teams(struct survey *survey)
{
    const struct thread_results *found = &survey->results->threads;
    ARRAY(struct team_time) teams = {0};
    TRACE_TRY(array_reserve(&teams, found->regions_by_rank.count));
    for (size_t i = 0; i < found->regions_by_rank.count; i++) {
        const struct parallel_row *row = &found->regions_by_rank.items[i];
        uint32_t all = found->ranks.items[row->rank].threads;
        teams.items[teams.count++] = (struct team_time){
            row->rank, row->is_nested && row->most_size > 1 ? all : earlier(row->most_size, all),
            (double)row->ticks / later(survey->results->judged_ticks, 1)};
    }
    array_sort(&teams, largest_first);
    for (size_t i = 0; i < teams.count && teams.items[i].size > 1; i++) {
        const struct team_time *team = &teams.items[i];
        double *in_teams = &survey->in_teams[team->rank];
        *in_teams = fmin(*in_teams + team->part, 1);
        if (!survey->ranks[team->rank].threads && *in_teams * SLIGHT_PARTS_OF_RUN > 1)
            survey->ranks[team->rank].threads = team->size;
    }
    array_free(&teams);
    return TRACE_OK;
}

static int compare_occupants(const void *left, const void *right)
{
    const struct occupant *a = left, *b = right;
    int order = a->host != b->host ? COMPARE(a->host, b->host) : strcmp(a->list, b->list);
    return order ? order : COMPARE(a->rank, b->rank);
}

static trace_status survey_hosts(struct survey *survey)
{
    const struct profile *profile = &survey->results->profile;
    TRACE_TRY(allocate_items(survey->in_teams, survey->results->ranks.count));
    TRACE_TRY(allocate_items(survey->last_counted, survey->results->ranks.count));
    TRACE_TRY(find_teams(survey));
    for (size_t i = 0; i < profile->resources.count; i++)
        TRACE_TRY(add_rank(survey, &profile->resources.items[i]));
    array_sort(&survey->occupants, compare_occupants);
    const struct occupant *occupants = survey->occupants.items;
    for (size_t first = 0, end = 0; first < survey->occupants.count; first = end) {
        while (end < survey->occupants.count && occupants[end].host == occupants[first].host)
            end++;
        TRACE_TRY(check_host(survey, first, end));
    }
    return TRACE_OK;
}

trace_status placement_find(const struct model *model, const struct results *results,
                            struct rank_placement *ranks)
{
    struct survey survey = {model, results, .ranks = ranks};
    trace_status status = survey_hosts(&survey);
    free(survey.in_teams);
    free(survey.last_counted);
    array_free(&survey.occupants);
    array_free(&survey.classes);
    return status;
}

/*
 * More ranks or threads are confined to some CPUs of a node than those can run at once. That slows
 * them and shows in the other findings, so it claims none of the run itself.
 */
#include <ctype.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/diagnosis/findings/inquiry.h"

/* Ranks that mostly sleep are not in each other's way. */
static const double LEAST_USE = 0.25, SHORTEST_RUN = 0.01;

static const double FULL_USE = 1.1, CONTENDED_SWITCHES_A_SECOND = 20;

/* Comparing the affinities on a node costs the square of their number. */
enum { MOST_CPUS = 4096, MOST_AFFINITIES = 1024, SETS = MOST_CPUS / CPU_SETSIZE };

struct cpus {
    cpu_set_t bits[SETS];
};

/* The ranks of one node that have one affinity. */
struct party {
    uint32_t host;
    const char *list; /* equal texts have equal addresses */
    struct cpus cpus;
    uint32_t ranks, threads;
    double cpu_seconds, switches;
};

struct member {
    uint32_t host;
    const char *list;
    const struct resource_row *row;
};

/* The ranks that can run only on some CPUs. */
struct crowd {
    uint32_t host, cpus, ranks, threads;
    const char *list; /* NULL if the CPUs are all that the job has on the node */
    double cpu_seconds, switches;
    bool room_elsewhere;
};

struct census {
    struct inquiry *inquiry;
    ARRAY(struct member) members; /* by host and affinity */
    ARRAY(struct party) parties;  /* of the current host */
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

static struct crowd crowd_on(const struct census *census, const struct cpus *cpus, const char *list)
{
    struct crowd crowd = {.cpus = CPU_COUNT_S(sizeof *cpus, cpus->bits), .list = list};
    for (size_t i = 0; i < census->parties.count; i++) {
        const struct party *party = &census->parties.items[i];
        if (!lies_within(&party->cpus, cpus))
            continue;
        crowd.host = party->host;
        crowd.ranks += party->ranks;
        crowd.threads += party->threads;
        crowd.cpu_seconds += party->cpu_seconds;
        crowd.switches += party->switches;
    }
    return crowd;
}

/* Nobody means to bind two ranks to one CPU, however idle they are. Unknown use counts as busy. */
static bool is_crowded(const struct inquiry *inquiry, const struct crowd *crowd)
{
    double capacity = crowd->cpus * inquiry->run;
    if (crowd->ranks > crowd->cpus)
        return crowd->cpus == 1 || !(crowd->cpu_seconds < LEAST_USE * capacity);
    /* Threads may take turns by design, or be bound elsewhere than their rank's first. */
    return crowd->threads > crowd->cpus && crowd->cpu_seconds <= FULL_USE * capacity &&
           crowd->switches >= CONTENDED_SWITCHES_A_SECOND * capacity;
}

static bool is_worse(const struct crowd *crowd, const struct crowd *other)
{
    return !other->cpus ||
           (uint64_t)crowd->threads * other->cpus > (uint64_t)other->threads * crowd->cpus;
}

static void blame_within(const struct census *census, const struct cpus *cpus, size_t first,
                         size_t end)
{
    for (size_t i = first, party = 0; i < end && party < census->parties.count; i++) {
        const struct member *member = &census->members.items[i];
        if (member->list != census->parties.items[party].list)
            party++;
        if (party < census->parties.count && lies_within(&census->parties.items[party].cpus, cpus))
            census->inquiry->blame[member->row->rank] = 1;
    }
}

static trace_status form_parties(struct census *census, size_t first, size_t end, struct cpus *all)
{
    census->parties.count = 0;
    for (size_t i = first; i < end; i++) {
        const struct member *member = &census->members.items[i];
        if (i == first || member->list != member[-1].list) {
            if (census->parties.count == MOST_AFFINITIES)
                break;
            struct party party = {.host = member->host, .list = member->list};
            parse_cpus(party.list, &party.cpus);
            CPU_OR_S(sizeof *all, all->bits, all->bits, party.cpus.bits);
            TRACE_TRY(array_push(&census->parties, party));
        }
        struct party *party = &census->parties.items[census->parties.count - 1];
        party->ranks++;
        party->threads += member->row->threads;
        party->cpu_seconds += member->row->in_run[RESOURCE_CPU_TIME] / 1e9;
        party->switches += member->row->in_run[RESOURCE_SWITCHES];
    }
    return TRACE_OK;
}

/* Tries each affinity on the host, and if none is crowded all of them together. */
static trace_status survey_host(struct census *census, size_t first, size_t end)
{
    struct cpus all = {0};
    TRACE_TRY(form_parties(census, first, end, &all));
    struct crowd everyone = crowd_on(census, &all, NULL);
    bool crowded = false;
    for (size_t i = 0; i < census->parties.count + !crowded; i++) {
        bool together = i == census->parties.count;
        const struct cpus *cpus = together ? &all : &census->parties.items[i].cpus;
        struct crowd crowd =
            together ? everyone : crowd_on(census, cpus, census->parties.items[i].list);
        if (!is_crowded(census->inquiry, &crowd))
            continue;
        crowded = true;
        crowd.room_elsewhere = everyone.threads <= everyone.cpus;
        blame_within(census, cpus, first, end);
        if (is_worse(&crowd, &census->worst))
            census->worst = crowd;
    }
    census->hosts += crowded;
    return TRACE_OK;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = a->host != b->host ? COMPARE(a->host, b->host) : strcmp(a->list, b->list);
    return order ? order : COMPARE(a->row, b->row);
}

static trace_status take_census(struct census *census)
{
    const struct definitions *defs = &census->inquiry->model->defs;
    const struct profile *profile = &census->inquiry->results->profile;
    for (size_t i = 0; i < profile->resources.count; i++) {
        const struct resource_row *row = &profile->resources.items[i];
        struct member member = {defs->ranks.items[row->rank].host,
                                definitions_property(defs, row->rank, PROPERTY_CPUS), row};
        if (member.list && parse_cpus(member.list, &(struct cpus){0}))
            TRACE_TRY(array_push(&census->members, member));
    }
    array_sort(&census->members, compare_members);
    const struct member *members = census->members.items;
    for (size_t first = 0, end = 0; first < census->members.count; first = end) {
        while (end < census->members.count && members[end].host == members[first].host)
            end++;
        TRACE_TRY(survey_host(census, first, end));
    }
    return TRACE_OK;
}

static trace_status describe(struct inquiry *inquiry, const struct crowd *crowd, uint32_t hosts)
{
    bool shared = crowd->ranks > 1 && (crowd->cpus == 1 || crowd->room_elsewhere);
    struct finding *finding = inquiry_open(inquiry, shared ? "shared_core" : "oversubscription", 0);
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
                          inquiry->model->defs.hosts.items[crowd->host], who.text, where.text));
    if (hosts > 1)
        TRACE_TRY(finding_say(finding, "%u nodes are affected.", hosts));
    return finding_say(finding, "That slows them, and distorts every time in this report. %s",
                       shared
                           ? "Check the binding, such as srun's --cpu-bind or mpirun's --bind-to."
                           : "Give each rank and thread a core of its own.");
}

trace_status find_crowding(struct inquiry *inquiry)
{
    struct census census = {.inquiry = inquiry};
    trace_status status = inquiry->run >= SHORTEST_RUN ? take_census(&census) : TRACE_OK;
    array_free(&census.members);
    array_free(&census.parties);
    return status == TRACE_OK && census.hosts ? describe(inquiry, &census.worst, census.hosts)
                                              : status;
}

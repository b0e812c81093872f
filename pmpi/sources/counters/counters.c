/*
 * The source for MPITRACE_COUNTERS: each thread's counters, read at the ENTER and LEAVE of its
 * calls and regions.
 */
#include <stdio.h>
#include <stdlib.h>

#include "pmpi/record/recorder.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/source.h"
#include "pmpi/sources/counters/provider.h"

enum { PROVIDERS = 3, PAPI_GROUP = 2, COUNTERS_MOST = METRICS_MOST_IN_SET };
_Static_assert((int)COUNTERS_MOST <= SOURCE_MOST_WARNINGS, "each counter can have a warning");

extern struct source counters_source;

static const struct counter_provider *const providers[PROVIDERS] = {&accounting_provider,
                                                                    &perf_provider, &papi_provider};

struct thread_counters {
    bool is_open;
    struct counter_group groups[PROVIDERS];
    uint8_t indexes[PROVIDERS][COUNTERS_MOST]; /* of a group's counters, in `values` */
    /* A thread goes on from the values of the one whose state it took over. */
    uint64_t offsets[COUNTERS_MOST], values[COUNTERS_MOST];
};

static struct counter counters[COUNTERS_MOST];
static uint8_t provider_of[COUNTERS_MOST];
static size_t counter_count;
static char *names[COUNTERS_MOST], *refusals[COUNTERS_MOST];
static size_t name_count;

static void add_name(const char *name)
{
    for (size_t i = 0; i < name_count; i++)
        if (strcasecmp(names[i], name) == 0)
            return;
    if (name_count == COUNTERS_MOST)
        settings_warn("MPITRACE_COUNTERS takes %d names; leaving out %s", COUNTERS_MOST, name);
    else if ((names[name_count] = strdup(name)))
        name_count++;
}

static const char *add_to_group(struct counter_group *groups, size_t index)
{
    struct counter_group *group = &groups[provider_of[index]];
    group->codes[group->count] = counters[index].code;
    const char *cause = providers[provider_of[index]]->add(group, &counters[index]);
    group->count += !cause;
    return cause;
}

static void close_groups(struct counter_group *groups)
{
    for (size_t i = 0; i < PROVIDERS; i++) {
        if (groups[i].count && providers[i]->close)
            providers[i]->close(&groups[i]);
        groups[i].count = 0;
    }
}

static const char *try_counter(struct counter_group *groups, const char *name)
{
    struct counter *counter = &counters[counter_count];
    *counter = (struct counter){.metric = {name, "#", "", false}};
    for (size_t i = 0; i < PROVIDERS; i++) {
        provider_of[counter_count] = i;
        if (providers[i]->find(counter))
            return add_to_group(groups, counter_count);
    }
    return "neither the kernel nor PAPI has an event of that name";
}

/* Tries the counters on the calling thread, and defines those that work. */
static void prepare(void)
{
    struct counter_group trial[PROVIDERS] = {0};
    const char *when_on = "task-clock,page-faults,context-switches,cycles,instructions";
    settings_each_name(settings_read_list("MPITRACE_COUNTERS", when_on, NULL), add_name);
    for (size_t i = 0; i < name_count; i++) {
        const char *cause = try_counter(trial, names[i]);
        if (!cause) {
            metrics_define(METRICS_OF_THREAD, counter_count, &counters[counter_count].metric);
            counter_count++;
        } else if (asprintf(&refusals[i], "counter %s is left out: %s", names[i], cause) < 0) {
            refusals[i] = NULL;
        }
    }
    close_groups(trial);
    if (counter_count)
        recorder.modes |= RECORDER_DETAILED;
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)rank;
    for (size_t i = 0; i < name_count; i++)
        warnings[i] = refusals[i];
}

/* A counter that this thread cannot open or read keeps its last value. */
static void read_groups(struct thread_counters *own, bool is_first)
{
    for (size_t provider = 0; provider < PROVIDERS; provider++) {
        const struct counter_group *group = &own->groups[provider];
        uint64_t raw[COUNTERS_MOST];
        if (!group->count || !providers[provider]->read(group, raw))
            continue;
        for (size_t i = 0; i < group->count; i++) {
            size_t index = own->indexes[provider][i];
            if (is_first)
                own->offsets[index] = own->values[index] - raw[i];
            own->values[index] = own->offsets[index] + raw[i];
        }
    }
}

static void open_groups(void *argument)
{
    struct thread_counters *own = argument;
    own->is_open = true;
    for (size_t i = 0; i < counter_count; i++) {
        own->indexes[provider_of[i]][own->groups[provider_of[i]].count] = i;
        add_to_group(own->groups, i);
    }
    read_groups(own, true);
}

static void read_again(void *own)
{
    read_groups(own, false);
}

/* The kernel's counters are read without a section, which would double their cost. */
static void read_counters(struct thread *thread)
{
    struct thread_counters *own = counter_count ? source_state(&counters_source, thread) : NULL;
    if (!own)
        return;
    KEEP_ERRNO;
    if (!own->is_open)
        section_run(open_groups, own);
    else if (own->groups[PAPI_GROUP].count)
        section_run(read_again, own);
    else
        read_again(own);
}

static void put_counters(struct thread *thread)
{
    const struct thread_counters *own = source_find_state(&counters_source, thread);
    if (own)
        metrics_put(&thread->calls, METRICS_OF_THREAD, own->values, counter_count);
}

static void end_thread(struct thread *thread)
{
    struct thread_counters *own = source_find_state(&counters_source, thread);
    if (!own)
        return;
    close_groups(own->groups);
    own->is_open = false;
}

struct source counters_source = {.prepare = prepare,
                                 .start = start,
                                 .read_metrics = read_counters,
                                 .put_metrics = put_counters,
                                 .end_thread = end_thread,
                                 .state_size = sizeof(struct thread_counters)};

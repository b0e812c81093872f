#include "pmpi/inside/counters.h"

#include <stdio.h>
#include <stdlib.h>

#include "pmpi/inside/counter_source.h"
#include "pmpi/record/settings.h"

enum { SOURCES = 3 };

static const struct counter_source *const sources[SOURCES] = {&counters_of_accounting,
                                                              &counters_of_perf, &counters_of_papi};

struct thread_counters {
    bool is_open;
    volatile bool is_being_read;
    struct counter_group groups[SOURCES];
    uint8_t places[SOURCES][COUNTERS_MOST]; /* of a group's counters, in `values` */
    /* A thread goes on from the values of the one whose state it took over. */
    uint64_t offsets[COUNTERS_MOST], values[COUNTERS_MOST];
};

static struct counter counters[COUNTERS_MOST];
static uint8_t source_of[COUNTERS_MOST];
static size_t counter_count;
static char *names[COUNTERS_MOST], *refusals[COUNTERS_MOST];
static size_t name_count;

static void add_name(const char *name)
{
    for (size_t i = 0; i < name_count; i++)
        if (strcasecmp(names[i], name) == 0)
            return;
    if (name_count == COUNTERS_MOST)
        settings_complain("MPITRACE_COUNTERS takes %d names; leaving out %s", COUNTERS_MOST, name);
    else if ((names[name_count] = strdup(name)))
        name_count++;
}

static const char *add_to_group(struct counter_group *groups, size_t index)
{
    struct counter_group *group = &groups[source_of[index]];
    group->codes[group->count] = counters[index].code;
    const char *cause = sources[source_of[index]]->add(group, &counters[index]);
    group->count += !cause;
    return cause;
}

static void close_groups(struct counter_group *groups)
{
    for (size_t i = 0; i < SOURCES; i++) {
        if (groups[i].count && sources[i]->close)
            sources[i]->close(&groups[i]);
        groups[i].count = 0;
    }
}

static const char *try_counter(struct counter_group *groups, const char *name)
{
    struct counter *counter = &counters[counter_count];
    *counter = (struct counter){.metric = {name, "#", "", false}};
    for (size_t i = 0; i < SOURCES; i++) {
        source_of[counter_count] = i;
        if (sources[i]->find(counter))
            return add_to_group(groups, counter_count);
    }
    return "neither the kernel nor PAPI has an event of that name";
}

bool counters_prepare(void)
{
    struct counter_group trial[SOURCES] = {0};
    settings_each_name(settings.counters, add_name);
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
    return counter_count > 0;
}

const char *counters_refusal(size_t index)
{
    return refusals[index];
}

/* A counter that this thread cannot open or read stands still. */
static void read_groups(struct thread_counters *own, bool is_first)
{
    for (size_t source = 0; source < SOURCES; source++) {
        const struct counter_group *group = &own->groups[source];
        uint64_t raw[COUNTERS_MOST];
        if (!group->count || !sources[source]->read(group, raw))
            continue;
        for (size_t i = 0; i < group->count; i++) {
            size_t place = own->places[source][i];
            if (is_first)
                own->offsets[place] = own->values[place] - raw[i];
            own->values[place] = own->offsets[place] + raw[i];
        }
    }
}

void counters_read(struct thread *thread)
{
    if (!counter_count)
        return;
    KEEP_ERRNO;
    if (!thread->counters && !(thread->counters = calloc(1, sizeof *thread->counters)))
        return;
    struct thread_counters *own = thread->counters;
    bool is_first = !own->is_open;
    own->is_open = own->is_being_read = true;
    for (size_t i = 0; is_first && i < counter_count; i++) {
        own->places[source_of[i]][own->groups[source_of[i]].count] = i;
        add_to_group(own->groups, i);
    }
    read_groups(own, is_first);
    own->is_being_read = false;
}

bool counters_are_being_read(const struct thread *thread)
{
    return thread && thread->counters && thread->counters->is_being_read;
}

void counters_put(struct thread *thread)
{
    if (thread->counters)
        metrics_put(&thread->calls, METRICS_OF_THREAD, thread->counters->values, counter_count);
}

void counters_end_thread(struct thread *thread)
{
    if (!thread->counters)
        return;
    close_groups(thread->counters->groups);
    thread->counters->is_open = false;
}

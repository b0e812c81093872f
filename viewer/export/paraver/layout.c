/* The nodes, tasks, threads and communicators: the header of the .prv, and the .row. */
#include <time.h>

#include "trace/base/order.h"
#include "trace/model/activity.h"
#include "viewer/cli/text.h"
#include "viewer/export/paraver/paraver.h"

/* A host. Only those of selected ranks have CPUs, and a number. */
struct prv_node {
    uint32_t number, cpus, last_cpu;
};

/* Returns the number of nodes. A node's CPUs are adjacent. */
static uint32_t place_threads(struct paraver *paraver, struct prv_node *nodes, uint32_t *cpus)
{
    uint32_t count = 0, tasks = paraver->trace.selection.count;
    for (uint32_t task = 0; task < tasks; task++)
        nodes[process_of(paraver, task)->host].cpus += process_of(paraver, task)->locations;
    *cpus = 0;
    for (size_t host = 0; host < paraver->defs->hosts.count; host++) {
        nodes[host].number = nodes[host].cpus ? ++count : 0;
        nodes[host].last_cpu = *cpus;
        *cpus += nodes[host].cpus;
    }
    for (uint32_t task = 0; task < tasks; task++)
        RANK_EACH_LOCATION (location, paraver->defs, paraver->trace.selection.ranks[task])
            paraver->cpus[location] = ++nodes[process_of(paraver, task)->host].last_cpu;
    return count;
}

/* Counts the selected members of a group, and writes them if there is a stream. */
static uint32_t put_members(const struct paraver *paraver, uint32_t index, FILE *stream)
{
    const struct group *group = index == NONE ? NULL : &paraver->defs->groups.items[index];
    uint32_t count = 0;
    for (uint32_t i = 0; group && i < group->size; i++) {
        uint32_t task = paraver->trace.selection.number[group->ranks[i]];
        count += task != NONE;
        if (stream && task != NONE)
            text_number(stream, ":", task + 1);
    }
    return count;
}

/* Numbers the communicators, writes them if there is a stream, and returns how many there are. */
static uint32_t put_comms(struct paraver *paraver, FILE *stream)
{
    uint32_t count = 0, first_self = 0, tasks = paraver->trace.selection.count;
    for (size_t i = 0; i < paraver->defs->comms.count; i++) {
        const struct communicator *comm = &paraver->defs->comms.items[i];
        if (comm->is_window || comm->is_file)
            continue;
        if (paraver->defs->groups.items[comm->group].is_self) {
            for (uint32_t task = 1; !first_self && stream && task <= tasks; task++)
                fprintf(stream, "c:1:%u:1:%u\n", count + task, task);
            if (!first_self) {
                first_self = count + 1;
                count += tasks;
            }
            paraver->comm_ids[i] = first_self;
            continue;
        }
        uint32_t size = put_members(paraver, comm->group, NULL) +
                        put_members(paraver, comm->remote_group, NULL);
        paraver->comm_ids[i] = size ? ++count : 0;
        if (size && stream) {
            fprintf(stream, "c:1:%u:%u", count, size);
            put_members(paraver, comm->group, stream);
            put_members(paraver, comm->remote_group, stream);
            text_put(stream, "\n");
        }
    }
    return count;
}

static void write_header(struct paraver *paraver, const struct prv_node *nodes, uint32_t node_count,
                         FILE *stream)
{
    const struct exported_trace *trace = &paraver->trace;
    char date[64];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%d/%m/%Y at %H:%M", localtime(&now));
    fprintf(stream, "#Paraver (%s)", date);
    text_number(stream, ":",
                export_nanoseconds(trace, earlier(trace->model.last_event, trace->model.to)));
    text_number(stream, "_ns:", node_count);
    for (size_t host = 0; host < paraver->defs->hosts.count; host++)
        if (nodes[host].number)
            text_number(stream, nodes[host].number == 1 ? "(" : ",", nodes[host].cpus);
    text_number(stream, "):1:", trace->selection.count);
    for (uint32_t task = 0; task < trace->selection.count; task++) {
        text_number(stream, task ? "," : "(", process_of(paraver, task)->locations);
        text_number(stream, ":", nodes[process_of(paraver, task)->host].number);
    }
    fprintf(stream, "),%u\n", put_comms(paraver, NULL));
    put_comms(paraver, stream);
}

/* Without spaces, no host's name can pass for the heading of a level. */
static trace_status write_host(const struct paraver *paraver, uint32_t host, FILE *stream)
{
    TRACE_TRY(text_name(stream, paraver->defs->hosts.items[host], " "));
    text_put(stream, "\n");
    return TRACE_OK;
}

static trace_status write_thread(const struct paraver *paraver, uint32_t rank, uint32_t thread,
                                 FILE *stream)
{
    const struct model *model = &paraver->trace.model;
    uint32_t number = model->defs.ranks.items[rank].first_location + thread;
    const struct location *location = &model->defs.locations.items[number];
    fprintf(stream, "rank %u", rank);
    if (location->device != NONE) {
        text_put(stream, " ");
        TRACE_TRY(text_name(stream, model->defs.devices.items[location->device].name, ""));
        text_put(stream, ", ");
        TRACE_TRY(text_name(stream, location->name, ""));
    } else if (thread) {
        fprintf(stream, " %s %u", location_has_only_metrics(model, number) ? "metrics" : "thread",
                thread);
    }
    fprintf(stream, "%s\n", export_thread_note(&paraver->trace, number).text);
    return TRACE_OK;
}

static trace_status write_rows(const struct paraver *paraver, const struct prv_node *nodes,
                               uint32_t node_count, uint32_t cpus, FILE *stream)
{
    const struct selection *selection = &paraver->trace.selection;
    fprintf(stream, "LEVEL CPU SIZE %u\n", cpus);
    for (size_t host = 0; host < paraver->defs->hosts.count; host++) {
        for (uint32_t cpu = 1; cpu <= nodes[host].cpus; cpu++) {
            fprintf(stream, "%u.", cpu);
            TRACE_TRY(write_host(paraver, host, stream));
        }
    }
    fprintf(stream, "\nLEVEL NODE SIZE %u\n", node_count);
    for (size_t host = 0; host < paraver->defs->hosts.count; host++)
        if (nodes[host].number)
            TRACE_TRY(write_host(paraver, host, stream));
    fprintf(stream, "\nLEVEL THREAD SIZE %u\n", cpus);
    for (uint32_t task = 0; task < selection->count; task++) {
        for (uint32_t i = 0; i < process_of(paraver, task)->locations; i++)
            TRACE_TRY(write_thread(paraver, selection->ranks[task], i, stream));
    }
    return TRACE_OK;
}

trace_status paraver_write_layout(struct paraver *paraver, FILE *records, FILE *rows)
{
    struct prv_node *nodes;
    TRACE_TRY(allocate_items(nodes, paraver->defs->hosts.count));
    uint32_t cpus, node_count = place_threads(paraver, nodes, &cpus);
    write_header(paraver, nodes, node_count, records);
    trace_status status = write_rows(paraver, nodes, node_count, cpus, rows);
    free(nodes);
    return status;
}

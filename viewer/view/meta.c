#include "viewer/view/meta.h"

#include <jansson.h>
#include <string.h>

#include "config.h"
#include "trace/diagnosis/place.h"
#include "viewer/cli/escape.h"

/* The page draws a few ranks' waits; the groups' words tell the rest. */
enum { MOST_AWAITED = 12 };

struct subject {
    const struct report *report;
    const struct model *model;
    const struct lanes *lanes;
    const tile_tree *tree;
};

/* Jansson passes a NULL for lack of memory on, so that only the final result needs checking. */
typedef json_t *item_encoder(const struct subject *subject, size_t index);

static json_t *list(const struct subject *subject, size_t count, item_encoder *encode)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, encode(subject, i)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *numbers(const uint32_t *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, json_integer(items[i])) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *text(const char *bytes)
{
    return bytes ? escape_json(bytes, ESCAPE_CONTROLS) : json_null();
}

static json_int_t moment(const struct subject *subject, uint64_t time)
{
    return lanes_time(subject->lanes, time);
}

static const char *group_name(const struct region *region)
{
    if (region->kind == REGION_PAUSE)
        return "Pause";
    switch (region->group) {
    case GROUP_POINT_TO_POINT:
    case GROUP_WAIT:
    case GROUP_TEST:
    case GROUP_PROBE:
    case GROUP_IPROBE:
        return "Point-to-point";
    case GROUP_COLLECTIVE:
    case GROUP_NEIGHBOURHOOD:
        return "Collective";
    case GROUP_ONE_SIDED:
        return "One-sided";
    case GROUP_FILE:
        return "I/O";
    default:
        return "Other";
    }
}

static json_t *encode_function(const struct subject *subject, size_t index)
{
    uint32_t defined = subject->lanes->glossary.functions.defined.items[index];
    const struct region *region = &subject->model->defs.regions.items[defined];
    return json_pack("{so ss}", "name", text(region->name), "group", group_name(region));
}

static json_t *encode_site(const struct subject *subject, size_t site)
{
    struct place place = place_of_site(subject->model, site);
    /* Without a line, the caller's module and offset tell the sites apart. */
    struct words caller = place_words(place);
    return json_pack("{si so so si}", "function", lanes_function(subject->lanes, site), "caller",
                     text(place.file ? place.caller : caller.text), "file", text(place.file),
                     "line", place.line);
}

static json_t *encode_call_node(const struct subject *subject, struct call_node node)
{
    const char *name =
        node.region == NONE ? "?" : subject->model->defs.regions.items[node.region].name;
    return json_pack("{so si}", "name", text(name), "parent", (int)node.parent);
}

static json_t *encode_region(const struct subject *subject, size_t index)
{
    return encode_call_node(subject, subject->lanes->glossary.regions.nodes.items[index]);
}

static json_t *encode_frame(const struct subject *subject, size_t index)
{
    return encode_call_node(subject, subject->lanes->glossary.frames.nodes.items[index]);
}

static json_t *encode_comm(const struct subject *subject, size_t index)
{
    const struct definitions *defs = &subject->model->defs;
    uint32_t defined = subject->lanes->glossary.comms.defined.items[index];
    const struct communicator *comm = &defs->comms.items[defined];
    const struct group *group = &defs->groups.items[comm->group];
    uint32_t remote = comm->remote_group == NONE ? 0 : defs->groups.items[comm->remote_group].size;
    struct words number = words_format("%s %u", comm->is_window ? "Window" : "Comm", comm->id);
    return json_pack("{so si}", "name", text(*comm->name ? comm->name : number.text), "size",
                     group->is_self ? 1 : group->size + remote);
}

static json_t *encode_counter(const struct subject *subject, size_t index)
{
    uint32_t defined = subject->lanes->glossary.counters.defined.items[index];
    const struct metric *metric = &subject->model->defs.metrics.items[defined];
    return json_pack("{so so sb}", "name", text(metric->name), "unit", text(metric->unit),
                     "accumulated", metric->accumulated);
}

static json_t *encode_host(const struct subject *subject, size_t host)
{
    return text(subject->model->defs.hosts.items[host]);
}

static json_t *encode_rank(const struct subject *subject, size_t rank)
{
    const struct process *process = &subject->model->defs.ranks.items[rank];
    const struct lane *lane = &subject->lanes->items[process->first_location];
    return json_pack("[iiiII]", process->host, process->locations,
                     model_rank(subject->model, rank)->leader, (json_int_t)lane->born,
                     (json_int_t)lane->died);
}

static json_t *encode_tile(const struct subject *subject, size_t index)
{
    const struct tile *tile = &subject->tree->items[index];
    return json_pack("{si si si sI sI si sb si si}", "id", (int)index, "firstRank",
                     tile->first_rank, "endRank", tile->end_rank, "from",
                     (json_int_t)tile->span.from, "to", (json_int_t)tile->span.to, "group",
                     tile->group, "threads", tile->threads, "firstChild", tile->first_child,
                     "children", tile->children);
}

static json_t *encode_finding(const struct subject *subject, size_t index)
{
    const struct finding *finding = &subject->report->findings.list.items[index];
    json_t *worst = finding->rank == NONE ? json_null()
                                          : json_pack("{si sI sI}", "rank", finding->rank, "from",
                                                      moment(subject, finding->begin), "to",
                                                      moment(subject, finding->end));
    return json_pack("{so so}", "text", text(finding->text), "worst", worst);
}

static json_t *encode_warning(const struct subject *subject, size_t index)
{
    return text(subject->report->results.quality.warnings.items[index]);
}

static json_t *encode_paragraph(const struct subject *subject, size_t index)
{
    return text(subject->report->hang.explanation.items[index]);
}

static json_t *encode_hang_group(const struct subject *subject, size_t index)
{
    const struct hang *hang = &subject->report->hang;
    const struct hang_group *group = &hang->groups.items[index];
    return json_pack("{so so si so}", "ranks", numbers(group->ranks.items, group->ranks.count),
                     "state", text(group->state.text), "site",
                     (int)hang->last_calls.items[group->ranks.items[0]].site, "waitsFor",
                     text(group->waits_for.text));
}

static json_t *encode_last_call(const struct subject *subject, size_t rank)
{
    const struct last_call *call = &subject->report->hang.last_calls.items[rank];
    size_t listed = call->listed < MOST_AWAITED ? call->listed : MOST_AWAITED;
    return json_pack("{sI sb so}", "since", moment(subject, call->since), "blocked", call->blocked,
                     "waitsFor", numbers(call->waits_for, listed));
}

static json_t *encode_hang(const struct subject *subject)
{
    const struct hang *hang = &subject->report->hang;
    if (!hang->unfinished)
        return json_null();
    return json_pack("{sb so so so so}", "running", hang->running, "explanation",
                     list(subject, hang->explanation.count, encode_paragraph), "deadlock",
                     numbers(hang->deadlock.items, hang->deadlock.count), "groups",
                     list(subject, hang->groups.count, encode_hang_group), "lastCalls",
                     list(subject, hang->last_calls.count, encode_last_call));
}

/* The command line, without the program's folder. */
static const char *title_of(const struct model *model, const char *name)
{
    const char *command = definitions_property(&model->defs, NONE, PROPERTY_COMMAND);
    if (!command || !*command)
        return name;
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    return slash ? slash + 1 : command;
}

static json_t *encode_subject(const struct subject *subject, const char *name)
{
    const struct report *report = subject->report;
    const struct definitions *defs = &subject->model->defs;
    const struct glossary *glossary = &subject->lanes->glossary;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"title", text(title_of(subject->model, name))},
        {"version", json_string(PACKAGE_VERSION)},
        {"ticksPerSecond", json_integer(defs->ticks_per_second)},
        {"events", json_integer(subject->model->events)},
        {"messages", json_integer(report->results.messages.messages)},
        {"bins", json_integer(SUMMARY_BINS)},
        {"hosts", list(subject, defs->hosts.count, encode_host)},
        {"ranks", list(subject, defs->ranks.count, encode_rank)},
        {"functions", list(subject, glossary->functions.defined.count, encode_function)},
        {"sites", list(subject, subject->model->sites.count, encode_site)},
        {"regions", list(subject, glossary->regions.nodes.count, encode_region)},
        {"frames", list(subject, glossary->frames.nodes.count, encode_frame)},
        {"comms", list(subject, glossary->comms.defined.count, encode_comm)},
        {"counters", list(subject, glossary->counters.defined.count, encode_counter)},
        {"nodes", list(subject, subject->tree->count, encode_tile)},
        {"findings", list(subject, report->findings.list.count, encode_finding)},
        {"verdict", text(report->findings.verdict.text)},
        {"warnings", list(subject, report->results.quality.warnings.count, encode_warning)},
        {"hang", encode_hang(subject)},
    };
    json_t *object = json_object();
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        failed |= json_object_set_new(object, members[i].key, members[i].value);
    if (failed)
        json_decref(object);
    return failed ? NULL : object;
}

trace_status meta_describe(const struct report *report, const struct lanes *lanes,
                           const tile_tree *tree, const char *name, byte_array *packed)
{
    json_t *meta = encode_subject(&(struct subject){report, &report->model, lanes, tree}, name);
    char *json = json_dumps(meta, JSON_COMPACT);
    trace_status status = json ? tiles_pack(json, strlen(json), packed) : trace_no_memory();
    free(json);
    json_decref(meta);
    return status;
}

trace_status meta_report(const struct report *report, byte_array *packed)
{
    static const char *const wanted[] = {"run", "ranks", "efficiency"};
    const struct section *sections[COUNT_OF(wanted) + 1] = {0}, **next = sections;
    for (const struct section *const *section = report_sections; *section; section++)
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (strcmp((*section)->name, wanted[i]) == 0)
                *next++ = *section;
    char *json = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&json, &size);
    if (!stream)
        return trace_no_memory();
    trace_status status =
        report_print(report, sections, (struct printer){.format = &format_json, .stream = stream});
    if (fclose(stream) != 0 && status == TRACE_OK)
        status = trace_no_memory();
    if (status == TRACE_OK)
        status = tiles_pack(json, size, packed);
    free(json);
    return status;
}

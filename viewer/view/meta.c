#include "viewer/view/meta.h"

#include <jansson.h>
#include <string.h>

#include "config.h"
#include "trace/base/order.h"
#include "trace/diagnosis/place.h"
#include "viewer/cli/escape.h"
#include "viewer/sections/paths.h"
#include "viewer/sections/section.h"
#include "viewer/view/paths.h"

/* The page draws so many of the ranks that one waits for. Its group's text gives the rest. */
enum { MOST_AWAITED = 12 };

struct meta_input {
    const struct report *report;
    const struct model *model;
    const struct lanes *lanes;
    const tile_tree *tree;
};

/* Jansson passes a NULL for lack of memory on, so that only the final result needs checking. */
typedef json_t *item_encoder(const struct meta_input *input, size_t index);

static json_t *list(const struct meta_input *input, size_t count, item_encoder *encode)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, encode(input, i)) != 0) {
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

static json_int_t moment(const struct meta_input *input, uint64_t time)
{
    return lanes_time(input->lanes, time);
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

static json_t *encode_function(const struct meta_input *input, size_t index)
{
    uint32_t defined = input->lanes->names.functions.defined.items[index];
    const struct region *region = &input->model->defs.regions.items[defined];
    return json_pack(
        "{so sb ss}", "name", text(region->name), "inRun", section_is_in_run(region), "group",
        defined == input->model->defs.totalled_region ? "Totalled" : group_name(region));
}

static json_t *encode_line(const struct meta_input *input, size_t line)
{
    uint32_t site = input->model->lines.items[line];
    struct place place = place_of_site(input->model, site);
    /* Without a line, the caller's module and offset tell the places apart. */
    struct words caller = place_words(place);
    return json_pack("{si so so si so so}", "function", lanes_function(input->lanes, site),
                     "caller", text(place.file ? place.caller : caller.text), "file",
                     text(place.file), "line", place.line, "via", text(place.via), "library",
                     text(place.via ? place.library : NULL));
}

static json_t *encode_site(const struct meta_input *input, size_t site)
{
    return json_integer(input->model->sites.items[site].line);
}

static json_t *encode_call_node(const struct meta_input *input, struct call_node node)
{
    const char *name =
        node.region == NONE ? "?" : input->model->defs.regions.items[node.region].name;
    return json_pack("{so si}", "name", text(name), "parent", (int)node.parent);
}

static json_t *encode_region(const struct meta_input *input, size_t index)
{
    return encode_call_node(input, input->lanes->names.regions.nodes.items[index]);
}

static json_t *encode_frame(const struct meta_input *input, size_t index)
{
    return encode_call_node(input, input->lanes->names.frames.nodes.items[index]);
}

/* Other tools give the line in the region alone. */
static json_t *encode_construct(const struct meta_input *input, size_t index)
{
    const struct named_construct *construct = &input->lanes->names.constructs.items[index];
    const struct region *region = &input->model->defs.regions.items[construct->region];
    struct place place = place_of_context(input->model, construct->context);
    if (region->line && *region->file) {
        place.file = region->file;
        place.line = region->line;
    }
    static const char *const kinds[REGION_OTHER + 1] = {[REGION_TASK] = "task",
                                                        [REGION_KERNEL] = "kernel",
                                                        [REGION_COPY] = "copy",
                                                        [REGION_DEVICE_WAIT] = "device wait",
                                                        [REGION_FILE] = "file"};
    const char *kind = kinds[region->kind] ? kinds[region->kind] : "other";
    return json_pack("{so ss so so si}", "name", text(region->name), "kind", kind, "caller",
                     text(place.caller), "file", text(place.file), "line", place.line);
}

static json_t *encode_file(const struct meta_input *input, size_t index)
{
    return text(
        input->model->defs.files.items[input->lanes->names.files.defined.items[index]].name);
}

static json_t *encode_comm(const struct meta_input *input, size_t index)
{
    const struct definitions *defs = &input->model->defs;
    uint32_t defined = input->lanes->names.comms.defined.items[index];
    const struct communicator *comm = &defs->comms.items[defined];
    const struct group *group = &defs->groups.items[comm->group];
    uint32_t remote = comm->remote_group == NONE ? 0 : defs->groups.items[comm->remote_group].size;
    struct words number = words_format("%s %u", comm->is_window ? "Window" : "Comm", comm->id);
    return json_pack("{so si}", "name", text(*comm->name ? comm->name : number.text), "size",
                     group->is_self ? 1 : group->size + remote);
}

static json_t *encode_counter(const struct meta_input *input, size_t index)
{
    uint32_t defined = input->lanes->names.counters.defined.items[index];
    const struct metric *metric = &input->model->defs.metrics.items[defined];
    return json_pack("{so so sb}", "name", text(metric->name), "unit", text(metric->unit),
                     "accumulated", metric->accumulated);
}

static json_t *encode_host(const struct meta_input *input, size_t host)
{
    return text(input->model->defs.hosts.items[host]);
}

static json_t *encode_rank(const struct meta_input *input, size_t rank)
{
    const struct process *process = &input->model->defs.ranks.items[rank];
    const struct view_lane *lane = &input->lanes->items[process->first_location];
    return json_pack("[iiiII]", process->host, process->locations,
                     model_rank(input->model, rank)->leader, (json_int_t)lane->first_event,
                     (json_int_t)lane->last_event);
}

static json_t *encode_rank_run(const struct meta_input *input, size_t number)
{
    const struct rank *rank = model_rank(input->model, number);
    return json_pack("[II]", moment(input, rank->begin), moment(input, rank->end));
}

/* The first group that runs the rank's code; -1 if it is missing or has clients. See roles.h. */
static json_t *encode_peer_group(const struct meta_input *input, size_t rank)
{
    const struct group_results *groups = &input->report->results.groups;
    if (groups->of_rank[rank] == NONE)
        return json_integer(-1);
    uint32_t like = groups->rows.items[groups->of_rank[rank]].like;
    return json_integer(groups->rows.items[like].clients ? -1 : (int)like);
}

static json_t *encode_judged_compute(const struct meta_input *input, size_t rank)
{
    return json_integer(input->report->results.ranks.items[rank].judged.compute);
}

static json_t *encode_role(const struct meta_input *input, size_t lane)
{
    static const char *const names[] = {"thread", "member", "stream", "metrics"};
    return json_string(names[input->lanes->items[lane].role]);
}

static json_t *encode_listener(const struct meta_input *input, size_t lane)
{
    const struct timeline *line = model_timeline(input->model, input->lanes->items[lane].location);
    return json_boolean(line->is_listener);
}

static json_t *encode_openmp_number(const struct meta_input *input, size_t lane)
{
    const struct timeline *line = model_timeline(input->model, input->lanes->items[lane].location);
    return json_integer(line->spans.count ? (int)line->team_index : -1);
}

static json_t *encode_team(const struct meta_input *input, size_t rank)
{
    return json_integer(model_rank(input->model, rank)->team_threads);
}

/* If all its executions were totalled, the first of their totals stands in. */
static struct instance longest_of(const struct model *model, const struct parallel_row *row)
{
    if (row->longest.end > row->longest.begin)
        return row->longest;
    for (uint32_t number = 0; number < model->defs.ranks.count; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->totals.count; i++) {
            const struct construct_total *total = &rank->totals.items[i];
            if (total->region == row->region)
                return (struct instance){total->begin, total->end, total->location};
        }
    }
    return (struct instance){model->begin, model->end, 0};
}

static json_t *encode_longest(const struct meta_input *input, size_t index)
{
    const struct parallel_row *row = &input->report->results.threads.regions.items[index];
    struct instance longest = longest_of(input->model, row);
    return json_pack("{so si sI sI}", "name",
                     text(input->model->defs.regions.items[row->region].name), "rank",
                     lanes_rank(input->lanes, longest.location), "from",
                     moment(input, longest.begin), "to", moment(input, longest.end));
}

static json_t *encode_stream(const struct meta_input *input, size_t lane)
{
    const struct definitions *defs = &input->model->defs;
    const struct location *location = &defs->locations.items[input->lanes->items[lane].location];
    if (location->device == NONE)
        return json_null();
    const struct device *device = &defs->devices.items[location->device];
    return json_pack("{so so so}", "name", text(location->name), "device", text(device->name),
                     "model", text(device->model));
}

static json_t *encode_tile(const struct meta_input *input, size_t index)
{
    const struct tile *tile = &input->tree->items[index];
    return json_pack("{si si si sI sI si sb si si}", "id", (int)index, "firstRank",
                     tile->first_rank, "endRank", tile->end_rank, "from",
                     (json_int_t)tile->span.from, "to", (json_int_t)tile->span.to, "group",
                     tile->group, "threads", tile->threads, "firstChild", tile->first_child,
                     "children", tile->children);
}

static json_t *encode_finding(const struct meta_input *input, size_t index)
{
    const struct finding *finding = &input->report->findings.list.items[index];
    json_t *worst = finding->rank == NONE ? json_null()
                                          : json_pack("{si sI sI}", "rank", finding->rank, "from",
                                                      moment(input, finding->begin), "to",
                                                      moment(input, finding->end));
    return json_pack("{ss so so}", "kind", finding->kind, "text", text(finding->text), "worst",
                     worst);
}

static json_t *encode_warning(const struct meta_input *input, size_t index)
{
    return text(input->report->results.quality.warnings.items[index]);
}

static json_t *encode_paragraph(const struct meta_input *input, size_t index)
{
    return text(input->report->hang.explanation.items[index]);
}

static json_t *encode_hang_path(const struct meta_input *input, size_t index)
{
    return text(input->report->hang.paths.items[index]);
}

static json_t *encode_hang_group(const struct meta_input *input, size_t index)
{
    const struct hang *hang = &input->report->hang;
    const struct hang_group *group = &hang->groups.items[index];
    return json_pack("{so so si so}", "ranks",
                     printer_json_ranks(group->ranks.items, group->ranks.count), "state",
                     text(group->state.text), "site",
                     (int)hang->last_calls.items[group->ranks.items[0]].site, "waitsFor",
                     text(group->waits_for.text));
}

/* The lane that made a rank's last call, or else its first. */
static uint32_t lane_of_last_call(const struct meta_input *input, uint32_t rank,
                                  const struct last_call *call)
{
    uint32_t first = lanes_first(input->lanes, rank);
    for (uint32_t lane = first; lane < lanes_first(input->lanes, rank + 1); lane++) {
        const struct timeline *line =
            model_timeline(input->model, input->lanes->items[lane].location);
        if (line->last_site == call->site && call->site != NONE &&
            (line->last_enter == call->since || line->last_leave == call->since))
            return lane;
    }
    return first;
}

static json_t *encode_last_call(const struct meta_input *input, size_t rank)
{
    const struct last_call *call = &input->report->hang.last_calls.items[rank];
    size_t listed = earlier(call->listed, MOST_AWAITED);
    return json_pack("{si sI sb so}", "location", lane_of_last_call(input, rank, call), "since",
                     moment(input, call->since), "blocked", call->blocked, "waitsFor",
                     printer_json_ranks(call->waits_for, listed));
}

static json_t *encode_hang(const struct meta_input *input)
{
    const struct hang *hang = &input->report->hang;
    if (!hang->unfinished)
        return json_null();
    return json_pack("{sb sb so so so so so}", "running", hang->running, "uncertain",
                     hang->uncertain, "explanation",
                     list(input, hang->explanation.count, encode_paragraph), "paths",
                     list(input, hang->paths.count, encode_hang_path), "deadlock",
                     printer_json_ranks(hang->deadlock.items, hang->deadlock.count), "groups",
                     list(input, hang->groups.count, encode_hang_group), "lastCalls",
                     list(input, hang->last_calls.count, encode_last_call));
}

/* The first and the last span are the time outside the run. */
static json_t *encode_detail_window(const struct meta_input *input, size_t index)
{
    const struct detail_span *span = &input->model->detail.spans.items[index + 1];
    return json_pack("{sI sI}", "from", moment(input, span->begin), "to", moment(input, span->end));
}

static json_t *encode_detail(const struct meta_input *input)
{
    const struct model *model = input->model;
    if (!model->is_totalled)
        return json_null();
    return json_pack("{so sb}", "windows",
                     list(input, model->detail.spans.count - 2, encode_detail_window), "cutsTotals",
                     model->cuts_totals);
}

/* An edge beyond the trace cuts nothing. */
static json_t *encode_window(const struct meta_input *input)
{
    const struct model *model = input->model;
    bool cuts_start = model->from > model->first_event, cuts_end = model->to <= model->last_event;
    if (!cuts_start && !cuts_end)
        return json_null();
    return json_pack("{so so}", "from",
                     cuts_start ? json_integer(moment(input, model->from)) : json_null(), "to",
                     cuts_end ? json_integer(moment(input, model->to)) : json_null());
}

static bool has_totals(const struct model *model)
{
    bool found = false;
    for (size_t i = 0; i < model->defs.locations.count; i++)
        found |= model_timeline(model, i)->mixes.count > 0;
    return found;
}

static json_t *encode_meta(const struct meta_input *input, const char *name)
{
    const struct report *report = input->report;
    const struct definitions *defs = &input->model->defs;
    const struct page_names *names = &input->lanes->names;
    const char *command = report_command(report);
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"title", text(command && *command ? command : name)},
        {"version", json_string(PACKAGE_VERSION)},
        {"ticksPerSecond", json_integer(defs->ticks_per_second)},
        {"events", json_integer(input->model->events)},
        {"messages", json_integer(report->results.messages.messages)},
        {"bins", json_integer(SUMMARY_BINS)},
        {"run", json_pack("{sI sI}", "from", moment(input, input->model->begin), "to",
                          moment(input, input->model->end))},
        {"window", encode_window(input)},
        {"hosts", list(input, defs->hosts.count, encode_host)},
        {"ranks", list(input, defs->ranks.count, encode_rank)},
        {"rankRuns", list(input, defs->ranks.count, encode_rank_run)},
        {"offCpu", json_boolean(report->results.off_cpu.is_noticeable)},
        {"peerGroups", list(input, defs->ranks.count, encode_peer_group)},
        {"judgedCompute", list(input, defs->ranks.count, encode_judged_compute)},
        {"roles", list(input, defs->locations.count, encode_role)},
        {"openmpNumbers", list(input, defs->locations.count, encode_openmp_number)},
        {"listeners", list(input, defs->locations.count, encode_listener)},
        {"teams", list(input, defs->ranks.count, encode_team)},
        {"longest", list(input, report->results.threads.regions.count, encode_longest)},
        {"streams", list(input, defs->devices.count ? defs->locations.count : 0, encode_stream)},
        {"constructs", list(input, names->constructs.count, encode_construct)},
        {"totalled", json_boolean(has_totals(input->model))},
        {"detail", encode_detail(input)},
        {"cutsSamples", json_boolean(input->model->cuts_samples)},
        {"functions", list(input, names->functions.defined.count, encode_function)},
        {"lines", list(input, input->model->lines.count, encode_line)},
        {"siteLines", list(input, input->model->sites.count, encode_site)},
        {"paths", paths_encode(input->model, names)},
        {"missingLines", text(section_missing_lines_words(report).text)},
        {"shortPaths", text(paths_depth_words(report).text)},
        {"steps", json_integer(report->results.profile.steps.count)},
        {"usedFiles", json_integer(report->results.files.count)},
        {"regions", list(input, names->regions.nodes.count, encode_region)},
        {"frames", list(input, names->frames.nodes.count, encode_frame)},
        {"files", list(input, names->files.defined.count, encode_file)},
        {"comms", list(input, names->comms.defined.count, encode_comm)},
        {"counters", list(input, names->counters.defined.count, encode_counter)},
        {"nodes", list(input, input->tree->count, encode_tile)},
        {"findings", list(input, report->findings.list.count, encode_finding)},
        {"verdict", text(report->findings.verdict.text)},
        {"doubt", text(report->findings.doubt ? report->findings.doubt : "")},
        {"clocks", text(report_clock_words(report).text)},
        {"warnings", list(input, report->results.quality.warnings.count, encode_warning)},
        {"hang", encode_hang(input)},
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
    json_t *meta = encode_meta(&(struct meta_input){report, &report->model, lanes, tree}, name);
    char *json = json_dumps(meta, JSON_COMPACT);
    trace_status status = json ? tiles_pack(json, strlen(json), packed) : trace_no_memory();
    free(json);
    json_decref(meta);
    return status;
}

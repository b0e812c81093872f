/* Ranks that stopped alike, so that a table of any job is a few lines. */
#include <inttypes.h>
#include <string.h>

#include "trace/diagnosis/hang/graph.h"
#include "trace/diagnosis/thread_places.h"

/* Up to so many groups, ranks whose partners follow no rule are kept apart. */
enum { FEW_GROUPS = 8 };

static const struct last_call *call_of(const struct hang *hang, const struct hang_group *group,
                                       size_t member)
{
    return &hang->last_calls.items[group->ranks.items[member]];
}

static trace_status form_groups(const struct model *model, struct hang *hang, bool by_partners)
{
    for (; hang->groups.count; hang->groups.count--)
        array_free(&hang->groups.items[hang->groups.count - 1].ranks);
    struct pool keys = {0};
    trace_status status = TRACE_OK;
    for (uint32_t rank = 0; rank < hang->last_calls.count && status == TRACE_OK; rank++) {
        const struct last_call *call = &hang->last_calls.items[rank];
        uint64_t key[] = {call->state,
                          site_of_line(model, call->site),
                          call->awaited > 0,
                          call->any_of,
                          call->known,
                          call->stuck,
                          by_partners ? (uintptr_t)call->waits_for : 0,
                          call->state == STATE_UNRECORDED ? call->ending : 0,
                          call->state == STATE_IN_OPENMP ? call->threads.waiter.stop.region : 0,
                          call->device_wait.waits ? call->device_wait.region : NONE,
                          call->file_stop.is_in_call ? site_of_line(model, call->file_stop.site)
                                                     : NONE};
        uint32_t number;
        status = pool_intern(&keys, key, sizeof key, &number);
        if (status == TRACE_OK && number == hang->groups.count)
            status = array_push(&hang->groups, (struct hang_group){0});
        if (status == TRACE_OK)
            status = array_push(&hang->groups.items[number].ranks, rank);
    }
    pool_free(&keys);
    return status;
}

static struct words state_words(const struct model *model, const struct hang *hang,
                                const struct hang_group *group)
{
    static const char *const names[] = {[STATE_BLOCKED] = "blocked",
                                        [STATE_POLLING] = "polling",
                                        [STATE_FINALIZING] = "blocked",
                                        [STATE_IN_CALL] = "in a call",
                                        [STATE_IN_OPENMP] = "in OpenMP",
                                        [STATE_OUTSIDE_MPI] = "outside MPI",
                                        [STATE_DIED] = "died",
                                        [STATE_ABORTED] = "aborted",
                                        [STATE_EXITED] = "exited",
                                        [STATE_FINISHED] = "finished",
                                        [STATE_UNRECORDED] = "not recorded"};
    const struct last_call *first = call_of(hang, group, 0);
    uint64_t since = 0;
    for (size_t i = 0; i < group->ranks.count; i++)
        since = later(since, call_of(hang, group, i)->since);
    /* After a kill the last record is all that is known, so a short time means nothing. */
    double seconds =
        since < model->last_event ? model_seconds(model, model->last_event - since) : 0;
    double error = model_seconds(model, clock_error_of_spans(&model->clock_error, 1));
    if (!first->blocked || seconds < 0.1 || seconds <= error)
        return words_format("%s", names[first->state]);
    return words_format("%s %s", names[first->state], words_seconds(seconds).text);
}

static struct words listed_words(const struct last_call *call)
{
    const char *any = call->any_of && call->awaited > 1 ? "any of " : "";
    if (call->awaited > call->listed)
        return words_format("%s%s ranks, from %" PRIu32, any, words_count(call->awaited).text,
                            call->waits_for[0]);
    return words_format("%s%s", any, words_ranks(call->waits_for, call->listed).text);
}

/* Whom all of a group's ranks wait for. Empty if that follows no rule. */
static struct words partner_words(const struct hang *hang, const struct hang_group *group)
{
    const struct last_call *first = call_of(hang, group, 0);
    uint32_t ranks = hang->last_calls.count;
    uint32_t step = (first->waits_for[0] + ranks - group->ranks.items[0]) % ranks;
    bool same = true, same_step = true, everybody = true;
    for (size_t i = 0; i < group->ranks.count; i++) {
        const struct last_call *call = call_of(hang, group, i);
        same &= call->waits_for == first->waits_for;
        same_step &=
            call->awaited == 1 && call->waits_for[0] == (group->ranks.items[i] + step) % ranks;
        everybody &= call->awaited == ranks - 1;
    }
    if (everybody && ranks > 2 && (first->any_of || !same))
        return words_format("%s", first->any_of ? "any rank" : "all the others");
    if (same)
        return listed_words(first);
    if (same_step && ranks > 2 && (step == 1 || step == ranks - 1))
        return words_format("the %s rank", step == 1 ? "next" : "previous");
    if (same_step && ranks > 2)
        return words_format("its own rank %c %" PRIu32, step <= ranks / 2 ? '+' : '-',
                            step <= ranks / 2 ? step : ranks - step);
    return (struct words){""};
}

static bool groups_follow_rules(const struct hang *hang)
{
    for (size_t i = 0; i < hang->groups.count; i++)
        if (call_of(hang, &hang->groups.items[i], 0)->awaited &&
            !*partner_words(hang, &hang->groups.items[i]).text)
            return false;
    return true;
}

/* What the first rank waits for, if that is a message. */
static struct words message_words(const struct pending *what)
{
    if (what->kind == PENDING_SEND)
        return words_format(" to receive %s, tag %" PRIu32, words_bytes(what->bytes).text,
                            what->tag);
    if (what->kind == PENDING_RECEIVE && what->tag != NONE)
        return words_format(" to send tag %" PRIu32, what->tag);
    return words_format("%s", what->kind == PENDING_RECEIVE ? " to send" : "");
}

/* Whether each of its ranks waits for just one message, and all for a like one. */
static bool awaits_one_message(const struct wait_graph *graph, const struct hang *hang,
                               const struct hang_group *group)
{
    const struct pending *first = &call_of(hang, group, 0)->first;
    for (size_t i = 0; i < group->ranks.count; i++) {
        const struct waiter *waiter = &graph->waiters.items[group->ranks.items[i]];
        const struct pending *what = &call_of(hang, group, i)->first;
        if (waiter->end_need != waiter->first_need + 1 || what->kind != first->kind ||
            what->tag != first->tag || (what->kind == PENDING_SEND && what->bytes != first->bytes))
            return false;
    }
    return true;
}

struct words device_wait_words(const struct model *model, struct device_wait wait)
{
    struct words line = place_construct_line(model, NONE, wait.context);
    return words_format("%s%s%s", model->defs.regions.items[wait.region].name,
                        *line.text ? " at " : "", line.text);
}

/* Empty if unknown. A heartbeat notes an open's path, so a call must span one to be sure of it. */
static const char *file_stop_path(const struct model *model, const struct hang *hang, uint32_t rank)
{
    const struct file_stop *stop = &hang->last_calls.items[rank].file_stop;
    if (stop->file != NONE)
        return model->defs.files.items[stop->file].name;
    const char *path = definitions_property(&model->defs, rank, PROPERTY_OPENING);
    uint64_t seen = 0;
    definitions_number(&model->defs, rank, PROPERTY_LAST_SEEN, &seen);
    return path && model_seconds(model, seen - earlier(seen, stop->since)) >= 1 ? path : "";
}

struct words file_stop_words(const struct model *model, const struct hang *hang,
                             const uint32_t *ranks, size_t count)
{
    struct words call = place_call_words(model, hang->last_calls.items[ranks[0]].file_stop.site);
    const char *path = file_stop_path(model, hang, ranks[0]);
    bool differ = false;
    for (size_t i = 1; i < count; i++)
        differ |= strcmp(file_stop_path(model, hang, ranks[i]), path) != 0;
    return *path ? words_format("%s, on %s%s", call.text, differ ? "files such as " : "", path)
                 : call;
}

static struct words awaited_words(const struct wait_graph *graph, const struct hang *hang,
                                  const struct hang_group *group)
{
    const struct last_call *first = call_of(hang, group, 0);
    if (first->state == STATE_IN_OPENMP)
        return place_construct_words(graph->model, first->threads.waiter.stop.region,
                                     first->threads.waiter.stop.context);
    if (first->device_wait.waits)
        return words_format("its GPU, in %s",
                            device_wait_words(graph->model, first->device_wait).text);
    if (first->file_stop.is_in_call)
        return file_stop_words(graph->model, hang, group->ranks.items, group->ranks.count);
    if (first->stuck)
        return words_format("nobody");
    if (!first->awaited)
        return words_format("%s", !first->blocked ? ""
                                  : first->known  ? "the transfer only"
                                                  : "unknown");
    struct words partners = partner_words(hang, group);
    if (!*partners.text)
        return words_format("various ranks, such as %" PRIu32, first->waits_for[0]);
    return words_format("%s%s", partners.text,
                        awaits_one_message(graph, hang, group) ? message_words(&first->first).text
                                                               : "");
}

static int rarest_first(const void *a, const void *b)
{
    const struct hang_group *first = a, *second = b;
    if (first->ranks.count != second->ranks.count)
        return COMPARE(first->ranks.count, second->ranks.count);
    return compare_indexes(first->ranks.items, second->ranks.items);
}

trace_status graph_group_ranks(const struct wait_graph *graph, struct hang *hang)
{
    TRACE_TRY(form_groups(graph->model, hang, false));
    if (!groups_follow_rules(hang)) {
        TRACE_TRY(form_groups(graph->model, hang, true));
        TRACE_TRY(hang->groups.count > FEW_GROUPS ? form_groups(graph->model, hang, false)
                                                  : TRACE_OK);
    }
    for (size_t i = 0; i < hang->groups.count; i++) {
        struct hang_group *group = &hang->groups.items[i];
        group->state = state_words(graph->model, hang, group);
        group->waits_for = awaited_words(graph, hang, group);
    }
    array_sort(&hang->groups, rarest_first);
    return TRACE_OK;
}

/*
 * A total is recorded after the time that it covers, which may reach over a window's edges. The
 * window gets the share that the analyses would give it.
 */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool has(const struct total_record *total, enum attribute attribute)
{
    return total->present >> attribute & 1;
}

static struct total_record read_total(const struct event_pass *pass,
                                      const OTF2_AttributeList *attributes, uint64_t count)
{
    struct total_record total = {.count = count, .depth = pass->stack.count};
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        OTF2_AttributeValue value;
        if (pass_attribute(pass, attributes, i, &value)) {
            OTF2_Type type = attribute_definitions[i].type;
            total.values[i] = type == OTF2_TYPE_UINT64 || type == OTF2_TYPE_LOCATION ? value.uint64
                                                                                     : value.uint32;
            total.present |= UINT64_C(1) << i;
        }
    }
    uint64_t first = earlier(total.values[ATTRIBUTE_FIRST], pass->now);
    total.begin = pass->now - first;
    total.end = pass->now - earlier(total.values[ATTRIBUTE_LAST], first);
    return total;
}

static uint64_t share_of(const struct event_pass *pass, const struct total_record *total,
                         uint64_t figure, uint64_t most)
{
    const struct model *model = &pass->cut->model;
    const struct construct_total span = {.begin = total->begin, .end = total->end};
    return earlier(total_share(&span, figure, model->from, model->to), most);
}

/* The members of a parallel region stand or fall with its own record, which comes first. */
static void write_share(struct event_pass *pass, struct total_record total)
{
    const struct cut *cut = pass->cut;
    struct pass_threads *threads = &pass->threads;
    uint64_t *values = total.values, count = share_of(pass, &total, total.count, UINT64_MAX);
    uint64_t begin = clamped(total.begin, cut->model.from, pass->time);
    uint64_t end = clamped(total.end, begin, pass->time);
    bool is_member = has(&total, ATTRIBUTE_THREAD);
    uint64_t duration = share_of(pass, &total, values[ATTRIBUTE_DURATION],
                                 is_member ? threads->whole_share : end - begin);
    if (!is_member) {
        threads->whole_share = duration;
        threads->keeps_total = count || duration;
    }
    if (!threads->keeps_total)
        return;
    values[ATTRIBUTE_DURATION] = duration;
    values[ATTRIBUTE_LONGEST_WORK] =
        share_of(pass, &total, values[ATTRIBUTE_LONGEST_WORK], duration);
    values[ATTRIBUTE_LOCK_WAIT] =
        share_of(pass, &total, values[ATTRIBUTE_LOCK_WAIT], threads->whole_share - duration);
    values[ATTRIBUTE_FIRST] = pass->time - begin;
    values[ATTRIBUTE_LAST] = pass->time - end;
    uint32_t member = renumbered(&cut->layout.locations, values[ATTRIBUTE_THREAD]);
    values[ATTRIBUTE_THREAD] = member == NONE ? OTF2_UNDEFINED_LOCATION : member;
    OTF2_AttributeList_RemoveAllAttributes(pass->attributes);
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        if (has(&total, i))
            pass_add_attribute(pass, i, values[i]);
    PASS_WRITE(pass, ParameterUnsignedInt, cut->globals.totalled_parameter, count);
}

void pass_write_late_totals(struct event_pass *pass, size_t depth)
{
    const struct location_plan *plan = pass->plan;
    size_t *next = &pass->threads.next_late_total;
    while (*next < plan->late_totals.count && plan->late_totals.items[*next].depth >= depth)
        write_share(pass, plan->late_totals.items[(*next)++]);
}

static void survey_total(struct event_pass *pass, const struct total_record *total)
{
    struct cut *cut = pass->cut;
    uint32_t member =
        global_defs_index(&cut->globals, DEF_LOCATION, total->values[ATTRIBUTE_THREAD]);
    if (!has(total, ATTRIBUTE_THREAD)) {
        pass->threads.members = 0;
    } else if (member != NONE && cut->model.defs.locations.items[member].rank == pass->rank) {
        pass_note_member(pass, member, pass->threads.members++, total->begin, total->end);
        pass_note_fork(pass, pass->threads.members);
        cut->lives[pass->location].is_primary |= !pass->threads.open.count;
    }
    if (pass->now >= cut->model.to && total->begin < cut->model.to)
        pass->status = array_push(&pass->plan->late_totals, *total);
}

static OTF2_CallbackCode on_ParameterUnsignedInt(RECORD_PARAMETERS, OTF2_ParameterRef id,
                                                 uint64_t value)
{
    struct event_pass *pass = context;
    bool accepted = pass_accept(pass, RECORD);
    for (enum totals_parameter kind = 0; kind < TOTALS_PARAMETERS; kind++)
        if (id == pass->cut->globals.row_parameters[kind] && (accepted || !pass->writer))
            accepted = pass_keeps_row(pass, kind, value, attributes);
    if (id != pass->cut->globals.totalled_parameter || !pass->cut->model.windowed) {
        if (accepted)
            PASS_WRITE(pass, ParameterUnsignedInt, id, value);
        return pass_callback_code(pass);
    }
    const struct total_record total = read_total(pass, attributes, value);
    if (!pass->writer)
        survey_total(pass, &total);
    else if (accepted && pass_is_in_window(pass))
        write_share(pass, total);
    return pass_callback_code(pass);
}

void pass_register_totals(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(ParameterUnsignedInt);
}

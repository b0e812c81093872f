/* Keeps the totals of constructs that have no records of their own. See docs/otf2.md. */
#include "trace/read/scan.h"

static uint64_t in_window(const struct scan *scan, uint64_t figure)
{
    return total_share(&scan->teams.total, figure, scan->model->from, scan->model->to);
}

static trace_status add_total(struct scan *scan, const OTF2_AttributeList *attributes,
                              uint64_t count)
{
    const struct model *model = scan->model;
    struct team_scan *teams = &scan->teams;
    struct construct_total *total = &teams->total;
    OTF2_AttributeValue value;
    *total = (struct construct_total){.region = NONE,
                                      .context = NONE,
                                      .location = scan->location,
                                      .first_member = scan->rank->totalled_members.count};
    teams->has_total = false;
    if (scan_attribute(scan, attributes, ATTRIBUTE_REGION, &value))
        total->region = global_defs_index(scan->globals, DEF_REGION, value.regionRef);
    if (total->region >= RUN_REGION ||
        !region_is_construct(&model->defs.regions.items[total->region])) {
        scan->flaws[FLAW_UNDEFINED]++;
        return TRACE_OK;
    }
    if (scan_attribute(scan, attributes, ATTRIBUTE_SITE, &value))
        total->context = global_defs_index(scan->globals, DEF_CONTEXT, value.callingContextRef);
    uint64_t first = scan_number(scan, attributes, ATTRIBUTE_FIRST, scan->now);
    total->begin = scan->now - first;
    total->end = scan->now - scan_number(scan, attributes, ATTRIBUTE_LAST, first);
    total->ticks = scan_number(scan, attributes, ATTRIBUTE_DURATION, total->end - total->begin);
    total->longest_work = scan_number(scan, attributes, ATTRIBUTE_LONGEST_WORK, total->ticks);
    teams->has_total = model->defs.regions.items[total->region].kind == REGION_PARALLEL;
    teams->total_members = 0;
    if (teams->has_total) {
        scan_note_member(scan, scan->location, 0, total->begin, total->end);
        scan_thread_life(scan, scan->location)->is_primary |= !team_scan_part(teams);
    }
    struct construct_total kept = *total;
    kept.begin = later(total->begin, model->from);
    kept.end = earlier(total->end, model->to);
    kept.count = in_window(scan, count);
    kept.ticks = in_window(scan, total->ticks);
    kept.longest_work = in_window(scan, total->longest_work);
    teams->keeps_total = kept.count || kept.ticks;
    return teams->keeps_total ? array_push(&scan->rank->totals, kept) : TRACE_OK;
}

static trace_status add_member(struct scan *scan, const OTF2_AttributeList *attributes, uint64_t id)
{
    struct team_scan *teams = &scan->teams;
    const struct construct_total *total = &teams->total;
    const struct location *locations = scan->model->defs.locations.items;
    uint32_t location = global_defs_index(scan->globals, DEF_LOCATION, id);
    if (!teams->has_total || location == NONE || locations[location].rank != scan->rank_number ||
        !locations[location].is_thread || teams->total_members == teams->threads.count) {
        scan->flaws[FLAW_UNDEFINED]++;
        return TRACE_OK;
    }
    scan_note_member(scan, location, teams->total_members++, total->begin, total->end);
    scan_note_fork(scan, teams->total_members);
    if (!teams->keeps_total)
        return TRACE_OK;
    uint64_t work = scan_number(scan, attributes, ATTRIBUTE_DURATION, total->ticks);
    uint64_t lock_waiting = scan_number(scan, attributes, ATTRIBUTE_LOCK_WAIT, total->ticks - work);
    scan->rank->totals.items[scan->rank->totals.count - 1].size++;
    return array_push(
        &scan->rank->totalled_members,
        (struct totalled_member){in_window(scan, work), in_window(scan, lock_waiting), location});
}

static OTF2_CallbackCode on_parameter(EVENT_PARAMETERS, OTF2_ParameterRef id, uint64_t count)
{
    struct scan *scan = context;
    OTF2_AttributeValue member;
    for (enum totals_parameter kind = 0;
         id != scan->globals->totalled_parameter && kind < TOTALS_PARAMETERS; kind++) {
        if (id != scan->globals->row_parameters[kind])
            continue;
        scan_clock(scan, time);
        return scan_proceed(scan, scan_add_row(scan, kind, count, attributes));
    }
    if (id != scan->globals->totalled_parameter)
        return OTF2_CALLBACK_SUCCESS;
    scan_clock(scan, time);
    return scan_proceed(scan, scan_attribute(scan, attributes, ATTRIBUTE_THREAD, &member)
                                  ? add_member(scan, attributes, member.locationRef)
                                  : add_total(scan, attributes, count));
}

void scan_register_totals(struct event_callbacks *callbacks)
{
    callbacks->ParameterUnsignedInt = on_parameter;
}

/*
 * Turns the time in which a location was not recorded, or only totalled, into calls of the kind
 * REGION_PAUSE.
 *
 * A loss is one thread's. A pause holds for the whole rank, though only the thread that asked for
 * it has the record, and another may end it. So a rank with threads and pauses is read twice: the
 * first reading collects the switches, and the second applies them to every thread.
 */
#include "trace/read/scan.h"

enum { OFF_PAUSED = 1, OFF_LOST = 2, OFF_TOTALLED = 4 };

/* If recording is off, the time from the last call to `time` was not recorded. */
static trace_status advance(struct scan *scan, uint64_t time)
{
    uint64_t since = scan->idle_since;
    if (time <= since)
        return TRACE_OK;
    scan->idle_since = time;
    if (!scan->paused)
        return TRACE_OK;
    scan->line->first_event = earlier(scan->line->first_event, since);
    if (scan->paused & OFF_TOTALLED)
        return scan_add_pause(scan, scan->model->defs.totalled_region, since, time);
    scan->line->unrecorded_until = time;
    return scan_add_pause(scan, scan->globals->pause_region, since, time);
}

static trace_status set_reason(struct scan *scan, uint64_t time, unsigned reason, bool off)
{
    trace_status status = scan->open_call == NONE ? advance(scan, time) : TRACE_OK;
    if (!scan->paused)
        scan->paused_since = time;
    scan->paused = off ? scan->paused | reason : scan->paused & ~reason;
    return status;
}

static trace_status apply_switches(struct scan *scan, uint64_t until)
{
    for (; scan->knows_switches && scan->next_switch < scan->switches.count; scan->next_switch++) {
        const struct recording_switch *next = &scan->switches.items[scan->next_switch];
        if (next->time > until)
            break;
        TRACE_TRY(set_reason(scan, next->time, OFF_PAUSED, next->off));
    }
    return TRACE_OK;
}

trace_status scan_pass_gaps(struct scan *scan)
{
    TRACE_TRY(apply_switches(scan, scan->now));
    return advance(scan, scan->now);
}

static trace_status switch_recording(struct scan *scan, unsigned reason, bool off)
{
    bool was_off = scan->paused;
    TRACE_TRY(apply_switches(scan, scan->now));
    if (reason == OFF_LOST || !scan->knows_switches)
        TRACE_TRY(set_reason(scan, scan->now, reason, off));
    if (!was_off || scan->paused || scan->open_call == NONE)
        return TRACE_OK;
    scan->line->unrecorded_until = scan->now;
    return scan_interrupt_call(scan, later(scan->paused_since, scan->idle_since));
}

static trace_status take_loss(struct scan *scan, bool off)
{
    /* What was lost before a thread's first record has no start. */
    if (!off && !(scan->paused & OFF_LOST))
        TRACE_TRY(set_reason(scan, scan->model->defs.origin, OFF_LOST, true));
    scan->flaws[FLAW_LOST] += !off;
    return switch_recording(scan, OFF_LOST, off);
}

/* A stretch begins and ends outside calls. */
static trace_status take_stretch(struct scan *scan, const OTF2_AttributeList *attributes, bool off)
{
    bool is_open = scan->paused & OFF_TOTALLED;
    if (off == is_open || scan->open_call != NONE) {
        scan->flaws[FLAW_UNBALANCED]++;
        return TRACE_OK;
    }
    if (scan_is_on_device(scan)) {
        scan->paused ^= OFF_TOTALLED;
    } else {
        TRACE_TRY(apply_switches(scan, scan->now));
        TRACE_TRY(set_reason(scan, scan->now, OFF_TOTALLED, off));
    }
    if (off) {
        scan->stretches.since = scan->now;
        return TRACE_OK;
    }
    uint64_t since = scan->stretches.since;
    scan->line->totals.calls += ticks_share(
        scan_number(scan, attributes, ATTRIBUTE_CALLS, MOST_TOTALLED),
        overlap(since, scan->now, scan->model->from, scan->model->to), later(scan->now - since, 1));
    return scan_end_stretch(scan, attributes);
}

static OTF2_CallbackCode on_switch(EVENT_PARAMETERS, OTF2_MeasurementMode mode)
{
    struct scan *scan = context;
    OTF2_AttributeValue mark;
    bool off = mode == OTF2_MEASUREMENT_OFF, is_first = scan->line->first_event == UINT64_MAX;
    scan_clock(scan, time);
    if (scan_attribute(scan, attributes, ATTRIBUTE_TOTALLED, &mark))
        return scan_proceed(scan, take_stretch(scan, attributes, off));
    if (scan_attribute(scan, attributes, ATTRIBUTE_LOST, &mark))
        return scan_proceed(scan, scan_is_on_device(scan) ? scan_stream_loss(scan, off)
                                                          : take_loss(scan, off));
    scan->flaws[FLAW_PAUSED] += off;
    trace_status status = TRACE_OK;
    /* An "on" with which a thread begins does not undo an "off" of the same instant. */
    uint64_t order = is_first && !off ? 0 : scan->switches.count + 1;
    if (!scan->knows_switches)
        status = array_push(&scan->switches,
                            (struct recording_switch){scan->now, order, scan->location, off});
    return scan_proceed(scan,
                        status == TRACE_OK ? switch_recording(scan, OFF_PAUSED, off) : status);
}

void scan_register_gaps(struct event_callbacks *callbacks)
{
    callbacks->MeasurementOnOff = on_switch;
}

static int compare_switches(const void *left, const void *right)
{
    const struct recording_switch *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

/* Where each thread switches for itself, the rank is paused until the last is back. */
bool scan_settle_switches(struct scan *scan)
{
    const struct definitions *defs = &scan->model->defs;
    uint32_t threads = 0;
    RANK_EACH_LOCATION (at, defs, scan->rank_number)
        threads += defs->locations.items[at].is_thread;
    if (threads < 2)
        return false;
    array_sort(&scan->switches, compare_switches);
    struct recording_switch last = {.location = NONE};
    size_t kept = 0, depth = 0;
    for (size_t i = 0; i < scan->switches.count; i++) {
        struct recording_switch next = scan->switches.items[i];
        bool repeats = next.location == last.location && next.off == last.off;
        last = next;
        if (!repeats && (next.off ? depth++ == 0 : depth && --depth == 0))
            scan->switches.items[kept++] = next;
    }
    scan->switches.count = kept;
    return kept;
}

trace_status scan_end_gaps(struct scan *scan)
{
    const struct location *location = &scan->model->defs.locations.items[scan->location];
    const struct process *process = &scan->model->defs.ranks.items[location->rank];
    struct timeline *line = scan->line;
    if (scan->paused & OFF_TOTALLED) /* its totals never came */
        scan->paused = (scan->paused & ~OFF_TOTALLED) | OFF_LOST;
    if (line->last_site == NONE && scan->location != process->first_location &&
        scan_thread_life(scan, scan->location)->first == UINT64_MAX) {
        /* A thread outside MPI and teams stands for no rank, and gets no pauses beyond its life. */
        scan->idle_since = later(scan->idle_since, line->first_event);
        return location->is_thread ? scan_pass_gaps(scan) : TRACE_OK;
    }
    TRACE_TRY(apply_switches(scan, UINT64_MAX));
    /* A rank of ours that lost all has no mark, and early mergers marked no journal's stop. */
    bool lost_all = process->end != RANK_END_UNKNOWN && !line->events &&
                    scan->location == process->first_location;
    if (lost_all || (process->end == RANK_STOPPED && !scan->model->marks_losses))
        TRACE_TRY(
            set_reason(scan, later(scan->last_visit, scan->model->defs.origin), OFF_LOST, true));
    const struct milestones *seen = &scan->milestones;
    bool is_over = seen->closed && !seen->closed_session && scan->idle_since >= seen->closing_leave;
    line->ends_unrecorded = scan->paused && !is_over;
    if (!line->ends_unrecorded)
        return TRACE_OK;
    scan->flaws[FLAW_LOST] += scan->paused & OFF_LOST && process->end != RANK_MISSING;
    scan->now = later(scan->now, scan->idle_since);
    return advance(scan, UINT64_MAX); /* run_fit_rank() gives it an end */
}

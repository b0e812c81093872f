/*
 * A pause holds for the whole rank, and another thread may end it than the one that began it. So
 * the state in which a window finds a thread depends on the switches of all, as in the reader.
 */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static OTF2_CallbackCode on_MeasurementOnOff(RECORD_PARAMETERS, OTF2_MeasurementMode mode)
{
    struct event_pass *pass = context;
    bool off = mode == OTF2_MEASUREMENT_OFF, is_accepted = pass_accept(pass, RECORD);
    if (pass_attribute(pass, attributes, ATTRIBUTE_TOTALLED, &(OTF2_AttributeValue){0})) {
        pass_switch_stretch(pass, attributes, off, is_accepted);
        return pass_callback_code(pass);
    }
    bool is_loss = pass_attribute(pass, attributes, ATTRIBUTE_LOST, &(OTF2_AttributeValue){0});
    bool is_early = !is_loss && pass->now < pass->cut->model.from;
    if (is_accepted && !is_early)
        PASS_WRITE(pass, MeasurementOnOff, mode);
    if (is_loss)
        pass->lost = off;
    /* An "on" with which a thread begins does not undo an "off" of the same instant. */
    uint64_t order = position == 1 && !off ? 0 : pass->switches->count + 1;
    if (is_early && !pass->writer)
        pass->status = array_push(pass->switches,
                                  (struct early_switch){pass->now, order, pass->location, off});
    return pass_callback_code(pass);
}

void pass_register_pauses(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(MeasurementOnOff);
}

static int compare_early_switches(const void *left, const void *right)
{
    const struct early_switch *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

void survey_pauses(struct cut *cut, uint32_t rank, early_switch_array *switches)
{
    array_sort(switches, compare_early_switches);
    struct location_plan *last_paused = NULL;
    for (size_t i = 0; i < switches->count; i++) {
        struct location_plan *plan = &cut->plans[switches->items[i].location];
        if (switches->items[i].off)
            last_paused = plan;
        else if (!plan->starts_paused && last_paused)
            plan = last_paused;
        plan->starts_paused = switches->items[i].off;
    }
    /* A thread that has ended gets no record in the window. */
    if (last_paused && last_paused->starts_paused && last_paused->last_event < cut->model.from)
        cut->plans[cut->model.defs.ranks.items[rank].first_location].starts_paused = true;
}

#include "viewer/export/vampir/pass.h"

static uint64_t number(const struct event_pass *pass, const OTF2_AttributeList *attributes,
                       enum attribute which)
{
    OTF2_AttributeValue value;
    return pass_attribute(pass, attributes, which, &value) ? value.uint64 : 0;
}

static void add_number(struct event_pass *pass, enum attribute which, uint64_t value)
{
    if (value)
        pass_add_attribute(pass, which, value);
}

static void replace_attribute(struct event_pass *pass, enum attribute which, uint64_t value)
{
    OTF2_AttributeList_RemoveAttribute(pass->attributes, pass->cut->globals.attributes[which]);
    pass_add_attribute(pass, which, value);
}

/* The part of a bin that lies between two times. Its ticks are spread over its totalled time. */
static struct timed_total bin_between(const struct stretch_plan *plan, struct timed_total bin,
                                      uint64_t begin, uint64_t end)
{
    begin = clamped(begin, bin.begin, bin.end);
    end = clamped(end, begin, bin.end);
    uint64_t part = gaps_inside(&plan->totalled, begin, end),
             whole = gaps_inside(&plan->totalled, bin.begin, bin.end);
    return (struct timed_total){begin, end, 0, part ? ticks_share(bin.mpi, part, whole) : 0,
                                part ? ticks_share(bin.unrecorded, part, whole) : 0};
}

static struct timed_total bins_between(const struct stretch_plan *plan, uint64_t begin,
                                       uint64_t end)
{
    struct timed_total sum = {.begin = begin, .end = end};
    ARRAY_EACH (bin, plan->bins) {
        struct timed_total part = bin_between(plan, *bin, begin, end);
        sum.mpi += part.mpi;
        sum.unrecorded += part.unrecorded;
    }
    return sum;
}

/* Gives the next record the figures of the open stretch's part in the window. */
static void add_share(struct event_pass *pass)
{
    const struct stretch_plan *plan = &pass->plan->stretches;
    struct timed_total whole = plan->stretches.items[pass->stretches.ended];
    uint64_t begin = clamped(pass->cut->model.from, whole.begin, pass->time);
    uint64_t length = pass->time - begin, all = whole.end - whole.begin;
    struct timed_total weight = bins_between(plan, begin, pass->time),
                       weights = bins_between(plan, whole.begin, whole.end);
    uint64_t unrecorded =
        earlier(length, weights.unrecorded
                            ? ticks_share(whole.unrecorded, weight.unrecorded, weights.unrecorded)
                            : ticks_share(whole.unrecorded, length, all));
    uint64_t mpi = weights.mpi ? ticks_share(whole.mpi, weight.mpi, weights.mpi)
                               : ticks_share(whole.mpi, length, all);
    OTF2_AttributeList_RemoveAllAttributes(pass->attributes);
    pass_add_attribute(pass, ATTRIBUTE_TOTALLED, 1);
    add_number(pass, ATTRIBUTE_CALLS, ticks_share(whole.count, length, all));
    add_number(pass, ATTRIBUTE_DURATION, earlier(mpi, length - unrecorded));
    add_number(pass, ATTRIBUTE_UNRECORDED, unrecorded);
}

/*
 * Scalasca and Pipit would take a stretch for the open region's own time. Regions that outlast it
 * begin within it, so only a visit from one record to the next nests with everything.
 */
void pass_name_stretch(struct event_pass *pass)
{
    uint64_t now = pass->time;
    if (!pass->stretches.is_open || !cut_names_stretches(pass->cut) ||
        pass->plan->last_event >= now)
        return;
    pass->time = pass->plan->last_event;
    PASS_WRITE(pass, Enter, pass->cut->layout.free_region);
    pass->time = now;
    PASS_WRITE(pass, Leave, pass->cut->layout.free_region);
}

static trace_status survey_stretch(struct event_pass *pass, const OTF2_AttributeList *attributes)
{
    struct stretch_plan *plan = &pass->plan->stretches;
    struct timed_total stretch = {pass->stretches.since, pass->now,
                                  number(pass, attributes, ATTRIBUTE_CALLS),
                                  number(pass, attributes, ATTRIBUTE_DURATION),
                                  number(pass, attributes, ATTRIBUTE_UNRECORDED)};
    TRACE_TRY(array_push(&plan->stretches, stretch));
    struct gap gap = {stretch.begin, stretch.end, gaps_inside(&plan->totalled, 0, UINT64_MAX)};
    return array_push(&plan->totalled, gap);
}

void pass_switch_stretch(struct event_pass *pass, const OTF2_AttributeList *attributes, bool off,
                         bool is_accepted)
{
    struct pass_stretches *own = &pass->stretches;
    if (off == own->is_open || pass->phase == AFTER_WINDOW)
        return;
    own->is_open = off;
    if (off) {
        own->since = pass->now;
        if (is_accepted)
            PASS_WRITE(pass, MeasurementOnOff, OTF2_MEASUREMENT_OFF);
        return;
    }
    if (!pass->writer) {
        pass->status = survey_stretch(pass, attributes);
    } else if (is_accepted && own->ended < pass->plan->stretches.stretches.count) {
        if (own->since < pass->cut->model.from)
            add_share(pass);
        PASS_WRITE(pass, MeasurementOnOff, OTF2_MEASUREMENT_ON);
    }
    own->ended++;
}

void pass_reopen_stretch(struct event_pass *pass)
{
    if (!pass->stretches.is_open)
        return;
    pass_add_attribute(pass, ATTRIBUTE_TOTALLED, 1);
    PASS_WRITE(pass, MeasurementOnOff, OTF2_MEASUREMENT_OFF);
}

void pass_close_stretch(struct event_pass *pass)
{
    if (!pass->stretches.is_open || pass->stretches.ended >= pass->plan->stretches.stretches.count)
        return;
    add_share(pass);
    PASS_WRITE(pass, MeasurementOnOff, OTF2_MEASUREMENT_ON);
}

static trace_status survey_row(struct event_pass *pass, timed_totals *rows, uint64_t count,
                               const OTF2_AttributeList *attributes)
{
    uint64_t first = earlier(number(pass, attributes, ATTRIBUTE_FIRST), pass->now);
    uint64_t last = earlier(number(pass, attributes, ATTRIBUTE_LAST), first);
    return array_push(rows, (struct timed_total){pass->now - first, pass->now - last, count,
                                                 number(pass, attributes, ATTRIBUTE_DURATION),
                                                 number(pass, attributes, ATTRIBUTE_UNRECORDED)});
}

/* A row's peer is a world rank. Returns whether that, and the counter that it names, remain. */
static bool renumber_row(struct event_pass *pass, const OTF2_AttributeList *attributes)
{
    const struct cut *cut = pass->cut;
    OTF2_AttributeValue value;
    if (pass_attribute(pass, attributes, ATTRIBUTE_METRIC, &value) &&
        renumbered(&cut->layout.metrics, value.metricRef) == NONE)
        return false;
    if (!pass_attribute(pass, attributes, ATTRIBUTE_PEER, &value) ||
        cut->selection.count == cut->model.defs.ranks.count)
        return true;
    if (value.uint32 >= cut->model.defs.ranks.count || cut->selection.number[value.uint32] == NONE)
        return false;
    replace_attribute(pass, ATTRIBUTE_PEER, cut->selection.number[value.uint32]);
    return true;
}

bool pass_keeps_row(struct event_pass *pass, enum totals_parameter kind, uint64_t count,
                    const OTF2_AttributeList *attributes)
{
    const struct model *model = &pass->cut->model;
    struct stretch_plan *plan = &pass->plan->stretches;
    if (!pass->writer) {
        if (kind == PARAMETER_BINS || kind == PARAMETER_SAMPLE_STRETCHES)
            pass->status = survey_row(pass, kind == PARAMETER_BINS ? &plan->bins : &plan->samples,
                                      count, attributes);
        return false;
    }
    if (model->windowed && kind < PARAMETER_OPEN_REQUEST)
        return false;
    if (number(pass, pass->attributes, ATTRIBUTE_FIRST) > pass->time - model->from)
        replace_attribute(pass, ATTRIBUTE_FIRST, pass->time - model->from);
    return renumber_row(pass, attributes);
}

static void write_row(struct event_pass *pass, enum totals_parameter kind, struct timed_total row)
{
    add_number(pass, ATTRIBUTE_FIRST, pass->time - row.begin);
    add_number(pass, ATTRIBUTE_LAST, pass->time - row.end);
    add_number(pass, ATTRIBUTE_DURATION, row.mpi);
    add_number(pass, ATTRIBUTE_UNRECORDED, row.unrecorded);
    PASS_WRITE(pass, ParameterUnsignedInt, pass->cut->globals.row_parameters[kind], row.count);
}

void pass_write_timed_rows(struct event_pass *pass)
{
    const struct model *model = &pass->cut->model;
    const struct stretch_plan *plan = &pass->plan->stretches;
    if (!model->windowed || pass->phase == BEFORE_WINDOW)
        return;
    OTF2_AttributeList_RemoveAllAttributes(pass->attributes);
    ARRAY_EACH (bin, plan->bins) {
        struct timed_total part = bin_between(plan, *bin, model->from, pass->time);
        if (part.mpi || part.unrecorded)
            write_row(pass, PARAMETER_BINS, part);
    }
    ARRAY_EACH (samples, plan->samples) {
        const struct construct_total span = {.begin = samples->begin, .end = samples->end};
        struct timed_total part = {clamped(span.begin, model->from, pass->time),
                                   clamped(span.end, model->from, pass->time),
                                   .count =
                                       total_share(&span, samples->count, model->from, model->to)};
        if (part.count)
            write_row(pass, PARAMETER_SAMPLE_STRETCHES, part);
    }
}

void stretch_plan_free(struct stretch_plan *plan)
{
    array_free(&plan->stretches);
    array_free(&plan->bins);
    array_free(&plan->samples);
    array_free(&plan->totalled);
}

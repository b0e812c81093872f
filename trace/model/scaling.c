#include "trace/model/scaling.h"

bool call_is_unmatched(const struct rank *rank, const struct timeline *line,
                       const struct call *call)
{
    uint32_t index = call - rank->calls.items;
    const uint32_t *found = line->totals.unmatched.items;
    size_t count = line->totals.unmatched.count;
    for (; count > 1; count -= count / 2) /* as in thread_totals_of_site() */
        found += found[count / 2] <= index ? count / 2 : 0;
    return count && *found == index;
}

/* A damaged trace can hold any total. */
static uint64_t whole_ticks(double ticks)
{
    return ticks < 0x1p60 ? (uint64_t)ticks : UINT64_C(1) << 60;
}

/* The totals that a call speaks for, or NULL. One that never returned is like no other. */
static struct site_total *totals_of_call(const struct model *model, const struct timeline *line,
                                         const struct call *call)
{
    return call->unfinished ? NULL : thread_totals_of_site(&line->totals, call_site(model, call));
}

struct scaled_ticks call_scale_slowly(const struct model *model, const struct rank *rank,
                                      const struct timeline *line, const struct call *call,
                                      uint64_t ticks)
{
    const struct site_total *site = totals_of_call(model, line, call);
    if (call_is_unmatched(rank, line, call))
        return (struct scaled_ticks){0, 0};
    uint64_t end = call->enter + ticks;
    double further = site ? site->per_further_tick * model_further(model, call->enter, end) +
                                site->per_tick * ticks
                          : 0;
    return (struct scaled_ticks){ticks + whole_ticks(further),
                                 model_recorded(model, call->enter, end) +
                                     whole_ticks(further * line->totals.judged_share)};
}

uint64_t call_scale_count(const struct model *model, const struct rank *rank,
                          const struct timeline *line, const struct call *call)
{
    const struct site_total *site = totals_of_call(model, line, call);
    if (!site)
        return 1;
    if (call_is_unmatched(rank, line, call))
        return 0;
    double rounding = 0x1p-64 * hash_combine(call->enter, call->leave);
    return 1 +
           whole_ticks(site->per_further_call * model_further(model, call->enter, call->enter + 1) +
                       site->per_call + rounding);
}

/* Each scale holds what there is to go by, and becomes what one of those stands for. */
static void divide(double totalled, double *per_further, double *per_own)
{
    *per_own = *per_own && !*per_further ? totalled / *per_own : 0;
    *per_further = *per_further ? totalled / *per_further : 0;
}

static trace_status add_unmatched(const struct model *model, const struct rank *rank,
                                  struct thread_totals *totals)
{
    ARRAY_EACH (index, totals->unmatched) {
        const struct call *call = &rank->calls.items[*index];
        TRACE_TRY(array_push(
            &totals->sites,
            (struct site_total){call_site(model, call), .unmatched = call->leave - call->enter}));
    }
    thread_totals_join_sites(totals);
    return TRACE_OK;
}

trace_status timeline_find_scales(const struct model *model, const struct rank *rank,
                                  struct timeline *line)
{
    struct thread_totals *totals = &line->totals;
    TRACE_TRY(add_unmatched(model, rank, totals));
    uint64_t mpi = thread_totals_between(totals, model->from, model->to).mpi;
    uint64_t judged = thread_totals_outside(totals, &model->unrecorded, rank->begin, rank->end).mpi;
    totals->judged_share = mpi ? (double)judged / mpi : 1;
    for (uint32_t i = line->first_call; totals->sites.count && i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        struct site_total *site = totals_of_call(model, line, call);
        if (!site || call_is_unmatched(rank, line, call))
            continue;
        site->per_further_tick += model_further(model, call->enter, call->leave);
        site->per_tick += call->leave - call->enter;
        site->per_further_call +=
            model_further(model, call->enter, call->enter + 1) * call_count(rank, i);
        site->per_call += call_count(rank, i);
    }
    ARRAY_EACH (site, totals->sites) {
        divide((double)site->ticks + site->unmatched, &site->per_further_tick, &site->per_tick);
        divide(site->calls, &site->per_further_call, &site->per_call);
    }
    return TRACE_OK;
}

uint64_t site_total_unsampled(const struct model *model, const struct site_total *total)
{
    enum mpi_group group = site_region(model, total->site)->group;
    return total->per_further_tick || total->per_tick || group == GROUP_INIT ||
                   group == GROUP_FINALIZE
               ? 0
               : total->ticks + total->unmatched;
}

uint64_t timeline_unsampled(const struct model *model, const struct timeline *line, uint32_t *site)
{
    uint64_t sum = 0, most = 0;
    *site = NONE;
    ARRAY_EACH (total, line->totals.sites) {
        uint64_t ticks = site_total_unsampled(model, total);
        sum += ticks;
        *site = ticks > most ? total->site : *site;
        most = later(most, ticks);
    }
    return sum;
}

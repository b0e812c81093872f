#include <string.h>

#include "trace/read/scan.h"

struct thread_life *scan_thread_life(const struct scan *scan, uint32_t location)
{
    uint32_t first = scan->model->defs.ranks.items[scan->rank_number].first_location;
    return &scan->teams.threads.items[location - first];
}

void scan_note_member(struct scan *scan, uint32_t location, uint32_t index, uint64_t begin,
                      uint64_t end)
{
    struct thread_life *thread = scan_thread_life(scan, location);
    if (begin < thread->first) {
        thread->first = begin;
        thread->index = index;
    }
    thread->last = later(thread->last, end);
}

uint32_t scan_note_fork(struct scan *scan, uint32_t size)
{
    struct thread_life *thread = scan_thread_life(scan, scan->location);
    const struct team_part *outer = team_scan_part(&scan->teams);
    uint64_t all = scan->teams.threads.count;
    uint32_t helpers = earlier((outer ? outer->helpers : 0) + (size ? size - 1 : all), all);
    thread->most_helpers = later(thread->most_helpers, helpers);
    return helpers;
}

static struct entered_construct *innermost(const struct team_scan *teams)
{
    return teams->stack.count ? &teams->stack.items[teams->stack.count - 1] : NULL;
}

/* Gives the time since the last span to a construct, or with NULL leaves it to teams.c. */
static trace_status add_span(struct scan *scan, struct entered_construct *construct, uint64_t until)
{
    uint64_t begin = later(scan->teams.since, scan->model->from);
    uint64_t end = earlier(until, scan->model->to);
    scan->teams.since = later(scan->teams.since, until);
    if (!construct || begin >= end)
        return TRACE_OK;
    bool continued = construct->has_span;
    construct->has_span = true;
    return array_push(&scan->line->spans,
                      (struct thread_span){begin, end, construct->state, construct->part,
                                           construct->region, construct->context, NONE, 0,
                                           continued});
}

/* The runtime's own time on the thread that forks: before it starts its part, and after. */
static trace_status add_latency(struct scan *scan, uint32_t part)
{
    return add_span(scan, &(struct entered_construct){THREAD_IDLE, NONE, NONE, .part = part},
                    scan->now);
}

/* The nearest part on either side of the window stays, since its fork may reach into it. */
static void drop_distant_parts(struct scan *scan, uint64_t begin)
{
    struct team_scan *teams = &scan->teams;
    if (begin < scan->model->from)
        teams->parts.count = scan_thread_life(scan, scan->location)->first_part;
    else if (teams->kept_parts != NONE)
        teams->parts.count = teams->kept_parts;
    else if (begin >= scan->model->to)
        teams->kept_parts = teams->parts.count + 1;
}

/* The fork or the team may be missing: where records were lost, and in other tools' traces. */
static bool forks_team(const struct scan *scan, uint32_t index, uint32_t outer)
{
    if (scan->teams.forked != UINT64_MAX || outer != NONE)
        return true;
    return index == NONE
               ? scan->location == scan->model->defs.ranks.items[scan->rank_number].first_location
               : index == 0;
}

static trace_status begin_part(struct scan *scan, struct entered_construct *construct)
{
    struct team_scan *teams = &scan->teams;
    struct thread_life *thread = scan_thread_life(scan, scan->location);
    struct team_part part = {.begin = clamped(teams->forked, teams->since, scan->now),
                             .region = construct->region,
                             .context = construct->context,
                             .team = teams->team,
                             .index =
                                 global_defs_team_index(scan->globals, teams->team, scan->location),
                             .location = scan->location,
                             .outer = construct->part,
                             .fork = NONE};
    part.forks = forks_team(scan, part.index, part.outer);
    if (part.index == NONE)
        part.index = part.forks ? 0 : thread - teams->threads.items;
    if (part.forks)
        part.helpers = scan_note_fork(scan, global_defs_team_size(scan->globals, part.team));
    thread->is_primary |= part.forks && part.outer == NONE;
    teams->has_nesting |= part.outer != NONE;
    teams->guesses_teams |= part.team == NONE && scan->globals->attributes[ATTRIBUTE_SITE] == NONE;
    teams->forked = UINT64_MAX;
    teams->team = NONE;
    scan_note_member(scan, scan->location, part.index, part.begin, scan->now);
    TRACE_TRY(add_span(scan, innermost(teams), part.begin));
    if (part.outer == NONE)
        drop_distant_parts(scan, part.begin);
    else
        TRACE_TRY(team_paths_note_nesting(&scan->site_table->team_paths, team_scan_part(teams),
                                          part.context));
    if (teams->parts.count >= LIMIT_RECORDS)
        return trace_fail("the threads of rank %u enter parallel regions more than %u times, which "
                          "is the limit; take a window with --from and --to",
                          scan->rank_number, LIMIT_RECORDS);
    construct->begins_part = true;
    construct->part = teams->parts.count;
    TRACE_TRY(array_push(&teams->parts, part));
    thread->parts = teams->parts.count - thread->first_part;
    return add_latency(scan, construct->part);
}

trace_status scan_enter_construct(struct scan *scan, uint32_t region, uint32_t context)
{
    struct team_scan *teams = &scan->teams;
    const struct entered_construct *around = innermost(teams);
    enum region_kind kind = scan->model->defs.regions.items[region].kind;
    bool waits = kind == REGION_THREAD_WAIT || kind == REGION_LOCK_WAIT;
    struct entered_construct construct = {waits ? THREAD_WAITING : THREAD_WORKING, region,
                                          global_defs_index(scan->globals, DEF_CONTEXT, context),
                                          around ? around->part : NONE, .enter = scan->now};
    teams->unjoined = NONE;
    teams->has_constructs = true;
    if (kind == REGION_PARALLEL) {
        TRACE_TRY(begin_part(scan, &construct));
    } else if (kind == REGION_CONSTRUCT && around && around->state == THREAD_WORKING) {
        /* A loop or the like changes nothing. */
        construct = *around;
        construct.begins_part = false;
    } else {
        TRACE_TRY(add_span(scan, innermost(teams), scan->now));
    }
    if (kind == REGION_CONSTRUCT && around && around->state != THREAD_WORKING) {
        /* The block of a critical section. */
        const struct team_part *part = team_scan_part(teams);
        construct.region = part ? part->region : NONE;
        construct.context = part ? part->context : NONE;
    }
    if (kind == REGION_LOCK_WAIT)
        teams->last_wait = (struct held_lock){0, region, construct.context};
    return array_push(&teams->stack, construct);
}

/* The first construct that is cut off is the innermost. */
static void note_stop(struct scan *scan, const struct entered_construct *construct)
{
    const struct team_part *part = team_scan_part(&scan->teams);
    struct thread_stop *stop = &scan->line->stop;
    bool waits = construct->state == THREAD_WAITING;
    if (stop->in_construct)
        return;
    stop->in_construct = true;
    stop->since = construct->enter;
    stop->region = waits ? construct->region : NONE;
    stop->context = waits ? construct->context : NONE;
    stop->parallel_region = part ? part->region : NONE;
    stop->parallel_context = part ? part->context : NONE;
}

trace_status scan_leave_construct(struct scan *scan, bool unfinished)
{
    struct team_scan *teams = &scan->teams;
    struct entered_construct *construct = innermost(teams);
    struct entered_construct *around = teams->stack.count > 1 ? construct - 1 : NULL;
    if (unfinished)
        note_stop(scan, construct);
    else
        scan->line->stop.in_construct = false;
    if (around && !construct->begins_part && around->state == construct->state &&
        around->region == construct->region && around->enter == construct->enter)
        around->has_span |= construct->has_span;
    else
        TRACE_TRY(add_span(scan, construct, scan->now));
    teams->stack.count--;
    teams->unjoined = NONE;
    if (!construct->begins_part)
        return TRACE_OK;
    struct team_part *part = &teams->parts.items[construct->part];
    part->end = scan->now;
    teams->unjoined = part->forks ? construct->part : NONE;
    scan_note_member(scan, scan->location, part->index, part->begin, part->end);
    return TRACE_OK;
}

static OTF2_CallbackCode on_fork(EVENT_PARAMETERS, OTF2_Paradigm paradigm, uint32_t requested)
{
    (void)requested;
    struct scan *scan = context;
    scan_clock(scan, time);
    if (paradigm == OTF2_PARADIGM_OPENMP) {
        scan->teams.forked = scan->now;
        scan->teams.has_forks = true;
    }
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_join(EVENT_PARAMETERS, OTF2_Paradigm paradigm)
{
    struct scan *scan = context;
    uint32_t part = scan->teams.unjoined;
    scan_clock(scan, time);
    if (paradigm != OTF2_PARADIGM_OPENMP)
        return OTF2_CALLBACK_SUCCESS;
    scan->teams.unjoined = NONE;
    scan->teams.forked = UINT64_MAX;
    if (part == NONE)
        return OTF2_CALLBACK_SUCCESS;
    scan->teams.parts.items[part].end = scan->now;
    scan_note_member(scan, scan->location, 0, scan->now, scan->now);
    return scan_proceed(scan, add_latency(scan, part));
}

static OTF2_CallbackCode on_team_begin(EVENT_PARAMETERS, OTF2_CommRef team)
{
    struct scan *scan = context;
    scan_clock(scan, time);
    scan->teams.team = team;
    return OTF2_CALLBACK_SUCCESS;
}

static void show_locks(struct scan *scan)
{
    const struct team_scan *teams = &scan->teams;
    struct thread_stop *stop = &scan->line->stop;
    stop->locks = teams->locks.count;
    if (stop->locks) {
        stop->lock_region = teams->locks.items[stop->locks - 1].region;
        stop->lock_context = teams->locks.items[stop->locks - 1].context;
    }
}

static OTF2_CallbackCode on_acquire(EVENT_PARAMETERS, OTF2_Paradigm paradigm, uint32_t lock,
                                    uint32_t order)
{
    enum { MOST_HELD_LOCKS = 64 };
    (void)order;
    struct scan *scan = context;
    struct team_scan *teams = &scan->teams;
    scan_clock(scan, time);
    if (paradigm != OTF2_PARADIGM_OPENMP || teams->locks.count == MOST_HELD_LOCKS)
        return OTF2_CALLBACK_SUCCESS;
    teams->last_wait.id = lock;
    trace_status status = array_push(&teams->locks, teams->last_wait);
    teams->last_wait = (struct held_lock){0, NONE, NONE};
    show_locks(scan);
    return scan_proceed(scan, status);
}

static OTF2_CallbackCode on_release(EVENT_PARAMETERS, OTF2_Paradigm paradigm, uint32_t lock,
                                    uint32_t order)
{
    (void)order;
    struct scan *scan = context;
    struct held_lock *locks = scan->teams.locks.items;
    size_t count = scan->teams.locks.count, after = count;
    scan_clock(scan, time);
    while (after > 0 && locks[after - 1].id != lock)
        after--;
    if (paradigm == OTF2_PARADIGM_OPENMP && after > 0) {
        memmove(locks + after - 1, locks + after, (count - after) * sizeof *locks);
        scan->teams.locks.count--;
        show_locks(scan);
    }
    return OTF2_CALLBACK_SUCCESS;
}

void scan_register_teams(struct event_callbacks *callbacks)
{
    callbacks->ThreadFork = on_fork;
    callbacks->ThreadJoin = on_join;
    callbacks->ThreadTeamBegin = on_team_begin;
    callbacks->ThreadAcquireLock = on_acquire;
    callbacks->ThreadReleaseLock = on_release;
}

/* A cut lists each member's life in the original. See docs/otf2.md. */
static void take_lives_of_original(struct scan *scan, const char *text)
{
    enum { PLACE, FIRST, LAST, INDEX, IS_PRIMARY, HELPERS, FIELDS };
    uint32_t first_location = scan->model->defs.ranks.items[scan->rank_number].first_location;
    for (char *end = NULL; text && *text; text = end + 1) {
        uint64_t fields[FIELDS];
        for (int i = 0; i < FIELDS; i++, text = end)
            fields[i] = strtoull(text, &end, 10);
        uint64_t location = first_location + fields[PLACE];
        if (*end != ';' || fields[PLACE] >= scan->teams.threads.count ||
            fields[INDEX] >= scan->teams.threads.count || fields[FIRST] > fields[LAST] ||
            !scan->model->defs.locations.items[location].is_thread)
            return;
        scan_note_member(scan, location, fields[INDEX], fields[FIRST], fields[LAST]);
        struct thread_life *thread = scan_thread_life(scan, location);
        thread->is_primary |= fields[IS_PRIMARY] != 0;
        thread->most_helpers = earlier(fields[HELPERS], scan->teams.threads.count);
    }
}

trace_status scan_begin_teams(struct scan *scan)
{
    struct team_scan *teams = &scan->teams;
    uint32_t locations = scan->model->defs.ranks.items[scan->rank_number].locations;
    teams->parts.count = teams->threads.count = 0;
    teams->has_forks = teams->has_constructs = teams->has_nesting = teams->guesses_teams = false;
    for (uint32_t i = 0; i < locations; i++)
        TRACE_TRY(array_push(
            &teams->threads,
            (struct thread_life){.first = UINT64_MAX, .index = NONE, .is_primary = i == 0}));
    if (!teams->is_off)
        take_lives_of_original(
            scan, definitions_property(&scan->model->defs, scan->rank_number, PROPERTY_IN_TEAMS));
    return TRACE_OK;
}

void scan_begin_thread(struct scan *scan)
{
    struct team_scan *teams = &scan->teams;
    scan_thread_life(scan, scan->location)->first_part = teams->parts.count;
    scan->line->team_index = NONE;
    teams->stack.count = teams->locks.count = teams->tasks.count = teams->frames.count = 0;
    teams->since = teams->task = 0;
    teams->forked = UINT64_MAX;
    teams->team = teams->unjoined = teams->kept_parts = NONE;
    teams->last_wait = (struct held_lock){0, NONE, NONE};
    teams->has_total = false;
}

void team_scan_free(struct team_scan *teams)
{
    array_free(&teams->parts);
    array_free(&teams->threads);
    array_free(&teams->stack);
    array_free(&teams->locks);
    array_free(&teams->tasks);
    array_free(&teams->frames);
}

/*
 * Follows call sites and lines from the reference to another run: first the functions that hold
 * them, by name and file, and then the calls within each, through pairing.h.
 */
#include <string.h>

#include "trace/base/keyed_array.h"
#include "viewer/report/compare.h"
#include "viewer/report/pairing.h"

/* The calls at one place. `partner` is as in pairing.h, but an index among all places. */
struct place_total {
    struct compared_place place;
    struct compared_calls sum;
    uint32_t partner;
    bool climbed; /* some of its calls have a line of the user's further out */
    bool could_climb;
};

/* A function's range of the places. */
struct caller_group {
    uint32_t first, end;
    uint32_t partner;
};

struct compared_side {
    const struct compared_run *run;
    ARRAY(struct place_total) places;
    ARRAY(struct caller_group) groups;
};

struct place_match {
    const struct run_comparison *comparison;
    struct compared_side sides[2];
    struct pool kinds;
};

static int order_callers(const struct compared_place *a, const struct compared_place *b)
{
    int order = COMPARE(a->caller_key, b->caller_key);
    order = order ? order : COMPARE(a->file, b->file);
    return order ? order : COMPARE(a->module, b->module);
}

/* Also for a struct place_total. */
static int order_places(const void *left, const void *right)
{
    const struct compared_place *a = left, *b = right;
    int order = order_callers(a, b);
    order = order ? order : COMPARE(a->position, b->position);
    order = order ? order : COMPARE(a->function, b->function);
    return order ? order : COMPARE(a->via, b->via);
}

/* Adds up the places that are one, and finds each function's range. */
static trace_status group_places(struct compared_side *side)
{
    struct place_total *all = side->places.items;
    size_t kept = 0;
    array_sort(&side->places, order_places);
    for (size_t i = 0; i < side->places.count; i++) {
        if (kept && order_places(&all[kept - 1], &all[i]) == 0) {
            compared_calls_add(&all[kept - 1].sum, all[i].sum);
            all[kept - 1].climbed |= all[i].climbed;
            all[kept - 1].could_climb |= all[i].could_climb;
            continue;
        }
        if (!kept || order_callers(&all[kept - 1].place, &all[i].place) != 0)
            TRACE_TRY(array_push(&side->groups, (struct caller_group){kept, kept, NONE}));
        all[kept++] = all[i];
        side->groups.items[side->groups.count - 1].end = kept;
    }
    side->places.count = kept;
    return TRACE_OK;
}

static const struct compared_place *place_of_group(const struct compared_side *side, size_t group)
{
    return &side->places.items[side->groups.items[group].first].place;
}

/* How many of their last parts two paths share. Those of one build share the most. */
static size_t shared_parts(const struct run_comparison *comparison, uint32_t one, uint32_t other)
{
    if (one == NONE || other == NONE || one == other)
        return one == other ? SIZE_MAX : 0;
    const char *a = pool_text(&comparison->names, one), *b = pool_text(&comparison->names, other);
    size_t parts = 0, i = strlen(a), j = strlen(b);
    for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
        parts += a[i - 1] == '/';
    return parts + ((!i || !j) && (!i || a[i - 1] == '/') && (!j || b[j - 1] == '/'));
}

/* The unpaired function of the other run with this name and the most alike file, if it is one. */
static uint32_t likest_group(const struct place_match *match, int side, size_t group)
{
    const struct compared_side *other = &match->sides[!side];
    const struct compared_place *place = place_of_group(&match->sides[side], group);
    uint32_t best = NONE;
    size_t most = 0, ties = 0;
    for (size_t i = 0; i < other->groups.count; i++) {
        const struct compared_place *candidate = place_of_group(other, i);
        if (candidate->caller_key != place->caller_key || other->groups.items[i].partner != NONE)
            continue;
        size_t parts = place->file == NONE && candidate->file == NONE
                           ? shared_parts(match->comparison, place->module, candidate->module)
                           : shared_parts(match->comparison, place->file, candidate->file);
        if (best == NONE || parts > most)
            best = i, most = parts, ties = 0;
        else
            ties += parts == most;
    }
    return ties ? NONE : best;
}

static void pair_groups(struct place_match *match)
{
    struct caller_group *before = match->sides[0].groups.items,
                        *after = match->sides[1].groups.items;
    for (bool found = true; found;) {
        found = false;
        for (size_t i = 0; i < match->sides[0].groups.count; i++) {
            uint32_t j = before[i].partner == NONE ? likest_group(match, 0, i) : NONE;
            if (j == NONE || likest_group(match, 1, j) != i)
                continue;
            before[i].partner = j;
            after[j].partner = i;
            found = true;
        }
    }
}

/* The function that starts next in the file, after this one's last call; or NULL. */
static const struct compared_function *next_function(const struct compared_run *run,
                                                     const struct compared_place *last)
{
    const struct compared_function *next = NULL;
    for (size_t i = 0; i < run->declared.count; i++) {
        const struct compared_function *at = &run->declared.items[i];
        if (at->file == last->file && at->line > last->position && (!next || at->line < next->line))
            next = at;
    }
    return next;
}

static trace_status pair_calls(struct place_match *match, const struct caller_group groups[2],
                               struct paired_call *calls)
{
    struct call_sequence sequences[2];
    const struct compared_function *next[2];
    for (int side = 0; side < 2; side++) {
        const struct place_total *first = &match->sides[side].places.items[groups[side].first];
        size_t count = groups[side].end - groups[side].first;
        for (size_t i = 0; i < count; i++) {
            uint32_t key[] = {first[i].place.function, first[i].place.via};
            calls[i] = (struct paired_call){.position = first[i].place.position,
                                            .calls = first[i].sum.calls};
            TRACE_TRY(pool_intern(&match->kinds, key, sizeof key, &calls[i].kind));
        }
        sequences[side] = (struct call_sequence){calls, count, first->place.file != NONE,
                                                 .first_line = first->place.caller_line};
        next[side] = next_function(match->sides[side].run, &first[count - 1].place);
        calls += count;
    }
    for (int side = 0; side < 2 && next[0] && next[1] && next[0]->name == next[1]->name; side++)
        sequences[side].end_line = next[side]->line;
    TRACE_TRY(pairing_find(sequences[0], sequences[1]));
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < sequences[side].count; i++) {
            uint32_t partner = sequences[side].items[i].partner;
            match->sides[side].places.items[groups[side].first + i].partner =
                partner < PARTNER_UNCLEAR ? groups[!side].first + partner : partner;
        }
    return TRACE_OK;
}

static trace_status pair_places(struct place_match *match)
{
    struct compared_side *sides = match->sides;
    TRACE_TRY(group_places(&sides[0]));
    TRACE_TRY(group_places(&sides[1]));
    pair_groups(match);
    struct paired_call *calls;
    trace_status status = allocate_items(calls, sides[0].places.count + sides[1].places.count);
    for (size_t i = 0; i < sides[0].groups.count && status == TRACE_OK; i++) {
        struct caller_group group = sides[0].groups.items[i];
        if (group.partner != NONE)
            status = pair_calls(
                match, (struct caller_group[]){group, sides[1].groups.items[group.partner]}, calls);
    }
    free(calls);
    return status;
}

/*
 * Whether a site's line of the user's has no counterpart, since the other run stops at the direct
 * caller there. A trace that holds only direct callers does so everywhere.
 */
static bool other_stops(const struct place_match *direct, int side,
                        const struct compared_site *site, struct short_stops *why)
{
    const struct compared_side *own = &direct->sides[side];
    const struct place_total *found =
        bsearch(&site->direct, own->places.items, own->places.count, sizeof *found, order_places);
    if (found->partner >= PARTNER_UNCLEAR)
        return false;
    const struct place_total *other = &direct->sides[!side].places.items[found->partner];
    if (other->climbed)
        return false;
    if (other->could_climb && site->direct.caller != NONE)
        why->wrapper = site->direct.caller;
    else
        why->lacks_path = true;
    return true;
}

/* With the match of the direct callers, it lists the user's lines. */
static trace_status list_places(struct place_match *match, const struct place_match *direct,
                                bool of_files, struct short_stops *stopped_short)
{
    for (int side = 0; side < 2; side++) {
        const struct compared_run *run = match->sides[side].run;
        for (size_t i = 0; i < run->sites.count; i++) {
            const struct compared_site *site = &run->sites.items[i];
            if (site->is_of_file != of_files)
                continue;
            bool stops = direct && site->climbs && other_stops(direct, side, site, stopped_short);
            TRACE_TRY(
                array_push(&match->sides[side].places,
                           (struct place_total){direct && !stops ? site->own : site->direct,
                                                site->sum, NONE, site->climbs, site->could_climb}));
        }
    }
    return pair_places(match);
}

/* Calls that cannot be told apart are one row, for each function and kind. */
static trace_status add_unclear(const struct place_match *match, int side, uint32_t group,
                                const struct place_total *total, struct map *rows,
                                place_changes *changes)
{
    uint64_t key = hash_combine(side ? match->sides[1].groups.items[group].partner : group,
                                (uint64_t)total->place.function << 32 | total->place.via);
    if (map_get(rows, key) == MAP_ABSENT) {
        TRACE_TRY(map_put(rows, key, changes->count));
        TRACE_TRY(array_push(changes, (struct place_change){.run = match->sides[1].run}));
    }
    struct place_change *change = &changes->items[map_get(rows, key)];
    change->is_unclear = true;
    change->places[side] = total->place;
    change->place_counts[side]++;
    compared_calls_add(&change->sums[side], total->sum);
    return TRACE_OK;
}

static trace_status add_change(const struct place_match *match, int side,
                               const struct place_total *total, place_changes *changes)
{
    struct place_change change = {.run = match->sides[1].run};
    const struct place_total *totals[2] = {NULL, NULL};
    totals[side] = total;
    if (total->partner != NONE)
        totals[!side] = &match->sides[!side].places.items[total->partner];
    for (int i = 0; i < 2; i++)
        if (totals[i]) {
            change.places[i] = totals[i]->place;
            change.sums[i] = totals[i]->sum;
            change.place_counts[i] = 1;
        }
    return array_push(changes, change);
}

static trace_status list_changes(const struct place_match *match, struct map *unclear,
                                 place_changes *changes)
{
    for (int side = 0; side < 2; side++) {
        const struct compared_side *own = &match->sides[side];
        for (uint32_t i = 0, group = 0; i < own->places.count; i++) {
            const struct place_total *total = &own->places.items[i];
            group += i == own->groups.items[group].end;
            if (total->partner == PARTNER_UNCLEAR)
                TRACE_TRY(add_unclear(match, side, group, total, unclear, changes));
            else if (side == 0 || total->partner == NONE)
                TRACE_TRY(add_change(match, side, total, changes));
        }
    }
    return TRACE_OK;
}

static void free_match(struct place_match *match)
{
    for (int side = 0; side < 2; side++) {
        array_free(&match->sides[side].places);
        array_free(&match->sides[side].groups);
    }
    pool_free(&match->kinds);
}

trace_status compare_places(const struct run_comparison *comparison, const struct compared_run *run,
                            enum compare_table table, place_changes *changes,
                            struct short_stops *stopped_short)
{
    struct place_match direct = {comparison,
                                 .sides = {{.run = comparison->runs.items}, {.run = run}}},
                       own = direct;
    struct map unclear = {0};
    trace_status status = list_places(&direct, NULL, table == COMPARE_FILE_LINES, stopped_short);
    if (status == TRACE_OK && table == COMPARE_LINES)
        status = list_places(&own, &direct, false, stopped_short);
    if (status == TRACE_OK)
        status = list_changes(table == COMPARE_LINES ? &own : &direct, &unclear, changes);
    map_free(&unclear);
    free_match(&direct);
    free_match(&own);
    return status;
}

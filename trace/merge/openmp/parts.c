/* Finds the fork of each worker's part: by the forking thread, the depth and the time. */
#include "trace/base/order.h"
#include "trace/merge/openmp/teams.h"

/* So that no journal can make the search for one part long. */
enum { MOST_STEPS = 64 };

enum { LONGEST_TOTALLED_NS = 2000000 }; /* above all that the tracer calls tiny */

/* The index after the forker's last fork that is not later. Successive parts are close together. */
static uint64_t forks_until(struct rank_teams *teams, struct logged_thread *forker, uint64_t time)
{
    uint64_t first = forker->first.fork, end = forker[1].first.fork;
    uint64_t low = clamped(forker->last_found, first, end), high = low;
    for (uint64_t jump = 1; low > first && teams_fork(teams, low - 1)->begin > time; jump *= 2) {
        high = low - 1;
        low -= earlier(jump, low - first);
    }
    for (uint64_t jump = 1; high < end && teams_fork(teams, high)->begin <= time; jump *= 2) {
        low = high + 1;
        high += earlier(jump, end - high);
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (teams_fork(teams, middle)->begin > time)
            high = middle;
        else
            low = middle + 1;
    }
    return forker->last_found = low;
}

/* The forking thread may have gone on to fork teams within that of the part. */
static uint64_t fork_at_depth(struct rank_teams *teams, uint64_t index, uint32_t depth)
{
    for (unsigned step = 0; index != TEAMS_NONE && step < MOST_STEPS; step++) {
        const struct logged_fork *fork = teams_fork(teams, index);
        if (fork->size && fork->depth <= depth)
            return index;
        index = fork->outer;
    }
    return TEAMS_NONE;
}

static bool could_be_worker(const struct logged_fork *fork, const struct logged_team_part *part,
                            uint32_t thread)
{
    return fork->body == part->body && fork->depth == part->depth && fork->size == part->size &&
           part->index != 0 && part->index < fork->size && fork->thread != thread;
}

static void count_workers_within(struct rank_teams *teams, uint32_t thread)
{
    const struct logged_thread *own = &teams->threads[thread];
    uint64_t counted = TEAMS_NONE;
    for (uint64_t i = own->first.part; i < own[1].first.part; i++) {
        const struct logged_team_part *part = teams_part(teams, i);
        size_t forker_index = rank_find_thread(teams->rank, part->forker);
        if (part->kind != PART_OF_WORKER || forker_index == teams->rank->threads.count)
            continue;
        struct logged_thread *forker = &teams->threads[forker_index];
        uint64_t next = forks_until(teams, forker, part->begin);
        uint64_t index =
            fork_at_depth(teams, next > forker->first.fork ? next - 1 : TEAMS_NONE, part->depth);
        if (index == TEAMS_NONE || index == counted)
            continue;
        const struct logged_fork *fork = teams_fork(teams, index);
        if (part->begin <= fork->end && could_be_worker(fork, part, thread))
            ((struct logged_fork *)paged_change(&teams->forks, counted = index))->within++;
    }
}

/*
 * How far the part begins outside a fork that it could belong to, or else UINT64_MAX. `after` is
 * when the thread's next part begins.
 */
static uint64_t distance_to(struct rank_teams *teams, uint64_t index,
                            const struct logged_team_part *part, uint32_t thread, uint64_t after)
{
    if (index == TEAMS_NONE)
        return UINT64_MAX;
    const struct logged_fork *fork = teams_fork(teams, index);
    if (!could_be_worker(fork, part, thread) || fork->last_member == thread + 1 ||
        part->before > fork->end)
        return UINT64_MAX;
    uint64_t distance = later(fork->begin, part->begin) - earlier(fork->end, part->begin);
    /* If other threads fill the team, no clock is skewed: the part is of a totalled execution. */
    bool may_be_within = !distance || part->before >= fork->begin || after <= fork->end;
    return may_be_within || fork->within < fork->size - 1 ? distance : UINT64_MAX;
}

static bool is_in_stretch(const struct recorded_rank *rank, uint32_t thread, uint64_t time)
{
    const struct journal_stream *stream =
        journal_find_stream(&rank->journal, JOURNAL_STREAM_CALLS, thread);
    size_t low = 0, count = stream ? stream->stretches.count : 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (clock_to_ns(&rank->clock, stream->stretches.items[middle].end) + TEAMS_SKEW_NS < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count &&
           clock_to_ns(&rank->clock, stream->stretches.items[low].begin) <= time + TEAMS_SKEW_NS;
}

/* Returns false, with the part unchanged, if that needs the forks' `within`. */
static bool match_part(struct rank_teams *teams, struct logged_team_part *part, uint32_t thread,
                       uint64_t after)
{
    size_t forker_index = rank_find_thread(teams->rank, part->forker);
    if (forker_index == teams->rank->threads.count) {
        part->kind = PART_WITHOUT_TEAM;
        return true;
    }
    struct logged_thread *forker = &teams->threads[forker_index];
    uint64_t next = forks_until(teams, forker, part->begin);
    uint64_t last = next > forker->first.fork ? next - 1 : TEAMS_NONE;
    uint64_t found = fork_at_depth(teams, last, part->depth);
    uint64_t distance = distance_to(teams, found, part, thread, after);
    if (distance && next < forker[1].first.fork) {
        uint64_t ahead = distance_to(teams, next, part, thread, after);
        found = ahead < distance ? next : found;
        distance = earlier(distance, ahead);
    }
    if (distance && distance <= TEAMS_SKEW_NS && !teams->has_within)
        return false;
    if (distance <= TEAMS_SKEW_NS &&
        part->end <= teams_fork(teams, found)->end + teams_fork(teams, found)->slack) {
        part->fork = found;
        return true;
    }
    part->kind = PART_WITHOUT_TEAM;
    /* A worker takes a totalled part back only at its next. Its fork is gone, and none is open. */
    bool is_in_fork = last != TEAMS_NONE && teams_fork(teams, last)->end >= part->begin &&
                      teams_fork(teams, last)->depth == part->depth;
    if (!forker->has_losses && !is_in_fork && distance > TEAMS_SKEW_NS &&
        part->end - part->begin < LONGEST_TOTALLED_NS &&
        !is_in_stretch(teams->rank, part->forker, part->begin))
        part->kind = PART_TOTALLED;
    return true;
}

/* This reads all parts once more, so it is done only once one lies just outside a fork. */
static void count_all_workers_within(struct rank_teams *teams)
{
    for (uint32_t thread = 0; thread < teams->rank->threads.count; thread++)
        count_workers_within(teams, thread);
    teams->has_within = true;
}

trace_status teams_match_parts(struct rank_teams *teams)
{
    for (uint32_t thread = 0; thread < teams->rank->threads.count; thread++) {
        uint64_t moved_to = 0; /* where the thread's last part begins, once it is in its fork */
        const struct logged_thread *own = &teams->threads[thread];
        for (uint64_t i = own->first.part; i < own[1].first.part; i++) {
            uint64_t after =
                i + 1 < own[1].first.part ? teams_part(teams, i + 1)->begin : UINT64_MAX;
            struct logged_team_part *part = paged_change(&teams->parts, i);
            part->before = later(part->before, moved_to);
            while (part->kind == PART_OF_WORKER && !match_part(teams, part, thread, after)) {
                count_all_workers_within(teams);
                part = paged_change(&teams->parts, i);
            }
            teams->lacks_forks |= part->fork == TEAMS_NONE;
            if (part->fork == TEAMS_NONE)
                continue;
            moved_to = later(moved_to, teams_fork(teams, part->fork)->begin);
            TRACE_TRY(teams_add_member(teams, part->fork,
                                       part->kind == PART_OF_FORKER ? 0 : part->index, thread));
        }
        TRACE_TRY(teams_status(teams));
    }
    return TRACE_OK;
}

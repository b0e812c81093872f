/*
 * What the threads of a team tell each other about a region that may be only totalled. The forking
 * thread decides at the join, when the others have gone. So each leaves its share of the work here,
 * and learns the outcome when it begins its next part.
 *
 * Reading every share at each join would cost a large team more than the region does. So a member
 * has a ring of them, and the forking thread adds up a whole ring at a time.
 *
 * Learning the outcome costs a member a cache miss, which takes longer than all else that it does.
 * So executions come in streaks: all but the last of a streak were totalled, with the same members.
 * A member that finds the streak of its last part knows the outcome, and need read nothing new.
 * For the same reason it is told the time of only some forks, which is enough to find a skewed
 * clock.
 */
#ifndef MPITRACE_SOURCES_OPENMP_TEAM_H
#define MPITRACE_SOURCES_OPENMP_TEAM_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/thunk.h"

enum { TEAM_MOST_MEMBERS = 400, TEAM_RING = 15, TEAM_OUTCOMES = 32 };
/* A handout holds the arguments that are passed in registers, of which aarch64 has more. */
enum { TEAM_HANDOUT_BITS = 5, TEAM_HANDOUT_SIZE = THUNK_REGISTERS > 6 ? 256 : 128 };

/* In ticks, which cannot overflow for a region that is totalled. */
struct share {
    uint32_t work, lock_wait;
};

/* Only that member writes to it. */
struct team_member {
    _Alignas(128) uint32_t thread; /* its number plus one */
    struct share ring[TEAM_RING];
};

/* The shares of one region's executions, added up. */
struct share_sums {
    uint32_t size, longest_work;
    struct member_sum {
        uint32_t thread;
        struct share share;
    } members[];
};

/* The tentative executions on two threads or more that one forks at one depth, counted from 1. */
struct openmp_team {
    /* The number of the last that was joined, above a bit for each of the latest: taken back. */
    _Atomic uint64_t outcomes;
    _Atomic uint32_t kept; /* an execution that a member cannot take back */
    atomic_bool has_new_member;
    uint32_t membership; /* changes with that */
    uint32_t position;   /* in the rings, of the execution that is under way or next */
    uint32_t pending;    /* how many before it are not yet added to their `sums` */
    uint32_t streak, last_size;
    uint64_t streak_time;   /* of its first fork */
    uint64_t recorded_time; /* of a recent fork that was not tentative */
    bool streak_goes_on;
    atomic_bool has_skew; /* a member's clock was seen to be behind, so no streak goes on */
    struct share_sums *sums[TEAM_RING];
    /* For what the members are handed. It stays in their caches as long as it is not changed. */
    _Alignas(128) char handouts[1 << TEAM_HANDOUT_BITS][TEAM_HANDOUT_SIZE];
    struct team_member members[TEAM_MOST_MEMBERS];
};

enum team_outcome { TEAM_UNKNOWN, TEAM_KEPT, TEAM_TAKEN_BACK };

static inline uint32_t team_next_execution(uint64_t outcomes)
{
    return (outcomes >> TEAM_OUTCOMES) + 1;
}

static inline enum team_outcome team_outcome_of(uint64_t outcomes, uint32_t execution)
{
    uint32_t later = (uint32_t)(outcomes >> TEAM_OUTCOMES) - execution;
    if (later >= TEAM_OUTCOMES)
        return TEAM_UNKNOWN;
    return outcomes >> later & 1 ? TEAM_TAKEN_BACK : TEAM_KEPT;
}

static inline uint32_t team_next_position(uint32_t position)
{
    return position + 1 == TEAM_RING ? 0 : position + 1;
}

struct team_execution {
    uint32_t number, position;
};

/* The one that is under way. */
static inline struct team_execution team_execution(const struct openmp_team *team)
{
    return (struct team_execution){
        team_next_execution(atomic_load_explicit(&team->outcomes, memory_order_relaxed)),
        team->position};
}

/* For a member, before the join. */
static inline void team_keep(struct openmp_team *team, uint32_t execution)
{
    atomic_store_explicit(&team->kept, execution, memory_order_relaxed);
}

/* Sums are for fixed members, so an execution with a new one is kept. */
static inline struct share *team_find_share(struct openmp_team *team,
                                            struct team_execution execution, uint32_t index,
                                            uint32_t thread)
{
    struct team_member *member = &team->members[index];
    if (unlikely(member->thread != thread + 1)) {
        member->thread = thread + 1;
        team->has_new_member = true;
        team_keep(team, execution.number);
    }
    return &member->ring[execution.position];
}

/* The rest is for the forking thread. */
static inline void team_note_fork(struct openmp_team *team, uint64_t time)
{
    if (team->streak_goes_on)
        return;
    team->streak++;
    team->streak_time = time;
}

/* At the join: whether every member can take its part back. */
static inline bool team_may_take_back(const struct openmp_team *team)
{
    uint64_t outcomes = atomic_load_explicit(&team->outcomes, memory_order_relaxed);
    return atomic_load_explicit(&team->kept, memory_order_relaxed) != team_next_execution(outcomes);
}

static inline void team_announce(struct openmp_team *team, bool is_taken_back)
{
    uint64_t outcomes = atomic_load_explicit(&team->outcomes, memory_order_relaxed);
    uint32_t bits = (uint32_t)outcomes << 1 | is_taken_back;
    atomic_store_explicit(&team->outcomes,
                          (uint64_t)team_next_execution(outcomes) << TEAM_OUTCOMES | bits,
                          memory_order_release);
    team->streak_goes_on = false;
    if (!is_taken_back && team->has_new_member) {
        team->has_new_member = false;
        team->membership++;
    }
}

/* Zeroes the sums, for the first `size` of the present members. */
void team_start_sums(const struct openmp_team *team, struct share_sums *sums, uint32_t size);

/* Brings all sums up to date. */
void team_add_pending(struct openmp_team *team);

/* The shares of the execution that has just been announced belong to these sums. */
static inline void team_add_later(struct openmp_team *team, struct share_sums *sums)
{
    team->sums[team->position] = sums;
    team->position = team_next_position(team->position);
    team->streak_goes_on = sums->size == team->last_size &&
                           !atomic_load_explicit(&team->has_skew, memory_order_relaxed);
    team->last_size = sums->size;
    if (unlikely(++team->pending == TEAM_RING))
        team_add_pending(team);
}

/* The same as announcing and adding, for an execution that is like the last of its streak. Returns
 * the next. */
static inline struct team_execution
team_go_on(struct openmp_team *team, struct team_execution execution, struct share_sums *sums)
{
    uint32_t bits = (uint32_t)atomic_load_explicit(&team->outcomes, memory_order_relaxed) << 1 | 1;
    atomic_store_explicit(&team->outcomes, (uint64_t)execution.number << TEAM_OUTCOMES | bits,
                          memory_order_release);
    team->sums[execution.position] = sums;
    uint32_t position = team->position = team_next_position(execution.position);
    if (unlikely(++team->pending == TEAM_RING))
        team_add_pending(team);
    return (struct team_execution){execution.number + 1, position};
}

#endif

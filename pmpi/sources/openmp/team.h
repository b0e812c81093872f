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

enum { TEAM_MOST_MEMBERS = 400, TEAM_RING = 63, TEAM_OUTCOMES = 32 };

/* In ticks, which cannot overflow for a region that is totalled. */
struct share {
    uint32_t work, lock_wait;
};

static inline void share_add(struct share *sum, struct share share)
{
    sum->work += share.work;
    sum->lock_wait += share.lock_wait;
}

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
    _Atomic uint32_t joined; /* the number of the last */
    /* The number of the last that was kept, above a bit for it and each before: also kept. */
    _Atomic uint64_t outcomes;
    _Atomic uint32_t kept; /* an execution that a member cannot take back */
    atomic_bool has_new_member;
    uint32_t membership; /* changes with that */
    uint32_t position;   /* in the rings, of the execution that is under way or next */
    uint32_t added;      /* the position up to which they are added to their `sums` */
    uint32_t streak, last_size;
    uint64_t streak_time; /* of its first fork */
    bool streak_goes_on;
    atomic_bool has_skew; /* a member's clock was seen to be behind, so no streak goes on */
    struct share_sums *sums[TEAM_RING];
    struct team_member members[TEAM_MOST_MEMBERS];
};

/* False also if it has not been joined, or if that was too long ago to tell. */
static inline bool team_has_taken_back(const struct openmp_team *team, uint32_t execution)
{
    if ((int32_t)(atomic_load_explicit(&team->joined, memory_order_acquire) - execution) < 0)
        return false;
    uint64_t outcomes = atomic_load_explicit(&team->outcomes, memory_order_relaxed);
    int32_t later = (int32_t)((uint32_t)(outcomes >> TEAM_OUTCOMES) - execution);
    return later < 0 || (later < TEAM_OUTCOMES && !(outcomes >> later & 1));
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
    return (struct team_execution){atomic_load_explicit(&team->joined, memory_order_relaxed) + 1,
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
    if (likely(team->streak_goes_on))
        return;
    team->streak++;
    team->streak_time = time;
}

/* After an execution on one thread. Until the first on more, there is no one to tell of forks. */
static inline void team_note_serial(struct openmp_team *team)
{
    team->streak_goes_on |= !team->membership && !team->has_skew;
}

/*
 * At the join: announces that the execution is taken back, unless a member cannot take its part
 * back. Then team_add_later() follows, or else the streak must have ended.
 */
static inline bool team_try_take_back(struct openmp_team *team)
{
    uint32_t execution = team_execution(team).number;
    if (unlikely(atomic_load_explicit(&team->kept, memory_order_relaxed) == execution))
        return false;
    atomic_store_explicit(&team->joined, execution, memory_order_release);
    return true;
}

/* Or else this. */
void team_announce_kept(struct openmp_team *team);

/* Zeroes the sums, for the first `size` of the present members. */
void team_start_sums(const struct openmp_team *team, struct share_sums *sums, uint32_t size);

/* Brings all sums up to date. */
void team_add_pending(struct openmp_team *team);

/* The shares of the execution that has just been announced belong to these sums. */
static inline void team_add_later(struct openmp_team *team, struct share_sums *sums,
                                  struct share own)
{
    uint32_t position = team->position++, size = sums->size;
    team->sums[position] = sums;
    team->members[0].ring[position] = own;
    if (likely(size == team->last_size) &&
        likely(!atomic_load_explicit(&team->has_skew, memory_order_relaxed))) {
        team->streak_goes_on = true;
    } else {
        team->streak_goes_on = false;
        team->last_size = size;
    }
    if (unlikely(position == TEAM_RING - 1))
        team_add_pending(team);
}

#endif

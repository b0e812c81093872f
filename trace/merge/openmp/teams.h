/*
 * What no thread's stream tells by itself about OpenMP: who is in a team, when a worker's closing
 * barrier ends, and in which order the threads got a lock. One walk over a rank's threads logs
 * their forks, parts and locks. The writer, whose walkers yield the same items, then takes the next
 * entry of a log at each such item. The logs move to scratch files as they grow.
 *
 * teams.c makes the walk, parts.c matches the parts with their forks, members.c defines the teams,
 * and locks.c numbers the locks. Times are those of the walkers, before any shift.
 */
#ifndef MPITRACE_MERGE_OPENMP_TEAMS_H
#define MPITRACE_MERGE_OPENMP_TEAMS_H

#include "trace/base/paged_array.h"
#include "trace/merge/ranks/walker.h"

#define TEAMS_NONE UINT64_MAX /* as an index of a log */

/* How far the clocks of two cores may disagree. What lies so far beyond its fork is moved in. */
enum { TEAMS_SKEW_NS = 50000 };

struct logged_fork {
    uint64_t begin, end, body;
    uint64_t outer;     /* the fork that is open around it on its thread */
    uint64_t last_part; /* its thread's last as a worker */
    uint64_t team_hash;
    struct entered_code code;
    uint32_t slack;       /* how far its members may seem to outlast it */
    uint32_t barrier;     /* the region of the closing one */
    uint32_t thread;      /* here and below, an index among the rank's */
    uint32_t depth, size; /* the size is zero if its thread's own part was not recorded */
    uint32_t members;     /* see members.c */
    uint32_t last_member; /* plus one */
    uint32_t within;      /* how many threads begin a part in it that could be its workers' */
    uint32_t team;        /* the local number of its communicator */
    uint8_t ending;       /* a call_ending */
    bool is_settled;
};

enum part_kind {
    PART_OF_FORKER,
    PART_OF_WORKER,
    PART_WITHOUT_TEAM, /* its fork was lost, or was cut off before the part ended */
    PART_TOTALLED,     /* so it is counted in the totals of its fork */
};

struct logged_team_part {
    uint64_t before; /* the time of its thread's previous item */
    uint64_t begin, end, body;
    uint64_t fork;
    uint32_t forker, depth, index, size; /* as in its record */
    uint8_t kind;
};

/* The end of a wait for a lock, or a release. */
struct logged_lock {
    uint64_t time;
    union {
        uint64_t address;
        uint64_t acquisition; /* of a release */
    };
    uint32_t id, order;
    bool is_release, is_written;
};

/* A place in each log. */
struct team_logs_place {
    uint64_t fork, part, lock;
};

struct logged_thread {
    struct team_logs_place first;
    uint64_t last_found; /* among its forks */
    bool has_losses;
};

struct team_member {
    uint32_t others, index, thread;
};

/* The owner sets the first group of members, and zeroes the rest. */
struct rank_teams {
    struct recorded_rank *rank;
    struct site_finder *sites;
    uint64_t job_end;
    const char *scratch_folder;

    struct logged_thread *threads; /* and one more; NULL until teams_find() */
    struct paged_array forks, parts, locks;
    KEYED_ARRAY(struct team_member) members;
    bool lacks_forks, lacks_locks; /* some are not written as OTF2's records */
    bool has_within;               /* that member of each fork is set */
};

/* The rank's journal is open. The threads before `first_thread` have no constructs. */
trace_status teams_find(struct rank_teams *teams, size_t first_thread);

void teams_free(struct rank_teams *teams);

static inline trace_status teams_status(const struct rank_teams *teams)
{
    TRACE_TRY(teams->forks.status);
    TRACE_TRY(teams->parts.status);
    return teams->locks.status;
}

/* Each is valid until the next use of its log. */
static inline const struct logged_fork *teams_fork(struct rank_teams *teams, uint64_t index)
{
    return paged_read(&teams->forks, index);
}

static inline const struct logged_team_part *teams_part(struct rank_teams *teams, uint64_t index)
{
    return paged_read(&teams->parts, index);
}

static inline const struct logged_lock *teams_lock(struct rank_teams *teams, uint64_t index)
{
    return paged_read(&teams->locks, index);
}

/* Whether the walker's item has an entry in the log of locks. */
static inline bool teams_item_has_lock(const struct walker *walker, unsigned kind)
{
    return kind == JOURNAL_LOCK_RELEASE ||
           (kind == WALKER_LEAVE && walker->frame->kind == JOURNAL_WAIT_BEGIN &&
            walker->frame->ending == ENDING_RETURNED && walker->frame->fields[2]);
}

/* The rest is shared by those files only. */

trace_status teams_match_parts(struct rank_teams *teams);

/* Call it for each fork's members in the order of their threads. */
trace_status teams_add_member(struct rank_teams *teams, uint64_t fork, uint32_t index,
                              uint32_t thread);
trace_status teams_define(struct rank_teams *teams);

enum { TEAMS_MOST_HELD = 256 };

/* The acquisitions that a thread has yet to release, the oldest first. */
struct held_locks {
    uint32_t count;
    struct map_cell locks[TEAMS_MOST_HELD]; /* the address, and the index in the log */
};

void teams_log_lock(struct rank_teams *teams, struct held_locks *held, const struct walker *walker,
                    unsigned kind);

/* An acquisition without its release is written only if the thread is known to hold the lock. */
void teams_drop_locks(struct rank_teams *teams, struct held_locks *held, bool are_held);
trace_status teams_order_locks(struct rank_teams *teams);

#endif

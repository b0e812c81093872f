/*
 * Follows OpenMP's constructs while a rank is read. scan_teams.c makes a thread's spans within its
 * parts in parallel regions, and scan_totals.c keeps what was only totalled. Once all threads have
 * been read, teams.c joins the parts into forks, and fills the time between them.
 */
#ifndef MPITRACE_READ_SCAN_TEAMS_H
#define MPITRACE_READ_SCAN_TEAMS_H

#include "trace/base/keyed_array.h"
#include "trace/model/model.h"
#include "trace/otf2/decode.h"

/* One thread in one execution of a parallel region. Its times are not cut to the window. */
struct team_part {
    uint64_t begin, end; /* on the thread that forks, from fork to join */
    uint32_t region, context;
    uint32_t team; /* the id of its communicator in the archive, or NONE */
    uint32_t index, location;
    uint32_t outer;   /* the same thread's part around it, or NONE */
    uint32_t helpers; /* the further threads of the teams that it has forked and is in */
    uint32_t fork;    /* found by teams.c, or NONE */
    bool forks;
};

struct entered_construct {
    enum thread_state state;
    uint32_t region, context; /* as in a span */
    uint32_t part;            /* the innermost, or NONE */
    uint64_t enter;
    bool begins_part, has_span;
};

/* What a thread has to do with teams, whatever the window. */
struct thread_life {
    uint64_t first, last;       /* time in a team; `first` is UINT64_MAX if there is none */
    uint64_t begin, end;        /* of its spans */
    uint32_t first_part, parts; /* its range of the rank's */
    uint32_t index;             /* in its first team, or NONE */
    uint32_t most_helpers;      /* of any of its parts or totals */
    bool is_primary;
};

struct held_lock {
    uint32_t id, region, context;
};

/* Another tool's task that has begun and is not running. */
struct suspended_task {
    uint64_t task;
    uint32_t depth; /* of the stack when it was set aside */
};

struct suspended_frame {
    uint64_t task;
    uint32_t id;
};

struct team_scan {
    /* Of the rank. Until teams_form(), the `fork` of a span is a part. */
    ARRAY(struct team_part) parts;
    ARRAY(struct thread_life) threads;
    bool is_off; /* an earlier reading found the teams unknown, so constructs are plain visits */
    bool has_forks, has_constructs, has_nesting;
    bool guesses_teams; /* another tool's parallel regions come without the records of teams */

    /* Of the thread. */
    ARRAY(struct entered_construct) stack;
    uint64_t since;      /* the end of its last span */
    uint64_t forked;     /* when, if it has yet to enter the region; else UINT64_MAX */
    uint32_t team;       /* that it began, if it has yet to enter the region */
    uint32_t unjoined;   /* the part that it forked and just left, or NONE */
    uint32_t kept_parts; /* the count up to the first after the window, or NONE */
    struct held_lock last_wait;
    ARRAY(struct held_lock) locks;
    struct construct_total total; /* the last, not cut to the window */
    bool has_total, keeps_total;  /* of a parallel region, whose members follow */
    uint32_t total_members;
    uint64_t task;
    ARRAY(struct suspended_task) tasks;
    ARRAY(struct suspended_frame) frames;
};

struct scan;

void scan_register_teams(struct event_callbacks *callbacks);
void scan_register_totals(struct event_callbacks *callbacks);
void scan_register_tasks(struct event_callbacks *callbacks);

trace_status scan_begin_teams(struct scan *scan);
void scan_begin_thread(struct scan *scan);

trace_status scan_enter_construct(struct scan *scan, uint32_t region, uint32_t context);
trace_status scan_leave_construct(struct scan *scan, bool unfinished);

/* Notes that one of the rank's locations is in a team between two times. */
void scan_note_member(struct scan *scan, uint32_t location, uint32_t index, uint64_t begin,
                      uint64_t end);

/* Notes that the thread forks a team, within its innermost part. Returns that team's `helpers`. */
uint32_t scan_note_fork(struct scan *scan, uint32_t size);

/* What is known of one of the rank's locations. */
struct thread_life *scan_thread_life(const struct scan *scan, uint32_t location);

/* The thread's innermost part, or NULL. */
static inline const struct team_part *team_scan_part(const struct team_scan *teams)
{
    uint32_t part = teams->stack.count ? teams->stack.items[teams->stack.count - 1].part : NONE;
    return part == NONE ? NULL : &teams->parts.items[part];
}

void team_scan_free(struct team_scan *teams);

#endif

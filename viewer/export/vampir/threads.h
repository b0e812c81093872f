/*
 * What a window must restore of OpenMP. threads.c opens the forks, teams and locks that reach into
 * it, and closes them at its end. totals.c gives it its share of each total.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_THREADS_H
#define MPITRACE_EXPORT_VAMPIR_THREADS_H

#include <otf2/otf2.h>

#include "trace/base/array.h"
#include "trace/otf2/attributes.h"

/* When a thread is in teams, over the whole trace. See PROPERTY_IN_TEAMS. */
struct team_life {
    uint64_t first, last;
    uint32_t index;        /* in its first team */
    uint32_t most_helpers; /* the further threads of the teams that it has forked, at one time */
    bool is_member, is_primary;
};

/* A ThreadFork or ThreadTeamBegin that has yet to end. */
struct open_team_record {
    size_t depth; /* the regions around it */
    uint64_t time;
    bool is_fork;
    OTF2_Paradigm model;
    uint32_t value; /* the threads asked for, or the team */
};

/* The first record of a team after the window: its fork's join, or the start of a worker's part. */
struct late_team_record {
    OTF2_CommRef team;
    uint64_t time, position;
};

struct acquired_lock {
    OTF2_Paradigm model;
    uint32_t id, order;
};

_Static_assert(ATTRIBUTE_COUNT <= 64, "a total has a bit for each attribute");

struct total_record {
    uint64_t count, begin, end;
    size_t depth;
    uint64_t present; /* a bit for each attribute */
    uint64_t values[ATTRIBUTE_COUNT];
};

/* Of one pass over a location. */
struct pass_threads {
    ARRAY(struct open_team_record) open;
    ARRAY(struct acquired_lock) locks;
    struct {
        uint64_t time, position;
    } last_leave;
    OTF2_CommRef last_team; /* that it has ended */
    uint32_t members;       /* that have followed the last total */
    uint64_t whole_share;   /* of that total's duration */
    bool keeps_total;
    size_t next_late_total;
};

struct cut;
struct event_pass;

void pass_register_threads(OTF2_EvtReaderCallbacks *callbacks);
void pass_register_totals(OTF2_EvtReaderCallbacks *callbacks);

/* For the survey, before a region is put on the stack. */
void pass_survey_enter(struct event_pass *pass, uint64_t position);
/* After a rank's survey: a team that is forked in the window keeps the members that start later. */
trace_status survey_late_members(struct cut *cut, uint32_t rank);

void pass_note_member(struct event_pass *pass, uint32_t location, uint32_t index, uint64_t begin,
                      uint64_t end);

/* The thread forks a team within those that are open. */
void pass_note_fork(struct event_pass *pass, uint32_t size);

/* At the window's edges, each for what has `depth` regions around it. */
void pass_begin_teams(struct event_pass *pass, size_t depth, size_t *next);
void pass_end_teams(struct event_pass *pass, size_t depth);
void pass_write_late_totals(struct event_pass *pass, size_t depth);

void pass_acquire_locks(struct event_pass *pass);
void pass_release_locks(struct event_pass *pass);

#endif

/*
 * The picture of a folded rank that has OpenMP threads: the share of them that work, wait and idle.
 * While one is in MPI, all that do not work take the colour of its call, since the report counts
 * their time as MPI's loss.
 *
 * There are no pieces while the thread that stands for the rank is totalled: its parts are shown.
 *
 * A piece holds the exact mean of its time. It lasts until a share has moved by a step, so that a
 * large team takes no more pieces than a small one.
 */
#include <math.h>

#include "viewer/view/lanes.h"

enum { SHARE_STEPS = 16 };

/* How many threads do each thing. Totalled spans make fractions. */
struct head_count {
    double present, waiting, idle, calling;
};

struct team_change {
    uint64_t time;
    uint32_t lane; /* whose call begins, or NONE */
    float present, waiting, idle, calling;
};

struct team_sweep {
    const struct lanes *lanes;
    uint32_t first_lane, end_lane;
    ARRAY(struct team_change) changes;
    struct head_count now;
    uint32_t caller; /* the lane that last began a call */
    /* The open piece: its first shares, and its ticks so far. */
    struct track_interval piece;
    double work_share, waiting_share, work, waiting;
};

static trace_status add_changes(struct team_sweep *sweep, uint64_t end, struct team_change change)
{
    if (change.time >= end)
        return TRACE_OK;
    TRACE_TRY(array_push(&sweep->changes, change));
    return array_push(&sweep->changes,
                      (struct team_change){end, NONE, -change.present, -change.waiting,
                                           -change.idle, -change.calling});
}

/* A few binary digits are enough for a picture, and let the sums return to exactly zero. */
static float fraction(uint64_t part, uint64_t whole)
{
    return whole ? ldexp(round(ldexp((double)part / whole, 20)), -20) : 0;
}

static trace_status add_member(struct team_sweep *sweep, uint32_t number)
{
    const struct lanes *lanes = sweep->lanes;
    const struct view_lane *lane = &lanes->items[number];
    TRACE_TRY(add_changes(sweep, lane->last_event,
                          (struct team_change){lane->first_event, NONE, .present = 1}));
    for (size_t i = 0; i < lane->tracks[TRACK_MPI].count; i++) {
        const struct track_interval *call = &lane->tracks[TRACK_MPI].items[i];
        /* The end of its waiting changes the colour. */
        uint64_t edges[] = {call->begin, call->begin + call->wait, call->end};
        for (int part = 0; part < 2; part++)
            TRACE_TRY(add_changes(sweep, edges[part + 1],
                                  (struct team_change){edges[part], number, .calling = 1}));
    }
    for (size_t i = 0; i < lane->tracks[TRACK_ACTIVITIES].count; i++) {
        const struct track_interval *activity = &lane->tracks[TRACK_ACTIVITIES].items[i];
        uint64_t length = activity->end - activity->begin;
        if (activity_is_work(activity->kind) || activity->kind == ACTIVITY_DEVICE_WAIT)
            continue;
        struct team_change change = {
            activity->begin, NONE, .waiting = fraction(activity->waiting, length),
            .idle = fraction(length - activity->work - activity->waiting, length)};
        TRACE_TRY(add_changes(sweep, activity->end, change));
    }
    return TRACE_OK;
}

/* The state of a member's call from `time` on, or NONE. */
static uint32_t state_of_call(const struct lanes *lanes, uint32_t number, uint64_t time)
{
    const struct view_lane *lane = &lanes->items[number];
    struct index_range range = lanes_intervals(lane, TRACK_MPI, (struct time_span){time, time + 1});
    if (lane->role != LANE_MEMBER || range.first == range.end)
        return NONE;
    const struct track_interval *call = &lane->tracks[TRACK_MPI].items[range.end - 1];
    if (call->end <= time)
        return NONE;
    if (site_is_totalled(lanes->model, call->what))
        return number == lanes_first(lanes, lanes_rank(lanes, number))
                   ? STATE_ABSENT
                   : lanes_state(lanes, STATE_TOTALLED);
    return lanes_call_state(lanes, call->what) + (time < call->begin + call->wait);
}

/* Of the threads that neither work nor wait in OpenMP. The call of the rank's first lane wins. */
static uint32_t state_of_rest(struct team_sweep *sweep, uint64_t time)
{
    if (!sweep->now.present)
        return STATE_ABSENT;
    if (!sweep->now.calling)
        return lanes_state(sweep->lanes, STATE_IDLE);
    uint32_t state = state_of_call(sweep->lanes, sweep->first_lane, time);
    if (state == NONE)
        state = state_of_call(sweep->lanes, sweep->caller, time);
    for (uint32_t lane = sweep->first_lane; state == NONE && lane < sweep->end_lane; lane++)
        state = state_of_call(sweep->lanes, sweep->caller = lane, time);
    return state == NONE ? STATE_ABSENT : state;
}

static trace_status close_piece(struct team_sweep *sweep)
{
    struct track_interval piece = sweep->piece;
    uint64_t length = piece.end - piece.begin;
    piece.work = earlier(length, llround(sweep->work));
    piece.waiting = earlier(length - piece.work, llround(sweep->waiting));
    if (piece.work == length || piece.state == STATE_ABSENT)
        return TRACE_OK;
    return array_push(&sweep->lanes->items[sweep->first_lane].tracks[TRACK_TEAM], piece);
}

static trace_status add_time(struct team_sweep *sweep, uint64_t begin, uint64_t end)
{
    const struct head_count *now = &sweep->now;
    double threads = fmax(1, now->present);
    double work = fdim(threads, now->waiting + now->idle + now->calling) / threads;
    double waiting = now->calling ? 0 : now->waiting / threads;
    uint32_t state = state_of_rest(sweep, begin);
    double moved = fmax(fabs(work - sweep->work_share), fabs(waiting - sweep->waiting_share));
    if (state != sweep->piece.state || moved * SHARE_STEPS >= 1) {
        TRACE_TRY(close_piece(sweep));
        sweep->piece = (struct track_interval){.begin = begin, .state = state};
        sweep->work_share = work;
        sweep->waiting_share = waiting;
        sweep->work = sweep->waiting = 0;
    }
    sweep->piece.end = end;
    sweep->work += work * (end - begin);
    sweep->waiting += waiting * (end - begin);
    return TRACE_OK;
}

static trace_status sweep_team(struct team_sweep *sweep)
{
    for (uint32_t lane = sweep->first_lane; lane < sweep->end_lane; lane++)
        if (sweep->lanes->items[lane].role == LANE_MEMBER)
            TRACE_TRY(add_member(sweep, lane));
    array_sort(&sweep->changes, compare_keys);
    for (size_t i = 0; i + 1 < sweep->changes.count; i++) {
        const struct team_change *change = &sweep->changes.items[i];
        sweep->now.present += change->present;
        sweep->now.waiting += change->waiting;
        sweep->now.idle += change->idle;
        sweep->now.calling += change->calling;
        if (change->lane != NONE)
            sweep->caller = change->lane;
        if (change[1].time > change->time)
            TRACE_TRY(add_time(sweep, change->time, change[1].time));
    }
    return close_piece(sweep);
}

trace_status teams_build(const struct lanes *lanes, uint32_t rank)
{
    if (!lanes_has_team(lanes, rank))
        return TRACE_OK;
    uint32_t first = lanes_first(lanes, rank);
    struct team_sweep sweep = {lanes, first, lanes_first(lanes, rank + 1), .caller = first};
    trace_status status = sweep_team(&sweep);
    array_free(&sweep.changes);
    return status;
}

static void add_team_piece(const struct lanes *lanes, const struct track_interval *piece,
                           struct time_span span, struct team_load *load)
{
    uint64_t length = piece->end - piece->begin;
    double part = (double)overlap(piece->begin, piece->end, span.from, span.to) / length;
    double rest = part * (length - piece->work - piece->waiting);
    load->waiting += part * piece->waiting;
    if (piece->state == lanes_state(lanes, STATE_IDLE)) {
        load->idle += rest;
        return;
    }
    if (piece->state == lanes_state(lanes, STATE_TOTALLED))
        return;
    uint32_t function = lanes->names.functions.defined.items[(piece->state - 1) / 2];
    bool pause = lanes->model->defs.regions.items[function].kind == REGION_PAUSE;
    *(pause ? &load->paused : &load->mpi) += rest;
    load->wait += piece->state % 2 ? 0 : rest;
}

struct team_load teams_load(const struct lanes *lanes, uint32_t rank, struct time_span span)
{
    const struct view_lane *lane = &lanes->items[lanes_first(lanes, rank)];
    struct index_range range = lanes_intervals(lane, TRACK_TEAM, span);
    struct team_load load = {0};
    for (size_t i = range.first; i < range.end; i++)
        add_team_piece(lanes, &lane->tracks[TRACK_TEAM].items[i], span, &load);
    return load;
}

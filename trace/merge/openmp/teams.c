#include "trace/merge/openmp/teams.h"

enum { LOG_MEMORY = 512 << 10 };

/* The walk over one thread. A frame's mark is the index of its fork or part. */
struct thread_log {
    struct rank_teams *teams;
    struct walker walker;
    uint32_t thread;
    uint32_t open_constructs;
    uint64_t before; /* the time of the previous item */
    uint64_t open_fork, last_part;
    struct held_locks held;
};

static trace_status log_fork(struct thread_log *log)
{
    struct rank_teams *teams = log->teams;
    struct walker *walker = &log->walker;
    struct logged_fork fork = {.begin = walker->time,
                               .body = walker->record->fields[0],
                               .outer = log->open_fork,
                               .last_part = log->last_part,
                               .thread = log->thread};
    TRACE_TRY(sites_find_code(teams->sites, walker->record, &walker->callers, &walker->cursor,
                              &fork.code));
    TRACE_TRY(sites_find_construct(&teams->rank->defs, CONSTRUCT_CLOSING_BARRIER, fork.body,
                                   walker->frame->enter_tick, &fork.barrier));
    walker->frame->mark = log->open_fork = teams->forks.count;
    *(struct logged_fork *)paged_append(&teams->forks) = fork;
    return TRACE_OK;
}

static void log_join(struct thread_log *log)
{
    const struct walker_frame *frame = log->walker.frame;
    struct logged_fork *fork = paged_change(&log->teams->forks, frame->mark);
    fork->end = log->walker.time;
    fork->ending = frame->ending;
    /* After lost records, the members really did go on. */
    fork->slack = log->walker.phase == WALKER_AT_GAP ||
                          (frame->ending == ENDING_CUT && log->teams->rank->end != RANK_STOPPED)
                      ? 0
                      : TEAMS_SKEW_NS;
    log->open_fork = fork->outer;
}

/* Returns whether the part is the forking thread's own, and then completes the fork from it. */
static bool take_own_part(struct thread_log *log, struct logged_team_part *part)
{
    const struct walker *walker = &log->walker;
    if (walker->stack.count < 2 || walker->frame[-1].kind != JOURNAL_FORK ||
        part->forker != walker->thread_bits >> JOURNAL_REQUEST_BITS)
        return false;
    struct logged_fork *fork = paged_change(&log->teams->forks, log->open_fork);
    if (fork->size)
        return false;
    fork->size = part->size ? part->size : 1;
    fork->depth = part->depth;
    part->fork = log->open_fork;
    return true;
}

static void log_part(struct thread_log *log)
{
    struct walker *walker = &log->walker;
    const uint64_t *fields = walker->record->fields;
    struct logged_team_part part = {.before = log->before,
                                    .begin = walker->time,
                                    .body = fields[0],
                                    .fork = TEAMS_NONE,
                                    .forker = fields[1],
                                    .depth = fields[2],
                                    .index = fields[3],
                                    .size = fields[4]};
    /* No runtime takes a thread that is busy into another's team. */
    part.kind = take_own_part(log, &part) ? PART_OF_FORKER
                : log->open_constructs    ? PART_WITHOUT_TEAM
                                          : PART_OF_WORKER;
    walker->frame->mark = log->teams->parts.count;
    if (part.kind == PART_OF_WORKER)
        log->last_part = walker->frame->mark;
    *(struct logged_team_part *)paged_append(&log->teams->parts) = part;
}

static trace_status log_item(struct thread_log *log, unsigned kind)
{
    struct rank_teams *teams = log->teams;
    const struct walker *walker = &log->walker;
    unsigned left = kind == WALKER_LEAVE ? walker->frame->kind : 0;
    if (kind == JOURNAL_FORK) {
        TRACE_TRY(log_fork(log));
    } else if (kind == JOURNAL_TEAM_BEGIN) {
        log_part(log);
    } else if (left == JOURNAL_FORK) {
        log_join(log);
    } else if (left == JOURNAL_TEAM_BEGIN) {
        ((struct logged_team_part *)paged_change(&teams->parts, walker->frame->mark))->end =
            walker->time;
    } else if (teams_item_has_lock(walker, kind)) {
        teams_log_lock(teams, &log->held, walker, kind);
    } else if (kind == WALKER_GAP) {
        teams->threads[log->thread].has_losses = true;
        teams_drop_locks(teams, &log->held, false);
    } else if (kind == WALKER_STRETCH) {
        teams_drop_locks(teams, &log->held, false);
    }
    log->open_constructs += journal_opens_construct(kind) - journal_opens_construct(left);
    log->before = walker->time;
    return teams_status(teams);
}

static trace_status log_thread(struct thread_log *log)
{
    struct rank_teams *teams = log->teams;
    struct recorded_rank *rank = teams->rank;
    struct walker *walker = &log->walker;
    walker_start(walker, rank, rank->threads.items[log->thread].number, teams->job_end);
    walker->skips_call_records = true;
    trace_status status = TRACE_OK;
    for (unsigned kind; status == TRACE_OK && (kind = walker_next(walker));)
        status = log_item(log, kind);
    bool lacks_end = walker_lacks_end(walker);
    teams->threads[log->thread].has_losses |= lacks_end;
    teams_drop_locks(teams, &log->held, !lacks_end && rank->end != RANK_FINALIZED);
    trace_status walking = walker_finish(walker);
    return status == TRACE_OK ? walking : status;
}

static trace_status log_threads(struct rank_teams *teams, struct thread_log *log, size_t first)
{
    for (size_t i = first; i < teams->rank->threads.count; i++) {
        log->teams = teams;
        log->thread = i;
        log->before = log->open_constructs = 0;
        log->open_fork = log->last_part = TEAMS_NONE;
        TRACE_TRY(log_thread(log));
        teams->threads[i + 1].first =
            (struct team_logs_place){teams->forks.count, teams->parts.count, teams->locks.count};
    }
    return TRACE_OK;
}

trace_status teams_find(struct rank_teams *teams, size_t first_thread)
{
    TRACE_TRY(allocate_items(teams->threads, teams->rank->threads.count));
    paged_start(&teams->forks, sizeof(struct logged_fork), LOG_MEMORY, teams->scratch_folder);
    paged_start(&teams->parts, sizeof(struct logged_team_part), LOG_MEMORY / 2,
                teams->scratch_folder);
    paged_start(&teams->locks, sizeof(struct logged_lock), LOG_MEMORY, teams->scratch_folder);
    struct thread_log *log = calloc(1, sizeof *log);
    trace_status status = log ? log_threads(teams, log, first_thread) : trace_no_memory();
    free(log);
    TRACE_TRY(status);
    TRACE_TRY(teams_order_locks(teams));
    TRACE_TRY(teams_match_parts(teams));
    TRACE_TRY(teams_define(teams));
    keyed_free(&teams->members);
    return teams_status(teams);
}

void teams_free(struct rank_teams *teams)
{
    free(teams->threads);
    paged_free(&teams->forks);
    paged_free(&teams->parts);
    paged_free(&teams->locks);
    keyed_free(&teams->members);
}

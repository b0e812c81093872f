/*
 * Writes OpenMP's constructs in the records and the order that Score-P uses. A thread's closing
 * barrier has no record in the journal: it opens where the part is left, and lasts until the join.
 */
#include "trace/base/order.h"
#include "trace/merge/output/globals.h"
#include "trace/merge/output/location.h"

static struct open_team *innermost_team(const struct location_writer *writer)
{
    size_t count = writer->openmp.open.count;
    return count ? &writer->openmp.open.items[count - 1] : NULL;
}

static void enter(struct location_writer *writer, uint32_t region, uint32_t site)
{
    if (writer->walker.is_reissued)
        event_add_attribute(&writer->file, ATTRIBUTE_TOTALLED, 1);
    if (site != LOCAL_UNDEFINED)
        event_add_attribute(&writer->file, ATTRIBUTE_SITE, site);
    LOCATION_WRITE(writer, Enter, region);
}

static void leave(struct location_writer *writer, uint32_t region, bool is_unfinished)
{
    if (writer->walker.phase == WALKER_BEFORE_STRETCH)
        event_add_attribute(&writer->file, ATTRIBUTE_TOTALLED, 1);
    if (is_unfinished)
        event_add_attribute(&writer->file, ATTRIBUTE_UNFINISHED, 1);
    LOCATION_WRITE(writer, Leave, region);
}

/* Moves to the item's time, or into the fork that it has strayed from on a skewed clock. */
static void reach_item(struct location_writer *writer, uint64_t not_before)
{
    struct walker *walker = &writer->walker;
    walker->time = earlier(later(walker->time, not_before), writer->openmp.until);
    location_reach(writer, walker->time);
}

static struct open_team *open_team(struct location_writer *writer, uint64_t index, bool is_worker)
{
    struct location_openmp *openmp = &writer->openmp;
    const struct logged_fork *fork = teams_fork(openmp->teams, index);
    struct open_team team = {.code = fork->code,
                             .barrier = fork->barrier,
                             .comm = fork->team,
                             .slack = fork->slack,
                             .outer_until = openmp->until,
                             .is_worker = is_worker,
                             .is_unfinished = fork->ending == ENDING_UNFINISHED};
    openmp->until = earlier(openmp->until, fork->end);
    reach_item(writer, fork->begin);
    location_check(writer, array_push(&openmp->open, team));
    return innermost_team(writer);
}

static void end_part(struct location_writer *writer, struct open_team *team, bool is_unfinished)
{
    if (team->is_in_barrier)
        leave(writer, team->barrier, is_unfinished);
    leave(writer, team->code.region, is_unfinished);
    LOCATION_WRITE(writer, ThreadTeamEnd, team->comm);
    team->is_in_barrier = false;
}

static void close_team(struct location_writer *writer)
{
    writer->openmp.until = writer->openmp.open.items[--writer->openmp.open.count].outer_until;
}

/* Ends a worker's closing barrier at the join or at `time`, whichever is first. Zero means now. */
static void release_worker(struct location_writer *writer, uint64_t time)
{
    struct open_team *team = innermost_team(writer);
    uint64_t join = writer->openmp.until;
    if (time)
        location_reach(writer, earlier(time, join));
    end_part(writer, team, team->is_unfinished && time >= join);
    close_team(writer);
}

/* A frame's mark says whether it is written: 1 for a fork, and a part_kind for a part. */
static void write_fork(struct location_writer *writer)
{
    struct location_openmp *openmp = &writer->openmp;
    uint64_t index = openmp->next.fork++;
    uint32_t size = teams_fork(openmp->teams, index)->size;
    uint64_t requested = writer->walker.record->fields[3];
    writer->walker.frame->mark = size > 0;
    if (!size || !open_team(writer, index, false))
        return;
    if (writer->walker.is_reissued)
        event_add_attribute(&writer->file, ATTRIBUTE_TOTALLED, 1);
    LOCATION_WRITE(writer, ThreadFork, OTF2_PARADIGM_OPENMP,
                   requested >= size && requested < UINT32_MAX ? requested : size);
}

static void write_join(struct location_writer *writer)
{
    struct open_team *team = innermost_team(writer);
    if (!writer->walker.frame->mark)
        return;
    reach_item(writer, 0);
    if (team->is_in_barrier)
        end_part(writer, team, team->is_unfinished);
    LOCATION_WRITE(writer, ThreadJoin, OTF2_PARADIGM_OPENMP);
    close_team(writer);
}

static void write_part(struct location_writer *writer)
{
    struct location_openmp *openmp = &writer->openmp;
    struct walker *walker = &writer->walker;
    const struct logged_team_part *part = teams_part(openmp->teams, openmp->next.part++);
    walker->frame->mark = part->kind;
    openmp->skips_totals = part->kind == PART_TOTALLED;
    if (part->kind == PART_TOTALLED)
        return;
    if (part->kind == PART_WITHOUT_TEAM) {
        struct entered_code code;
        location_check(writer, sites_find_code(writer->sites, walker->record, &walker->callers,
                                               &walker->cursor, &code));
        reach_item(writer, 0);
        enter(writer, walker->frame->region = code.region, code.site);
        return;
    }
    if (part->kind == PART_OF_WORKER)
        open_team(writer, part->fork, true);
    else
        reach_item(writer, 0);
    const struct open_team *team = innermost_team(writer);
    if (writer->status != TRACE_OK)
        return;
    LOCATION_WRITE(writer, ThreadTeamBegin, team->comm);
    enter(writer, team->code.region, team->code.site);
}

static void write_arrival(struct location_writer *writer)
{
    const struct walker_frame *frame = writer->walker.frame;
    struct open_team *team = innermost_team(writer);
    if (frame->mark == PART_TOTALLED)
        return;
    reach_item(writer, 0);
    if (frame->mark == PART_WITHOUT_TEAM) {
        leave(writer, frame->region, frame->ending == ENDING_UNFINISHED);
    } else if (frame->ending == ENDING_RETURNED) {
        team->is_in_barrier = true;
        enter(writer, team->barrier, team->code.site);
    } else {
        end_part(writer, team, frame->ending == ENDING_UNFINISHED);
        if (team->is_worker)
            close_team(writer);
    }
}

static void write_lock(struct location_writer *writer)
{
    struct rank_teams *teams = writer->openmp.teams;
    const struct logged_lock *lock = teams_lock(teams, writer->openmp.next.lock++);
    bool is_release = lock->is_release;
    if (is_release && lock->is_written)
        lock = teams_lock(teams, lock->acquisition);
    if (!lock->is_written)
        return;
    reach_item(writer, 0);
    if (is_release)
        LOCATION_WRITE(writer, ThreadReleaseLock, OTF2_PARADIGM_OPENMP, lock->id, lock->order);
    else
        LOCATION_WRITE(writer, ThreadAcquireLock, OTF2_PARADIGM_OPENMP, lock->id, lock->order);
}

/* Whether the item is one of a task that a worker runs in its closing barrier. */
static bool is_within_barrier(struct location_writer *writer, unsigned kind)
{
    struct walker *walker = &writer->walker;
    const struct open_team *team = innermost_team(writer);
    uint64_t join = writer->openmp.until;
    bool is_task = kind == JOURNAL_TASK_BEGIN ||
                   (kind == JOURNAL_TOTALS && walker->record->fields[0] == JOURNAL_TASK_BEGIN);
    if (kind == JOURNAL_TEAM_BEGIN || kind == WALKER_LEAVE ||
        walker->time > join + (is_task ? team->slack : 0))
        return false;
    /* Another thread may have taken over the stream before the join was recorded. */
    return !journal_opens_frame(kind) || team->is_unfinished ||
           walker_find_end(walker) <= join + team->slack;
}

static void pass_barrier(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    struct open_team *team = innermost_team(writer);
    if (!team || !team->is_worker || !team->is_in_barrier)
        return;
    size_t open_before = kind == WALKER_GAP ? walker->kept_depth
                                            : walker->stack.count - journal_opens_frame(kind) +
                                                  (kind == WALKER_LEAVE);
    if (team->inner_depth && open_before >= team->inner_depth)
        return;
    team->inner_depth = journal_opens_frame(kind) ? walker->stack.count : 0;
    if (kind == WALKER_GAP)
        release_worker(writer, 0);
    else if (kind == WALKER_STRETCH &&
             writer->openmp.until <= clock_to_ns(&writer->rank->clock, walker->stretch->sums.end))
        release_worker(writer, UINT64_MAX);
    else if (!is_within_barrier(writer, kind))
        release_worker(writer, walker->time);
}

static void start(struct location_writer *writer, unsigned kind)
{
    struct location_openmp *openmp = &writer->openmp;
    openmp->is_started = true;
    if (!openmp->teams->threads)
        location_check(writer, teams_find(openmp->teams, openmp->thread_index));
    if (writer->status == TRACE_OK)
        openmp->next = openmp->teams->threads[openmp->thread_index].first;
    /* Readers take whatever a thread enters outside a team for its own work. */
    writer->run.is_left_out |= !writer->run.is_open && kind == JOURNAL_TEAM_BEGIN;
}

bool location_write_openmp(struct location_writer *writer, unsigned kind)
{
    struct walker *walker = &writer->walker;
    if (!writer->openmp.is_started)
        start(writer, kind);
    if (writer->status == TRACE_OK)
        pass_barrier(writer, kind);
    location_check(writer, walker->status);
    if (writer->status != TRACE_OK)
        return true;
    unsigned left = kind == WALKER_LEAVE ? walker->frame->kind : 0;
    if (kind == JOURNAL_FORK) {
        writer->openmp.skips_totals = false;
        write_fork(writer);
    } else if (kind == JOURNAL_TEAM_BEGIN) {
        write_part(writer);
    } else if (left == JOURNAL_FORK) {
        write_join(writer);
    } else if (left == JOURNAL_TEAM_BEGIN) {
        write_arrival(writer);
    } else if (kind == JOURNAL_TOTALS) {
        if (!writer->openmp.skips_totals || walker->record->fields[0] == JOURNAL_FORK)
            location_write_totals(writer);
    } else {
        if (teams_item_has_lock(walker, kind))
            write_lock(writer);
        walker->time = earlier(walker->time, writer->openmp.until);
        return kind == JOURNAL_LOCK_RELEASE;
    }
    return true;
}

void location_finish_openmp(struct location_writer *writer)
{
    struct location_openmp *openmp = &writer->openmp;
    bool knows_end = !walker_lacks_end(&writer->walker) || walker_lasts_until_stop(&writer->walker);
    while (openmp->open.count && writer->status == TRACE_OK)
        release_worker(writer, knows_end ? UINT64_MAX : 0);
    array_free(&openmp->open);
    if (!openmp->is_started)
        return;
    const struct rank_teams *teams = openmp->teams;
    bool has_gaps = rank_has_gaps(writer->rank) || writer->rank->end != RANK_FINALIZED ||
                    writer->rank->edges.marks;
    writer->totals.lacks_forks |= has_gaps || teams->lacks_forks;
    writer->totals.lacks_locks |= has_gaps || teams->lacks_locks;
    location_check(writer, teams_status(teams));
}

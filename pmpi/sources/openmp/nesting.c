#include "pmpi/sources/openmp/nesting.h"

enum {
    USUAL_LITERAL_SIZE = 16,
    /* A program may have any number of locks, but its regions get a share of the block. */
    MOST_OTHER_LITERALS = 32,
    BYTES_FOR_TEAM_LITERAL = 128,
};

static bool may_keep_literal(struct nesting *nesting, enum journal_kind kind)
{
    const struct stream *stream = &nesting->thread->calls;
    if (nesting->generation != stream->generation)
        nesting->team_literals = nesting->other_literals = 0;
    nesting->generation = stream->generation;
    bool is_teams = kind == JOURNAL_FORK || kind == JOURNAL_TEAM_BEGIN;
    uint32_t *kept = is_teams ? &nesting->team_literals : &nesting->other_literals;
    uint32_t most = is_teams ? stream->capacity / BYTES_FOR_TEAM_LITERAL : MOST_OTHER_LITERALS;
    if (nesting->top->status.pause || *kept >= most)
        return false;
    ++*kept;
    return true;
}

uint64_t nesting_put(struct nesting *nesting, enum journal_kind kind, uint64_t now,
                     bool is_tentative, const uint64_t *fields, size_t count)
{
    struct thread *thread = nesting->thread;
    struct stream *stream = &thread->calls;
    bool is_new = !stream_find(stream, kind, fields, count);
    if (is_new && is_tentative && may_keep_literal(nesting, kind))
        is_tentative = false;
    if (is_new && !is_tentative)
        nesting->rate.bytes += USUAL_LITERAL_SIZE;
    stream->is_tentative = is_tentative;
    call_close_polls(thread);
    stream_put_at(stream, kind, now, fields, count);
    stream->is_tentative = false;
    stream->depth++;
    nesting->top->records.end = is_tentative ? stream->cursor : NULL;
    return stream->time;
}

static uint32_t write_totals(struct nesting *nesting)
{
    const struct total_list *list = &nesting->top->totals;
    if (!totals_has_any(&nesting->totals, list))
        return 0;
    return totals_write(&nesting->totals, list, nesting->thread);
}

void nesting_write_totals(struct nesting *nesting)
{
    nesting->rate.bytes += write_totals(nesting);
}

uint32_t nesting_write_leave(struct nesting *nesting, uint64_t now)
{
    if (nesting->thread->polled_function)
        call_close_polls(nesting->thread);
    uint32_t size = write_totals(nesting);
    stream_leave(&nesting->thread->calls, now);
    return size;
}

static void end_calls_and_regions(struct thread *thread)
{
    call_is_under_way(thread, UINTPTR_MAX);
    regions_leave_scope(thread);
}

static void abandon_top(struct nesting *nesting)
{
    struct construct *construct = nesting->top;
    bool is_fork = construct->status.kind == JOURNAL_FORK;
    end_calls_and_regions(nesting->thread);
    uint64_t now = nesting_not_before_last(nesting, clock_now());
    if (is_fork && construct->status.part == PART_RUNNING)
        nesting_write_leave(nesting, now);
    nesting_write_leave(nesting, now);
    if (is_fork && construct->team)
        team_announce_kept(construct->team);
    nesting->forks -= is_fork;
    nesting_pop(nesting, nesting->thread, construct, now - construct->entered);
}

bool nesting_prepare_end(struct nesting *nesting, const struct construct *construct)
{
    if (recorder.modes & RECORDER_OFF || nesting->top < construct)
        return false;
    while (nesting->top > construct) {
        if (nesting_is_idle_worker(nesting))
            nesting_retire_part(nesting);
        else
            abandon_top(nesting);
    }
    end_calls_and_regions(nesting->thread);
    return true;
}

/* A part that was totalled but cannot be taken back lies in no FORK, so the merger drops it. */
void nesting_retire_part(struct nesting *nesting)
{
    struct construct *part = nesting->top;
    if (part->team && team_has_taken_back(part->team, part->execution.number)) {
        totals_drop(&nesting->totals, &part->totals);
        if (tentative_is_last(&part->records, nesting->thread))
            tentative_take_back(&part->records, nesting->thread);
    } else {
        nesting->rate.bytes += NESTING_USUAL_SIZE + part->totals_size;
        nesting_write_totals(nesting);
    }
    nesting->top--;
}

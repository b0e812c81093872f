#include "pmpi/sources/openmp/nesting.h"

enum { USUAL_REPEAT_SIZE = 4, USUAL_LITERAL_SIZE = 20, USUAL_LEAVE_SIZE = 3 };

uint32_t nesting_write_leave(struct nesting *nesting, uint64_t now)
{
    struct thread *thread = nesting->thread;
    const struct total_list *list = &nesting_top(nesting)->totals;
    uint32_t bytes = USUAL_LEAVE_SIZE;
    if (unlikely(thread->polled_function))
        call_close_polls(thread);
    if (totals_has_any(&nesting->totals, list))
        bytes += totals_write(&nesting->totals, list, thread);
    stream_leave(&thread->calls, now);
    return bytes;
}

void nesting_keep(struct nesting *nesting, struct construct *construct, uint32_t bytes)
{
    struct stream *stream = &nesting->thread->calls;
    nesting->rate.bytes += bytes + (construct->literal ? USUAL_LITERAL_SIZE : USUAL_REPEAT_SIZE);
    if (construct->literal && construct->records.generation == stream->generation)
        stream_remember(stream, construct->kind, construct->fields, construct->literal);
}

static void end_calls_and_regions(struct thread *thread)
{
    call_is_under_way(thread, UINTPTR_MAX);
    regions_leave_scope(thread);
}

void nesting_end_inner(struct nesting *nesting, uint32_t depth)
{
    for (; nesting->depth > depth; nesting->depth--) {
        const struct construct *construct = nesting_top(nesting);
        if (construct->has_arrived) {
            nesting_write_totals(nesting);
            continue;
        }
        end_calls_and_regions(nesting->thread);
        nesting_write_leave(nesting, clock_now());
        if (construct->kind == JOURNAL_FORK && construct->team)
            team_announce(construct->team, false);
        nesting_leave_scope(nesting, construct);
    }
    end_calls_and_regions(nesting->thread);
}

void nesting_keep_part(struct nesting *nesting)
{
    nesting_keep(nesting, nesting_top(nesting), nesting_top(nesting)->bytes);
    nesting_write_totals(nesting);
    nesting->depth--;
}

/* A part that was totalled but cannot be taken back lies in no FORK, so the merger drops it. */
void nesting_retire_part(struct nesting *nesting, const struct openmp_team *next_team,
                         uint64_t its_outcomes)
{
    struct construct *part = nesting_top(nesting);
    enum team_outcome outcome =
        part->team ? team_outcome_of(part->team == next_team ? its_outcomes : part->team->outcomes,
                                     part->execution)
                   : TEAM_KEPT;
    if (outcome != TEAM_TAKEN_BACK) {
        nesting_keep_part(nesting);
        return;
    }
    totals_drop(&nesting->totals, &part->totals);
    if (tentative_is_last(&part->records, nesting->thread))
        tentative_take_back(&part->records, nesting->thread);
    nesting->depth--;
}

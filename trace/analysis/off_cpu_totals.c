#include "trace/analysis/off_cpu_totals.h"

#include "trace/analysis/usage.h"
#include "trace/model/scaling.h"

/* The first pieces are the sites', in their order. */
static void learn_from_calls(const struct model *model, const struct rank *rank,
                             uint64_t shortest_slow, struct usage_piece *pieces)
{
    const struct timeline *line = rank_leader(rank);
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        const struct site_total *site =
            thread_totals_of_site(&line->totals, call_site(model, call));
        uint64_t ticks = call->leave - call->enter, waiting = call_waiting(rank, call);
        uint64_t all = call_scale(model, rank, line, call, ticks).all;
        if (!site || !all)
            continue;
        struct usage_piece *piece = &pieces[site - line->totals.sites.items];
        uint64_t further = call_scale_waiting(model, rank, line, call).all - waiting;
        piece->segment = rank->pairs[call->pair].call_segment;
        piece->waiting = earlier(piece->waiting + further, piece->ticks);
        piece->slow +=
            ticks - waiting >= shortest_slow ? all - ticks - earlier(further, all - ticks) : 0;
    }
}

static struct usage_piece piece_of(enum piece_kind kind, uint32_t segment, uint64_t count,
                                   uint64_t ticks, uint64_t shortest_long)
{
    uint64_t mean = later(ticks / later(count, 1), 1);
    return (struct usage_piece){kind, segment, mean < shortest_long, .ticks = ticks, .mean = mean};
}

trace_status totalled_pieces_list(const struct model *model, const struct rank *rank,
                                  uint64_t shortest_long, uint64_t shortest_slow, piece_array *all)
{
    const struct timeline *line = rank_leader(rank);
    ARRAY_EACH (site, line->totals.sites) {
        bool is_of_file = site_region(model, site->site)->group == GROUP_FILE;
        struct usage_piece piece = piece_of(is_of_file ? PIECE_FILE_CALL : PIECE_CALL, NONE,
                                            site->calls, site->ticks, shortest_long);
        piece.is_polling = site->polling > site->ticks / 2;
        TRACE_TRY(array_push(all, piece));
    }
    if (all->count)
        learn_from_calls(model, rank, shortest_slow, all->items);
    struct usage sample = usage_of_sample(model, rank, line);
    ARRAY_EACH (pair, line->totals.pairs) {
        struct usage_piece piece = piece_of(PIECE_COMPUTE, rank->pairs[pair->pair].segment,
                                            pair->visits, pair->ticks, shortest_long);
        piece.waiting = scale_figure(piece.ticks, sample.inactive, sample.compute);
        TRACE_TRY(array_push(all, piece));
    }
    return TRACE_OK;
}

trace_status totalled_pieces_add(const struct model *model, const struct rank *rank,
                                 const piece_array *all, uint64_t begin, uint64_t end,
                                 piece_array *pieces)
{
    struct stretch_time time = thread_totals_between(&rank_leader(rank)->totals, begin, end),
                        sum = {0};
    double judged =
        (double)model_recorded(model, begin, end) / later(end - begin - time.unrecorded, 1);
    ARRAY_EACH (piece, *all)
        *(piece->kind == PIECE_COMPUTE ? &sum.compute : &sum.mpi) += piece->ticks;
    ARRAY_EACH (whole, *all) {
        struct usage_piece piece = *whole;
        uint64_t part = piece.kind == PIECE_COMPUTE ? time.compute : time.mpi,
                 of = piece.kind == PIECE_COMPUTE ? sum.compute : sum.mpi;
        piece.ticks = scale_figure(piece.ticks, part, of);
        piece.waiting = scale_figure(piece.waiting, part, of);
        piece.slow = scale_figure(piece.slow, part, of);
        piece.judged = judged < 1 ? judged : 1;
        TRACE_TRY(piece.ticks ? array_push(pieces, piece) : TRACE_OK);
    }
    /* A window without detail has no rows. */
    uint64_t unknown =
        time.unrecorded + (sum.compute ? 0 : time.compute) + (sum.mpi ? 0 : time.mpi);
    return unknown
               ? array_push(pieces, (struct usage_piece){PIECE_UNRECORDED, NONE, .ticks = unknown})
               : TRACE_OK;
}

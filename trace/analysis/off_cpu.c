/* How much of each rank's computation was blocked or waited for a CPU, and in which segments. */
#include <math.h>

#include "trace/analysis/off_cpu_totals.h"
#include "trace/analysis/tally.h"

/* In seconds: too short to leave the CPU and come back; the least and the most of another's turn.
 */
static const double SHORT_PIECE = 3e-6, SHORTEST_TURN = 50e-6, LONGEST_TURNS = 0.012;

/* Of a rank's computation, what the readings may leave open. */
static const double MOST_UNTOLD = 0.1;

/* No copy through the kernel is faster. With so little of a span, computation explains no bytes. */
static const double MOST_BYTES_A_SECOND = 10e9, SLIGHT_COMPUTATION = 0.05;

enum { MOST_CALLS_TO_LEARN_FROM = 64, NOTABLE_PARTS = 1000 };

struct off_cpu_tallies {
    struct tally ranks, segments, segments_by_rank;
    struct activities *activities;
};

struct segment_sum {
    uint32_t segment;
    double ticks, amounts[USAGE_KINDS], for_threads;
    double judged_ticks, judged[USAGE_KINDS], judged_for_threads;
    /* The part of `amounts` that stretches got by length, and what was measured there. */
    double guessed[USAGE_KINDS], measured[USAGE_KINDS];
};

/* Of the bytes in one direction. */
struct byte_doubts {
    double unplaced; /* put down to calls or pauses, or cut by a window's edge */
    double in_reach; /* put down to computation, though the calls beside it had time for them */
};

/* One rank, as it is worked through. */
struct rank_account {
    const struct model *model;
    const struct rank *rank;
    const struct timeline *line;
    struct activities *short_ticks;
    uint64_t shortest_long;
    uint32_t call_hint, span_hint;
    piece_array pieces, totalled;
    piece_classes classes;
    KEYED_ARRAY(struct segment_sum) sums;
    double told, running, blocked_in_mpi;
    struct byte_doubts read, written;
    bool calls_move_bytes; /* as with MPI-IO, or messages over TCP */
    double preempted_in_mpi, preempted_in_transfer, preempted_in_io, slow_transfer;
};

/* The part of the rank's run between two successive readings. */
struct usage_span {
    uint64_t begin, end;
    bool is_cut;
    double amounts[USAGE_KINDS];
};

/* What reaches over the edge of the window is cut by its length. Returns whether any is left. */
static bool find_span(const struct rank_account *account, size_t index, struct usage_span *span)
{
    const struct usage_reading *after = &account->line->usage.items[index], *before = after - 1;
    span->begin = later(before->time, account->rank->begin);
    span->end = earlier(after->time, account->rank->end);
    if (span->end <= span->begin)
        return false;
    double part = (double)(span->end - span->begin) / (after->time - before->time);
    span->is_cut = account->model->windowed && part < 1;
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
        span->amounts[kind] =
            part * (after->totals[kind] - earlier(before->totals[kind], after->totals[kind]));
    return true;
}

static double judged_share(const struct model *model, uint64_t begin, uint64_t end)
{
    return model->unrecorded.count ? (double)model_recorded(model, begin, end) / (end - begin) : 1;
}

static enum piece_kind kind_of_call(const struct model *model, const struct call *call)
{
    const struct region *region = call_region(model, call);
    return region->kind == REGION_PAUSE  ? PIECE_UNRECORDED
           : region->group == GROUP_FILE ? PIECE_FILE_CALL
                                         : PIECE_CALL;
}

static trace_status add_long_piece(struct rank_account *account, struct usage_piece piece,
                                   uint64_t begin)
{
    piece.judged = judged_share(account->model, begin, begin + piece.ticks);
    if (piece.kind == PIECE_COMPUTE && account->line->spans.count)
        piece.waiting =
            timeline_inactive(account->line, begin, begin + piece.ticks, &account->span_hint);
    return array_push(&account->pieces, piece);
}

static trace_status add_short_pieces(struct rank_account *account, const struct usage_span *span)
{
    struct activities *activities = account->short_ticks;
    double judged = judged_share(account->model, span->begin, span->end);
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < activities->count && status == TRACE_OK; i++) {
        uint32_t activity = activities->touched[i], segment = activity / 2;
        const struct segment *code = &account->model->segments.items[segment];
        bool is_of_file =
            code->to != NONE && site_region(account->model, code->to)->group == GROUP_FILE;
        struct usage_piece piece = {activity == activity_of(segment, false) ? PIECE_COMPUTE
                                    : is_of_file                            ? PIECE_FILE_CALL
                                                                            : PIECE_CALL,
                                    segment, true, activities->ticks[activity], .judged = judged};
        if (piece.ticks)
            status = array_push(&account->pieces, piece);
    }
    activities_clear(activities);
    return status;
}

/* Takes a walk past the calls that are short, like the computation before them. Most are. */
static inline void pass_short_calls(const struct rank_account *account, struct walk *walk)
{
    const struct call *calls = account->rank->calls.items, *call = &calls[walk->call],
                      *end = &calls[walk->line->end_call];
    const struct site_pair *pairs = account->rank->pairs;
    const uint64_t shortest_long = account->shortest_long, to = walk->to;
    struct activities activities = *account->short_ticks;
    uint64_t now = walk->now;
    /* The first difference wraps around if the walk starts within a call. */
    for (; call < end && call->enter - now < shortest_long &&
           call->leave - call->enter < shortest_long && call->leave < to;
         now = call++->leave) {
        const struct site_pair *pair = &pairs[call->pair];
        activities_add(&activities, activity_of(pair->segment, false), call->enter - now);
        activities_add(&activities, activity_of(pair->call_segment, true),
                       call->leave - call->enter);
    }
    account->short_ticks->count = activities.count;
    walk->call = call - calls;
    walk->now = now;
}

static inline bool next_notable_stretch(const struct rank_account *account, struct walk *walk,
                                        struct stretch *stretch)
{
    if (!account->model->is_totalled && walk->call < walk->line->end_call)
        pass_short_calls(account, walk);
    return walk_next(walk, stretch);
}

static trace_status list_pieces(struct rank_account *account, const struct usage_span *span)
{
    struct walk walk =
        walk_start(account->rank, account->line, span->begin, span->end, account->call_hint);
    const uint64_t shortest_long = account->shortest_long;
    account->pieces.count = 0;
    for (struct stretch stretch; next_notable_stretch(account, &walk, &stretch);) {
        uint64_t in_call = stretch.in_call + stretch.waiting, enter = walk.now - in_call;
        if (stretch.compute < shortest_long)
            activities_add(account->short_ticks, activity_of(stretch.segment, false),
                           stretch.compute);
        else
            TRACE_TRY(add_long_piece(
                account,
                (struct usage_piece){PIECE_COMPUTE, stretch.segment, .ticks = stretch.compute},
                enter - stretch.compute));
        if (segment_is_totalled(account->model, stretch.call_segment)) {
            TRACE_TRY(totalled_pieces_add(account->model, account->rank, &account->totalled, enter,
                                          walk.now, &account->pieces));
            continue;
        }
        if (in_call < shortest_long) {
            activities_add(account->short_ticks, activity_of(stretch.call_segment, true), in_call);
            continue;
        }
        const struct call *call = &account->rank->calls.items[walk.call - 1];
        TRACE_TRY(add_long_piece(account,
                                 (struct usage_piece){kind_of_call(account->model, call),
                                                      stretch.call_segment, .ticks = in_call,
                                                      .is_polling = call->idle_poll,
                                                      .waiting = stretch.waiting},
                                 enter));
    }
    account->call_hint = walk.call;
    return add_short_pieces(account, span);
}

static trace_status learn(struct rank_account *account)
{
    const struct timeline *line = account->line;
    account->call_hint = line->first_call;
    for (size_t i = 1; i < line->usage.count; i++) {
        struct usage_span span;
        if (!find_span(account, i, &span) ||
            gaps_inside(&line->totals.stretches, span.begin, span.end))
            continue;
        uint32_t first = timeline_find(account->rank, line, span.begin, account->call_hint);
        account->call_hint = first;
        if (timeline_find(account->rank, line, span.end, first) - first > MOST_CALLS_TO_LEARN_FROM)
            continue;
        TRACE_TRY(list_pieces(account, &span));
        TRACE_TRY(pieces_learn(&account->classes, &account->pieces, span.amounts));
    }
    account->call_hint = line->first_call;
    account->span_hint = 0;
    return TRACE_OK;
}

static trace_status book_computation(struct rank_account *account, const struct usage_piece *piece)
{
    struct segment_sum *sum;
    TRY_KEYED_ITEM(sum, &account->sums, piece->segment,
                   (struct segment_sum){.segment = piece->segment});
    double for_threads = fmin(piece->amounts[USAGE_BLOCKED], piece->waiting);
    sum->ticks += piece->ticks;
    sum->judged_ticks += piece->judged * piece->ticks;
    sum->for_threads += for_threads;
    sum->judged_for_threads += piece->judged * for_threads;
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++) {
        sum->amounts[kind] += piece->amounts[kind];
        sum->judged[kind] += piece->judged * piece->amounts[kind];
        sum->guessed[kind] += piece->mean ? piece->amounts[kind] : 0;
    }
    return TRACE_OK;
}

/*
 * To be preempted while it waits costs a rank nothing. But if it is so when its partner comes, the
 * call goes on until its next turn.
 */
static void book_call(struct rank_account *account, const struct usage_piece *piece)
{
    double second = account->model->defs.ticks_per_second;
    double preempted = piece->amounts[USAGE_PREEMPTED], busy = piece->ticks - piece->waiting;
    double part = preempted / piece->ticks,
           calls = piece->mean ? (double)piece->ticks / piece->mean : 1;
    double lost = fmin(fmin(preempted, busy), part * (busy + calls * LONGEST_TURNS * second));
    account->preempted_in_mpi += preempted;
    account->blocked_in_mpi += piece->amounts[USAGE_BLOCKED];
    if (piece->kind == PIECE_FILE_CALL) {
        account->preempted_in_io += piece->judged * lost;
        return;
    }
    account->preempted_in_transfer += piece->judged * lost;
    if (piece->mean)
        account->slow_transfer += piece->is_polling ? 0 : piece->judged * fdim(piece->slow, lost);
    else if (!piece->is_short && !piece->is_polling && busy >= SHORTEST_TURN * second)
        account->slow_transfer += piece->judged * (busy - lost);
}

static void doubt_bytes(struct rank_account *account, const struct usage_span *span,
                        enum usage_kind kind, struct byte_doubts *doubts)
{
    double placed = 0, length = span->end - span->begin, call_ticks = length;
    ARRAY_EACH (piece, account->pieces) {
        placed += piece->kind == PIECE_COMPUTE && !span->is_cut ? piece->amounts[kind] : 0;
        call_ticks -= piece->kind == PIECE_COMPUTE ? piece->ticks : 0;
        account->calls_move_bytes |=
            piece->kind == PIECE_FILE_CALL || piece->kind == PIECE_UNRECORDED;
    }
    account->calls_move_bytes |=
        span->amounts[kind] > 0 && call_ticks >= (1 - SLIGHT_COMPUTATION) * length;
    doubts->unplaced += fdim(span->amounts[kind], placed);
    doubts->in_reach +=
        fmin(placed, MOST_BYTES_A_SECOND * call_ticks / account->model->defs.ticks_per_second);
}

static uint64_t doubtful_bytes(const struct rank_account *account, struct byte_doubts doubts)
{
    return llround(doubts.unplaced + (account->calls_move_bytes ? doubts.in_reach : 0));
}

static trace_status book(struct rank_account *account, const struct usage_span *span)
{
    const double *amounts = span->amounts;
    double computation = 0;
    for (size_t i = 0; i < account->pieces.count; i++) {
        const struct usage_piece *piece = &account->pieces.items[i];
        account->running += piece_running(piece);
        if (piece->kind == PIECE_COMPUTE) {
            computation += piece->ticks;
            TRACE_TRY(book_computation(account, piece));
        } else if (piece->kind != PIECE_UNRECORDED) {
            book_call(account, piece);
        }
    }
    doubt_bytes(account, span, USAGE_BYTES_READ, &account->read);
    doubt_bytes(account, span, USAGE_BYTES_WRITTEN, &account->written);
    account->told += fdim(computation, fdim(amounts[USAGE_OFF_CPU],
                                            amounts[USAGE_BLOCKED] + amounts[USAGE_PREEMPTED]));
    return TRACE_OK;
}

static void add_amount(struct segment_sum *sum, enum usage_kind kind, double amount)
{
    sum->amounts[kind] = fmax(sum->amounts[kind] + amount, 0);
    sum->judged[kind] = sum->amounts[kind] * sum->judged_ticks / fmax(sum->ticks, 1);
}

/* Segments get what they were measured to have from those that were only guessed to have it. */
static void move_to_measured(struct rank_account *account, enum usage_kind kind)
{
    double lack = 0, surplus = 0, displaced = 0;
    ARRAY_EACH (sum, account->sums) {
        if (kind == USAGE_BLOCKED)
            sum->measured[kind] = fmin(sum->measured[kind], sum->ticks);
        lack += fdim(sum->measured[kind], sum->guessed[kind]);
        surplus += fdim(sum->guessed[kind], sum->measured[kind]);
    }
    double moved = fmin(lack, surplus);
    if (moved == 0)
        return;
    ARRAY_EACH (sum, account->sums) {
        double more = sum->measured[kind] - sum->guessed[kind];
        add_amount(sum, kind, more * moved / (more > 0 ? lack : surplus));
        if (kind != USAGE_BLOCKED || more <= 0)
            continue;
        /* Time that turns out to be blocked was not preempted: the two change places. */
        double excess = fmin(fdim(sum->amounts[kind] + sum->amounts[USAGE_PREEMPTED], sum->ticks),
                             sum->amounts[USAGE_PREEMPTED]);
        add_amount(sum, USAGE_PREEMPTED, -excess);
        displaced += excess;
    }
    ARRAY_EACH (sum, account->sums)
        if (displaced > 0)
            add_amount(sum, USAGE_PREEMPTED,
                       displaced * fdim(sum->guessed[kind], sum->measured[kind]) / surplus);
}

/* A rare sleep or checkpoint has readings of its own, whose sums the totals keep. */
static void correct_by_totals(struct rank_account *account)
{
    /* The totals do not say how much of a team's blocking was for its threads. */
    bool has_team = account->line->spans.count;
    ARRAY_EACH (row, account->line->totals.usage) {
        uint64_t index = map_get(&account->sums.indexes, account->rank->pairs[row->pair].segment);
        if (index != MAP_ABSENT)
            account->sums.items[index].measured[row->kind] += row->amount;
    }
    for (enum usage_kind kind = USAGE_BLOCKED; kind < USAGE_KINDS; kind++)
        if (kind != USAGE_PREEMPTED && (kind != USAGE_BLOCKED || !has_team))
            move_to_measured(account, kind);
}

static trace_status divide(struct rank_account *account)
{
    if (account->model->is_totalled)
        TRACE_TRY(totalled_pieces_list(account->model, account->rank, account->shortest_long,
                                       SHORTEST_TURN * account->model->defs.ticks_per_second,
                                       &account->totalled));
    TRACE_TRY(learn(account));
    for (size_t i = 1; i < account->line->usage.count; i++) {
        struct usage_span span;
        if (!find_span(account, i, &span))
            continue;
        TRACE_TRY(list_pieces(account, &span));
        pieces_share(&account->classes, &account->pieces, span.amounts);
        TRACE_TRY(book(account, &span));
    }
    correct_by_totals(account);
    return TRACE_OK;
}

/* A damaged trace can hold any count. */
static uint64_t whole(double amount)
{
    return llround(fmin(amount, 0x1p56));
}

static struct off_cpu_time time_of(const double amounts[USAGE_KINDS], double for_threads,
                                   double ticks)
{
    uint64_t blocked = whole(amounts[USAGE_BLOCKED]);
    return (struct off_cpu_time){
        blocked,
        earlier(whole(amounts[USAGE_PREEMPTED]), whole(fdim(ticks, blocked))),
        whole(amounts[USAGE_SYSTEM]),
        whole(for_threads),
        whole(amounts[USAGE_CHILDREN]),
        whole(amounts[USAGE_BYTES_READ]),
        whole(amounts[USAGE_BYTES_WRITTEN]),
        whole(amounts[USAGE_IO_CALLS])};
}

static struct off_cpu_time judged_time_of(const struct segment_sum *sum)
{
    return time_of(sum->judged, sum->judged_for_threads, sum->judged_ticks);
}

static trace_status tally_segments(struct off_cpu_tallies *tallies,
                                   const struct rank_account *account, uint32_t number,
                                   unsigned worker, struct off_cpu_rank *row)
{
    const struct segment_sum *first = account->sums.items, *end = first + account->sums.count;
    for (const struct segment_sum *sum = first; sum < end; sum++) {
        struct off_cpu_row all = {NONE, sum->segment, 0,
                                  time_of(sum->amounts, sum->for_threads, sum->ticks)};
        struct off_cpu_time judged = judged_time_of(sum);
        off_cpu_time_add(&row->all, &all.time);
        off_cpu_time_add(&row->judged, &judged);
        if (all.time.blocked + all.time.preempted + all.time.system + off_cpu_bytes(&all.time))
            TRACE_TRY(tally_add(&tallies->segments, worker, sum->segment, &all));
    }
    uint64_t least_ticks = (account->rank->end - account->rank->begin) / NOTABLE_PARTS;
    for (const struct segment_sum *sum = first; sum < end; sum++) {
        struct off_cpu_row own = {number, sum->segment, whole(sum->judged_ticks),
                                  judged_time_of(sum)};
        if (own.time.blocked + own.time.preempted + own.time.system > least_ticks ||
            off_cpu_bytes(&own.time) > off_cpu_bytes(&row->judged) / NOTABLE_PARTS)
            TRACE_TRY(tally_add(&tallies->segments_by_rank, worker, tally_key(number, sum->segment),
                                &own));
    }
    return TRACE_OK;
}

/* The computation before the first reading and after the last, as in a job that was killed. */
static uint64_t computation_between(const struct rank_account *account, uint64_t begin,
                                    uint64_t end)
{
    uint64_t ticks = thread_totals_between(&account->line->totals, begin, end).compute;
    struct walk walk = walk_start(account->rank, account->line, begin, end, 0);
    for (struct stretch stretch; walk_next(&walk, &stretch);)
        ticks += stretch.compute;
    return ticks;
}

static bool is_told(const struct rank_account *account)
{
    const struct rank *rank = account->rank;
    const struct usage_reading *first = account->line->usage.items,
                               *last = first + account->line->usage.count - 1;
    double all = computation_between(account, rank->begin, earlier(first->time, rank->end)) +
                 computation_between(account, later(last->time, rank->begin), rank->end);
    for (size_t i = 0; i < account->sums.count; i++)
        all += account->sums.items[i].ticks;
    all += account->totalled.count
               ? 0
               : thread_totals_between(&account->line->totals, rank->begin, rank->end).compute;
    return account->told >= (1 - MOST_UNTOLD) * all;
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct off_cpu_tallies *tallies = context;
    const struct model *model = tallies->ranks.study->model;
    const struct rank *rank = model_rank(model, number);
    struct rank_account account = {model, rank, rank_leader(rank), &tallies->activities[worker],
                                   .shortest_long =
                                       later(SHORT_PIECE * model->defs.ticks_per_second, 1)};
    struct off_cpu_rank row = {0};
    trace_status status = divide(&account);
    if (status == TRACE_OK && account.line->usage.count > 1 && is_told(&account)) {
        row = (struct off_cpu_rank){true,
                                    !account.line->lacks_usage_bytes,
                                    .preempted_in_mpi = whole(account.preempted_in_mpi),
                                    .blocked_in_mpi = whole(account.blocked_in_mpi),
                                    .running = whole(account.running),
                                    .doubtful_read = doubtful_bytes(&account, account.read),
                                    .doubtful_written = doubtful_bytes(&account, account.written),
                                    .preempted_in_transfer = whole(account.preempted_in_transfer),
                                    .preempted_in_io = whole(account.preempted_in_io),
                                    .slow_transfer = whole(account.slow_transfer)};
        status = tally_segments(tallies, &account, number, worker, &row);
    }
    array_free(&account.pieces);
    array_free(&account.totalled);
    keyed_free(&account.classes);
    keyed_free(&account.sums);
    return status == TRACE_OK ? tally_add(&tallies->ranks, worker, number, &row) : status;
}

static void fold_segments(void *into, const void *from)
{
    struct off_cpu_row *row = into;
    const struct off_cpu_row *other = from;
    row->rank = NONE;
    row->segment = other->segment;
    off_cpu_time_add(&row->time, &other->time);
}

static trace_status run(struct study *study)
{
    struct off_cpu_results *found = &study->results->off_cpu;
    struct off_cpu_tallies tallies = {
        TALLY(&found->ranks, NULL), TALLY(&found->segments, fold_segments),
        TALLY(&found->segments_by_rank, NULL), activities_create(study)};
    if (!tallies.activities)
        return TRACE_NO_MEMORY;
    trace_status status = tally_fill(study, measure_rank, &tallies, &tallies.ranks,
                                     &tallies.segments, &tallies.segments_by_rank);
    activities_destroy(study, tallies.activities);
    found->is_known = found->has_bytes = study->results->recorded_ranks > 0;
    for (size_t i = 0; i < found->ranks.count; i++) {
        bool is_missing = study->results->ranks.items[i].missing;
        found->is_known &= found->ranks.items[i].is_known || is_missing;
        const struct off_cpu_time *time = &found->ranks.items[i].all;
        found->is_noticeable |= time->blocked + time->preempted > study->results->run_ticks / 20;
        found->has_bytes &= found->ranks.items[i].has_bytes || is_missing;
    }
    return status;
}

static void release(struct results *results)
{
    array_free(&results->off_cpu.ranks);
    array_free(&results->off_cpu.segments);
    array_free(&results->off_cpu.segments_by_rank);
}

const struct analysis off_cpu_analysis = {ANALYSE_SUMMARY, 0, run, release};

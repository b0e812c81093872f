#include "trace/analysis/off_cpu_shares.h"

#include <math.h>

static const double NEARLY_ALONE = 0.75;

/* The rate of what was seen to have none: it gets only what fits nowhere else. */
static const double LEAST_RATE = 1e-4;

/* For a class that was never seen alone. Most MPIs spin, and share memory. */
static const double USUAL_RATES[USAGE_KINDS][PIECE_KINDS] = {
    [USAGE_BLOCKED] = {0.5, 0.02, 0.5, 0.5},
    [USAGE_PREEMPTED] = {0.5, 0.5, 0.5, 0.5},
    [USAGE_BYTES_READ] = {1, 0.02, 50, 1},
    [USAGE_BYTES_WRITTEN] = {1, 0.02, 50, 1}};

enum { MOST_FILLINGS = 16 };

/* The class of every call that stood quite alone, except those on files. */
static const uint64_t ANY_CALL = (uint64_t)1 << 48;

static bool is_time(enum usage_kind kind)
{
    return kind <= USAGE_SYSTEM;
}

/* A piece that is far longer than usual is so for a reason of its own. */
static uint64_t class_of(const struct usage_piece *piece)
{
    unsigned length =
        piece->is_short ? 0
                        : 1 + (63 - __builtin_clzll(piece->mean ? piece->mean : piece->ticks)) / 2;
    return (uint64_t)piece->segment << 16 | piece->kind << 8 | length;
}

trace_status pieces_learn(piece_classes *classes, const piece_array *pieces,
                          const double amounts[USAGE_KINDS])
{
    const struct usage_piece *longest = NULL;
    double all = 0, computation = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        const struct usage_piece *piece = &pieces->items[i];
        all += piece->ticks;
        computation += piece->kind == PIECE_COMPUTE ? piece->ticks : 0;
        if (!longest || piece->ticks > longest->ticks)
            longest = piece;
    }
    if (!longest || longest->is_short || longest->ticks < NEARLY_ALONE * all)
        return TRACE_OK;
    struct piece_class *class;
    TRY_KEYED_ITEM(class, classes, class_of(longest), (struct piece_class){0});
    class->ticks += longest->ticks;
    /* A moment of computation beside a call is enough to write. */
    bool has_bytes = longest->kind != PIECE_CALL || computation == 0;
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
        class->amounts[kind] +=
            is_time(kind) ? fdim(amounts[kind], all - longest->ticks) : amounts[kind] * has_bytes;
    if (longest->kind != PIECE_CALL || longest->ticks < all)
        return TRACE_OK;
    TRY_KEYED_ITEM(class, classes, ANY_CALL, (struct piece_class){0});
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
        class->amounts[kind] += amounts[kind];
    return TRACE_OK;
}

/* Over shared memory or a fast network, MPI makes no system call that moves bytes. */
static bool calls_have_none(const piece_classes *classes, enum usage_kind kind)
{
    uint64_t index = map_get(&classes->indexes, ANY_CALL);
    return !is_time(kind) && index != MAP_ABSENT && classes->items[index].amounts[kind] == 0;
}

/* Shares an amount by the pieces' weights. No piece gets more time than it has left. */
static void fill(piece_array *pieces, enum usage_kind kind, double amount)
{
    struct usage_piece *first = pieces->items, *end = first + pieces->count;
    for (int round = 0; round < MOST_FILLINGS && amount > 0; round++) {
        double weights = 0, left_over = 0;
        for (const struct usage_piece *piece = first; piece < end; piece++)
            weights += piece->weight;
        for (struct usage_piece *piece = first; piece < end && weights > 0; piece++) {
            double share = amount * piece->weight / weights;
            double room =
                is_time(kind) ? fdim(piece_running(piece), piece->amounts[USAGE_SYSTEM]) : share;
            piece->amounts[kind] += fmin(share, room);
            left_over += fdim(share, room);
            piece->weight = share > room ? 0 : piece->weight;
        }
        amount = left_over;
    }
}

static void share_by_rates(const piece_classes *classes, piece_array *pieces, enum usage_kind kind,
                           double amount, double ticks)
{
    double unit = is_time(kind) ? 1 : amount / ticks;
    bool spares_calls = calls_have_none(classes, kind);
    for (size_t i = 0; i < pieces->count; i++) {
        struct usage_piece *piece = &pieces->items[i];
        uint64_t index = map_get(&classes->indexes, class_of(piece));
        double rate = piece->is_short && is_time(kind) ? 0 : USUAL_RATES[kind][piece->kind];
        if (index != MAP_ABSENT)
            rate = classes->items[index].amounts[kind] / classes->items[index].ticks / unit;
        /* Among many, those that were preempted are of another length than the mean. */
        if (piece->mean && kind == USAGE_PREEMPTED)
            rate = USUAL_RATES[kind][piece->kind];
        bool is_spared = spares_calls && piece->kind == PIECE_CALL;
        piece->weight =
            (is_spared ? LEAST_RATE * LEAST_RATE : fmax(rate, LEAST_RATE)) * piece->ticks;
    }
    fill(pieces, kind, amount);
}

static double piece_bytes(const struct usage_piece *piece)
{
    return piece->amounts[USAGE_BYTES_READ] + piece->amounts[USAGE_BYTES_WRITTEN];
}

/*
 * The kernel only samples system time, so short pieces teach nothing about it. The computation gets
 * what the calls cannot hold, above all where it moves bytes.
 */
static void share_system_time(piece_array *pieces, double amount)
{
    static const double WITHOUT_BYTES = 0.05;
    struct usage_piece *first = pieces->items, *end = first + pieces->count;
    double running = 1, bytes = 1;
    for (const struct usage_piece *piece = first; piece < end; piece++) {
        amount -= piece->kind == PIECE_COMPUTE ? 0 : piece_running(piece);
        running += piece->kind == PIECE_COMPUTE ? piece_running(piece) : 0;
        bytes += piece->kind == PIECE_COMPUTE ? piece_bytes(piece) : 0;
    }
    for (struct usage_piece *piece = first; piece < end; piece++)
        piece->weight =
            piece->kind == PIECE_COMPUTE
                ? WITHOUT_BYTES * piece_running(piece) / running + piece_bytes(piece) / bytes
                : 0;
    fill(pieces, USAGE_SYSTEM, amount);
}

static double piece_blocked(const struct usage_piece *piece)
{
    return piece->amounts[USAGE_BLOCKED];
}

/* For what goes with an amount that has been shared. */
static void share_like(piece_array *pieces, enum usage_kind kind, double amount,
                       double (*weigh)(const struct usage_piece *))
{
    for (size_t i = 0; i < pieces->count && amount > 0; i++)
        pieces->items[i].weight = weigh(&pieces->items[i]);
    fill(pieces, kind, amount);
}

void pieces_share(const piece_classes *classes, piece_array *pieces,
                  const double amounts[USAGE_KINDS])
{
    static const enum usage_kind kinds[] = {USAGE_BLOCKED, USAGE_PREEMPTED, USAGE_BYTES_READ,
                                            USAGE_BYTES_WRITTEN};
    double ticks = 0;
    for (size_t i = 0; i < pieces->count; i++)
        ticks += pieces->items[i].ticks;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (amounts[kinds[i]] > 0)
            share_by_rates(classes, pieces, kinds[i], amounts[kinds[i]], ticks);
    if (amounts[USAGE_SYSTEM] > 0)
        share_system_time(pieces, amounts[USAGE_SYSTEM]);
    share_like(pieces, USAGE_CHILDREN, amounts[USAGE_CHILDREN], piece_blocked);
    share_like(pieces, USAGE_IO_CALLS, amounts[USAGE_IO_CALLS], piece_bytes);
}

#include "trace/journal/totals/edge.h"

#include <otf2/OTF2_Events.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/journal/totals/literals.h"

enum { SMALLEST_INDEX = 256 };

static bool is_channel(const struct edge_row *row)
{
    return row->kind <= EDGE_RECEIVED;
}

static bool is_of_peer(const struct edge_row *row)
{
    return row->kind == EDGE_SENT_TO || row->kind == EDGE_RECEIVED_FROM;
}

static bool is_of_collectives(const struct edge_row *row)
{
    return row->kind >= EDGE_ON_COMM && row->kind <= EDGE_ON_FILE;
}

static int compare_rows(const struct edge_row *a, const struct edge_row *b)
{
    return a->kind != b->kind ? COMPARE(a->kind, b->kind)
           : a->key != b->key ? COMPARE(a->key, b->key)
           : a->tag != b->tag ? COMPARE(a->tag, b->tag)
                              : COMPARE(a->peer, b->peer);
}

/* The cell that holds one more than the row's place, or the free one where that would go. */
static uint16_t *find(struct edge_counts *edge, const struct edge_row *row)
{
    uint64_t mixed = row->key + ((uint64_t)row->tag << 32 | row->peer) * EDGE_KINDS + row->kind;
    for (uint32_t at = mixed * 0x9e3779b97f4a7c15 >> 40;; at++) {
        uint16_t *cell = &edge->index[at & (edge->index_size - 1)];
        if (!*cell || compare_rows(&edge->rows[*cell - 1], row) == 0)
            return cell;
    }
}

static void make_index(struct edge_counts *edge)
{
    edge->index_size = SMALLEST_INDEX;
    while (edge->index_size <= 2 * edge->count && edge->index_size < COUNT_OF(edge->index))
        edge->index_size *= 2;
    memset(edge->index, 0, edge->index_size * sizeof *edge->index);
    for (uint32_t i = 0; i < edge->count; i++)
        *find(edge, &edge->rows[i]) = i + 1;
}

void edge_clear(struct edge_counts *edge)
{
    edge->flags = edge->count = 0;
    edge->has_peer_rows = false;
    make_index(edge);
}

void edge_start(struct edge_counts *edge, const struct edge_names *names)
{
    edge->names = names ? *names : (struct edge_names){0};
    edge_clear(edge);
}

static struct edge_row of_peer(const struct edge_row *channel)
{
    return (struct edge_row){channel->kind + EDGE_SENT_TO, channel->peer, .count = channel->count,
                             .sum = channel->count * edge_hash(channel->key, channel->tag)};
}

static bool has_peer_row(struct edge_counts *edge, const struct edge_row *channel)
{
    return edge->has_peer_rows &&
           *find(edge, &(struct edge_row){channel->kind + EDGE_SENT_TO, .peer = channel->peer});
}

/* There is room for the row. Once a peer has a row, the counts of its channels are of no use. */
static void put_row(struct edge_counts *edge, struct edge_row row)
{
    if (is_channel(&row) && has_peer_row(edge, &row))
        row = of_peer(&row);
    uint16_t *cell = find(edge, &row);
    if (!*cell) {
        edge->rows[edge->count++] = row;
        edge->has_peer_rows |= is_of_peer(&row);
        *cell = edge->count;
        if (2 * edge->count >= edge->index_size && edge->index_size < COUNT_OF(edge->index))
            make_index(edge);
        return;
    }
    struct edge_row *old = &edge->rows[*cell - 1];
    if (row.kind == EDGE_UNKNOWN_ON || row.kind == EDGE_STRAYS) {
        old->count = earlier(old->count, row.count);
        old->sum = later(old->sum, row.sum);
    } else {
        old->count += row.count;
        old->sum = is_of_collectives(old) ? old->sum | row.sum : old->sum + row.sum;
    }
}

/* Adds up the rows again, in place, after some have changed their kind. EDGE_KINDS drops one. */
static void rebuild(struct edge_counts *edge)
{
    uint32_t count = edge->count;
    edge->count = 0;
    edge->has_peer_rows = false;
    make_index(edge);
    for (uint32_t i = 0; i < count; i++)
        if (edge->rows[i].kind != EDGE_KINDS)
            put_row(edge, edge->rows[i]);
}

static unsigned lacking_flag(const struct edge_row *row)
{
    return row->kind == EDGE_SENT || row->kind == EDGE_SENT_TO ? EDGE_LACKS_SENDS
                                                               : EDGE_LACKS_RECEIVES;
}

/*
 * The steps by which counts are coarsened, from the most harmless. They start with the channels and
 * communicators that were used least, since those are the ones that never repeat.
 */
enum { LEVELS = 8, LEVEL_BITS = 2 };
enum {
    STEP_FREED,
    STEP_CHANNELS,
    STEP_COLLECTIVES = STEP_CHANNELS + LEVELS,
    STEP_PEERS = STEP_COLLECTIVES + LEVELS,
    STEP_ALL,
};

static bool is_rare(const struct edge_row *row, unsigned level)
{
    return level + 1 >= LEVELS || row->count <= UINT64_C(1) << level * LEVEL_BITS;
}

static void coarsen_row(struct edge_counts *edge, struct edge_row *row, unsigned step)
{
    if (row->kind == EDGE_STEPS) {
        row->kind = step < STEP_PEERS ? EDGE_STEPS : EDGE_KINDS;
    } else if (step == STEP_FREED) {
        if (is_of_collectives(row) && row->sum)
            row->kind = EDGE_KINDS;
    } else if (step < STEP_COLLECTIVES) {
        if (is_channel(row) && is_rare(row, step - STEP_CHANNELS))
            *row = of_peer(row);
    } else if (step < STEP_PEERS || (step == STEP_ALL && is_of_collectives(row))) {
        bool is_world = row->kind == EDGE_ON_COMM && row->peer == JOURNAL_COMM_WORLD;
        if (is_of_collectives(row) && !is_world && is_rare(row, step - STEP_COLLECTIVES))
            *row = (struct edge_row){EDGE_UNKNOWN_ON, .tag = row->kind, .count = row->peer,
                                     .sum = row->peer};
    } else if (row->kind <= EDGE_RECEIVED_FROM || (step == STEP_ALL && row->kind == EDGE_STRAYS) ||
               step > STEP_ALL) { /* by then only malformed rows can be too many */
        edge->flags |= lacking_flag(row);
        row->kind = EDGE_KINDS;
    }
}

/* Not if the other kind of rows are the many. */
static bool is_worthwhile(const struct edge_counts *edge, unsigned step)
{
    if (step == STEP_FREED || step >= STEP_PEERS)
        return true;
    uint32_t collectives = 0;
    for (uint32_t i = 0; i < edge->count; i++)
        collectives += is_of_collectives(&edge->rows[i]);
    uint32_t concerned = step < STEP_COLLECTIVES ? edge->count - collectives : collectives;
    return concerned >= edge->count / 4;
}

static void coarsen(struct edge_counts *edge, unsigned step)
{
    if (!is_worthwhile(edge, step))
        return;
    for (uint32_t i = 0; i < edge->count; i++)
        coarsen_row(edge, &edge->rows[i], step);
    rebuild(edge);
    /* For the channels that came before their peer's row. */
    if (edge->has_peer_rows)
        rebuild(edge);
}

static void add_row(struct edge_counts *edge, struct edge_row row)
{
    if (edge->count == EDGE_MAX_ROWS)
        for (unsigned step = 0; step <= STEP_ALL && edge->count > EDGE_MAX_ROWS / 4 * 3; step++)
            coarsen(edge, step);
    if (edge->count < EDGE_MAX_ROWS)
        put_row(edge, row);
}

/* `fields` are a communicator, a peer and a tag. Returns false if the first two are unknown. */
static bool name_channel(struct edge_counts *edge, struct edge_row *row, const uint64_t *fields)
{
    const struct edge_names *names = &edge->names;
    row->key = fields[0];
    row->peer = fields[0] == JOURNAL_COMM_SELF ? JOURNAL_ANY : fields[1];
    row->tag = fields[2];
    if (fields[0] <= JOURNAL_COMM_SELF)
        return true;
    if (names->comm_key && names->world_rank) {
        row->key = names->comm_key(names->context, fields[0]);
        row->peer = names->world_rank(names->context, JOURNAL_COMM, fields[0], fields[1]);
        if (row->key && row->peer != JOURNAL_ANY)
            return true;
    }
    edge->flags |= lacking_flag(row);
    return false;
}

static void count_messages(struct edge_counts *edge, enum edge_kind kind, const uint64_t *fields,
                           uint64_t count)
{
    struct edge_row row = {kind, .count = count};
    if (name_channel(edge, &row, fields))
        add_row(edge, row);
}

bool edge_is_file_collective(unsigned kind, const uint64_t *fields)
{
    /* Calls such as MPI_File_set_view name their file in a seek by 0 that has no result. */
    return kind == JOURNAL_IO_OPEN || kind == JOURNAL_IO_CLOSE ||
           (kind == JOURNAL_IO_BEGIN && fields[2] & OTF2_IO_OPERATION_FLAG_COLLECTIVE) ||
           (kind == JOURNAL_IO_SEEK && !fields[1] && fields[2] < OTF2_IO_SEEK_FROM_END &&
            fields[3] == UINT64_MAX);
}

static void count_records(void *context, unsigned kind, const uint64_t fields[TOTALS_FIELDS],
                          uint64_t count)
{
    struct edge_counts *edge = context;
    bool frees = fields[0] == OTF2_COLLECTIVE_OP_DESTROY_HANDLE ||
                 fields[0] == OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE;
    if (!count)
        return;
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND)
        count_messages(edge, EDGE_SENT, fields, count);
    else if (kind == JOURNAL_RECV || kind == JOURNAL_IRECV_DONE)
        count_messages(edge, EDGE_RECEIVED, fields + (kind == JOURNAL_IRECV_DONE), count);
    else if (kind == JOURNAL_COLLECTIVE || kind == JOURNAL_ICOLLECTIVE)
        add_row(edge, (struct edge_row){EDGE_ON_COMM, fields[1], .count = count, .sum = frees});
    else if (kind == JOURNAL_RMA_COLLECTIVE)
        add_row(edge, (struct edge_row){EDGE_ON_WINDOW, fields[1], .count = count, .sum = frees});
    else if (edge_is_file_collective(kind, fields))
        add_row(edge, (struct edge_row){EDGE_ON_FILE, fields[0], .count = count,
                                        .sum = kind == JOURNAL_IO_CLOSE});
    else if (kind == JOURNAL_RMA_GROUP_SYNC)
        edge->flags |= EDGE_HAS_EPOCHS;
    else if (kind == JOURNAL_REGION_ENTER && edge->names.is_step &&
             edge->names.is_step(edge->names.context, fields[0]))
        add_row(edge, (struct edge_row){EDGE_STEPS, fields[0], .count = count});
}

static void cancel_send(struct edge_counts *edge, const struct totals_request *send)
{
    struct edge_row row = {EDGE_SENT, .count = UINT64_MAX};
    edge->flags |= EDGE_CANCELS_SENDS;
    if (name_channel(edge, &row, send->fields))
        add_row(edge, of_peer(&row));
}

/* A receive that was abandoned takes a message all the same. */
static void end_request(void *context, unsigned kind, const uint64_t fields[TOTALS_FIELDS],
                        uint64_t request, const struct totals_request *open)
{
    struct edge_counts *edge = context;
    uint64_t number = request & ((UINT64_C(1) << JOURNAL_REQUEST_BITS) - 1);
    if (!open)
        add_row(edge, (struct edge_row){EDGE_STRAYS, request >> JOURNAL_REQUEST_BITS,
                                        kind == JOURNAL_IRECV_DONE, .count = number, number});
    if (kind == JOURNAL_CANCELLED && open && open->kind == JOURNAL_ISEND)
        cancel_send(edge, open);
    if (kind != JOURNAL_ABANDONED || fields[1] == JOURNAL_ABANDONED_DOUBTFUL)
        return;
    if (open && open->fields[1] != JOURNAL_ANY && open->fields[2] != JOURNAL_ANY)
        count_messages(edge, EDGE_RECEIVED, open->fields, 1);
    else
        edge->flags |= EDGE_LACKS_RECEIVES;
}

static uint32_t find_world_rank(void *context, enum journal_kind definition, uint32_t number,
                                uint32_t peer)
{
    const struct edge_names *names = &((const struct edge_counts *)context)->names;
    return names->world_rank(names->context, definition, number, peer);
}

struct totals_hooks edge_hooks(struct edge_counts *edge)
{
    return (struct totals_hooks){.context = edge,
                                 .world_rank = edge->names.world_rank ? find_world_rank : NULL,
                                 .count = count_records,
                                 .end_request = end_request};
}

static void sift_down(struct edge_row *rows, size_t at, size_t count)
{
    struct edge_row row = rows[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && compare_rows(&rows[child], &rows[child + 1]) < 0;
        if (compare_rows(&row, &rows[child]) >= 0)
            break;
        rows[at] = rows[child];
    }
    rows[at] = row;
}

/* A heap sort, since qsort() allocates. */
static void sort_rows(struct edge_counts *edge)
{
    struct edge_row *rows = edge->rows;
    size_t sorted = 1;
    while (sorted < edge->count && compare_rows(&rows[sorted - 1], &rows[sorted]) < 0)
        sorted++;
    if (sorted >= edge->count)
        return;
    for (size_t at = edge->count / 2; at-- > 0;)
        sift_down(rows, at, edge->count);
    for (size_t end = edge->count; end-- > 1;) {
        struct edge_row largest = rows[0];
        rows[0] = rows[end];
        rows[end] = largest;
        sift_down(rows, 0, end);
    }
    make_index(edge);
}

/*
 * A row is expected to be like the one before, with the next peer. It is stored as a byte with a
 * bit for each of its six fields that is not, and those. With REPEATS, a number follows: so many
 * further rows are as expected. An exchange with every rank thus takes a few bytes.
 */
enum { ROW_FIELDS = 6, REPEATS = 1 << ROW_FIELDS };
enum { ROW_ROOM = 1 + (ROW_FIELDS + 1) * VARINT_MAX_SIZE, HEAD_ROOM = 3 + 2 * VARINT_MAX_SIZE };

static void list_fields(const struct edge_row *row, uint64_t fields[ROW_FIELDS])
{
    uint64_t sum = is_of_peer(row) ? row->sum & EDGE_SUM_MASK : row->sum;
    memcpy(fields, (uint64_t[]){row->peer, row->kind, row->key, row->tag, row->count, sum},
           ROW_FIELDS * sizeof *fields);
}

/* Returns the bits of the fields that differ, and leaves in `last` those of the row. */
static unsigned compare_with_last(const struct edge_row *row, uint64_t last[ROW_FIELDS])
{
    uint64_t fields[ROW_FIELDS];
    unsigned changes = 0;
    list_fields(row, fields);
    last[0]++;
    for (unsigned i = 0; i < ROW_FIELDS; i++)
        changes |= (unsigned)(fields[i] != last[i]) << i;
    memcpy(last, fields, sizeof fields);
    return changes;
}

/* Returns their end, or NULL if they do not fit. */
static uint8_t *put_rows(const struct edge_counts *edge, uint8_t *at, const uint8_t *end)
{
    uint64_t last[ROW_FIELDS] = {0}, next[ROW_FIELDS];
    for (uint32_t i = 0; i < edge->count;) {
        if (end - at < ROW_ROOM)
            return NULL;
        uint8_t *changes = at++;
        *changes = compare_with_last(&edge->rows[i++], last);
        for (unsigned field = 0; field < ROW_FIELDS; field++)
            at = *changes >> field & 1 ? varint_put(at, last[field]) : at;
        uint32_t first = i;
        memcpy(next, last, sizeof next);
        while (i < edge->count && !compare_with_last(&edge->rows[i], next))
            i++;
        last[0] += i - first;
        *changes |= i > first ? REPEATS : 0;
        at = i > first ? varint_put(at, i - first) : at;
    }
    return at;
}

size_t edge_encode(struct edge_counts *edge, uint8_t *out, size_t size)
{
    uint8_t *rows = out + HEAD_ROOM, *end;
    for (unsigned step = 0; sort_rows(edge), !(end = put_rows(edge, rows, out + size)); step++)
        coarsen(edge, step);
    uint8_t *at = out;
    *at++ = 0;
    *at++ = JOURNAL_EDGE;
    *at++ = 2 * 1 + 1;
    at = varint_put(varint_put(at, edge->flags), end - rows);
    memmove(at, rows, end - rows);
    return at - out + (end - rows);
}

static bool decode_rows(struct span data, edge_visitor *visit, void *context)
{
    uint64_t fields[ROW_FIELDS] = {0}, rows = 0;
    while (data.at < data.end) {
        unsigned changes = *data.at++;
        uint64_t repeats = 0;
        fields[0]++;
        for (unsigned i = 0; i < ROW_FIELDS; i++)
            if (changes >> i & 1 && !varint_read(&data, &fields[i]))
                return false;
        if ((changes & REPEATS && !varint_read(&data, &repeats)) || fields[1] >= EDGE_KINDS ||
            repeats >= EDGE_MAX_ROWS || (rows += 1 + repeats) > EDGE_MAX_ROWS)
            return false;
        for (;; fields[0]++) {
            visit(context, (struct edge_row){fields[1], fields[0], fields[3], fields[2], fields[4],
                                             fields[5]});
            if (!repeats--)
                break;
        }
    }
    return true;
}

bool edge_read(struct span literals, unsigned *flags, edge_visitor *visit, void *context)
{
    for (struct parsed_literal literal; literal_next(&literals, &literal);) {
        if (literal.kind != JOURNAL_EDGE)
            continue;
        *flags |= literal.fields[0];
        if (!decode_rows(literal.data, visit, context))
            return false;
    }
    return literals.at == literals.end;
}

static void add_read_row(void *edge, struct edge_row row)
{
    add_row(edge, row);
}

bool edge_decode(struct edge_counts *edge, struct span literals)
{
    return edge_read(literals, &edge->flags, add_read_row, edge);
}

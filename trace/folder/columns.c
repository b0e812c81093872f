#include "trace/folder/columns.h"

#include <string.h>

#include "trace/journal/journal.h"

enum column_number {
    COLUMN_LAYOUT, /* for each stretch, twice its size, plus one if it is a block's records */
    COLUMN_OTHER,  /* headers, and whatever is not an intact block */
    COLUMN_HEADS,  /* with a one for each LEAVE */
    COLUMN_SHAPES,
    COLUMN_DATA,
    COLUMN_FIRST_FIELD,
    FIELD_COLUMNS = 59,
    COLUMN_FIRST_TIME = COLUMN_FIRST_FIELD + FIELD_COLUMNS,
    /* A time's column depends on the record before it, and its first byte has one of its own. */
    TIME_CONTEXTS = (COLUMNS - COLUMN_FIRST_TIME) / 2,
};

enum { LEAVE_MARK = 1, MAX_LITERALS = JOURNAL_SLOT_SIZE / 3 + 1 };

struct literal {
    uint8_t kind, context;
};

/* Splitting and joining parse the records alike, and move their bytes in opposite directions. */
struct column_coder {
    bool joining;
    struct span records;         /* what is split */
    struct columns *columns;     /* and where to */
    struct span unread[COLUMNS]; /* what is joined */
    byte_array *piece;           /* and where to */
    size_t left;                 /* of the block's records */
    bool failed;
    trace_status status;
    struct literal literals[MAX_LITERALS];
};

static inline __attribute__((always_inline)) uint8_t move_byte(struct column_coder *coder,
                                                               unsigned column)
{
    struct span *from = coder->joining ? &coder->unread[column] : &coder->records;
    byte_array *to = coder->joining ? coder->piece : &coder->columns->bytes[column];
    if (coder->left == 0 || from->at == from->end ||
        (coder->status = array_push(to, *from->at)) != TRACE_OK) {
        coder->failed = true;
        coder->left = 0;
        return 0;
    }
    coder->left--;
    return *from->at++;
}

static uint64_t move_number(struct column_coder *coder, unsigned first_column,
                            unsigned other_column)
{
    uint8_t byte = move_byte(coder, first_column);
    uint64_t value = byte & 0x7f;
    for (unsigned shift = 7; byte & 0x80; shift += 7) {
        byte = move_byte(coder, other_column);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
    }
    return value;
}

static void move_time(struct column_coder *coder, unsigned context)
{
    unsigned column = COLUMN_FIRST_TIME + 2 * (context % TIME_CONTEXTS);
    move_number(coder, column, column + 1);
}

static struct literal move_literal(struct column_coder *coder)
{
    uint8_t kind = move_byte(coder, COLUMN_SHAPES), shape = move_byte(coder, COLUMN_SHAPES);
    uint64_t identity = kind;
    for (unsigned i = 0; i < shape / 2U; i++) {
        unsigned column = COLUMN_FIRST_FIELD + (kind * JOURNAL_MAX_FIELDS + i) % FIELD_COLUMNS;
        identity = hash_combine(identity, move_number(coder, column, column));
    }
    for (uint64_t size = shape & 1 ? move_number(coder, COLUMN_DATA, COLUMN_DATA) : 0;
         size > 0 && !coder->failed; size--)
        move_byte(coder, COLUMN_DATA);
    return (struct literal){kind, identity % TIME_CONTEXTS};
}

/* A LEAVE's head is its time, so the column of heads gets a mark that the journal lacks. */
static bool take_leave_mark(struct column_coder *coder)
{
    struct span *from = coder->joining ? &coder->unread[COLUMN_HEADS] : &coder->records;
    if (from->at == from->end || !(*from->at & 1))
        return false;
    if (coder->joining)
        from->at++;
    else if ((coder->status = array_push(&coder->columns->bytes[COLUMN_HEADS], LEAVE_MARK)))
        coder->failed = true;
    return true;
}

/* Moves a block's records, even if they make no sense. */
static void move_records(struct column_coder *coder, size_t size)
{
    size_t literals = 0;
    unsigned context = 0;
    coder->left = size;
    coder->failed = false;
    while (coder->left && !coder->failed) {
        if (take_leave_mark(coder)) {
            move_time(coder, ++context);
            continue;
        }
        uint64_t head = move_number(coder, COLUMN_HEADS, COLUMN_HEADS);
        struct literal literal = {JOURNAL_FIRST_UNTIMED, 0};
        if (head == 0 && !coder->failed)
            literal = coder->literals[literals++] = move_literal(coder);
        else if (head / 2 - 1 < literals)
            literal = coder->literals[head / 2 - 1];
        if (literal.kind < JOURNAL_FIRST_UNTIMED)
            move_time(coder, context = literal.context);
    }
}

static trace_status split_other(struct columns *columns, const uint8_t *from, const uint8_t *to)
{
    TRACE_TRY(varint_append(&columns->bytes[COLUMN_LAYOUT], 2 * (uint64_t)(to - from)));
    return bytes_append(&columns->bytes[COLUMN_OTHER], from, to - from);
}

static trace_status split(struct column_coder *coder, struct span piece, bool last, size_t *taken)
{
    static const uint32_t magic = JOURNAL_BLOCK_MAGIC;
    const uint8_t *done = piece.at, *stop = piece.end;
    if (!last && piece.end - piece.at > 2 * (ptrdiff_t)JOURNAL_MAX_BLOCK_SIZE)
        stop -= JOURNAL_MAX_BLOCK_SIZE;
    for (const uint8_t *at = done;
         at < stop && (at = memmem(at, stop - at, &magic, sizeof magic));) {
        struct journal_block head;
        if (!journal_block_is_intact(at, piece.end - at)) {
            at++;
            continue;
        }
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        TRACE_TRY(split_other(coder->columns, done, at));
        TRACE_TRY(
            varint_append(&coder->columns->bytes[COLUMN_LAYOUT], 2 * (uint64_t)head.size + 1));
        coder->records = (struct span){at, at + head.size};
        move_records(coder, head.size);
        TRACE_TRY(coder->status);
        done = at = at + head.size;
    }
    stop = stop > done ? stop : done;
    *taken = stop - piece.at;
    return split_other(coder->columns, done, stop);
}

trace_status columns_split(struct columns *columns, struct span piece, bool last, size_t *taken)
{
    struct column_coder *coder = calloc(1, sizeof *coder);
    if (!coder)
        return trace_no_memory();
    coder->columns = columns;
    trace_status status = split(coder, piece, last, taken);
    free(coder);
    return status;
}

static trace_status join(struct column_coder *coder, size_t size)
{
    byte_array *piece = coder->piece;
    struct span *other = &coder->unread[COLUMN_OTHER];
    size_t end = piece->count + size;
    for (uint64_t step; varint_read(&coder->unread[COLUMN_LAYOUT], &step);) {
        uint64_t length = step / 2, expected = piece->count + length;
        if (length > end - piece->count ||
            length > (step & 1 ? JOURNAL_SLOT_SIZE : (uint64_t)(other->end - other->at)))
            break;
        if (step & 1) {
            move_records(coder, length);
            TRACE_TRY(coder->status);
        } else if (length) {
            TRACE_TRY(bytes_append(piece, other->at, length));
            other->at += length;
        }
        if (piece->count != expected)
            break;
    }
    return piece->count == end ? TRACE_OK : trace_fail("its columns do not fit together");
}

trace_status columns_join(const struct columns *columns, size_t size, byte_array *piece)
{
    struct column_coder *coder = calloc(1, sizeof *coder);
    if (!coder)
        return trace_no_memory();
    coder->joining = true;
    coder->piece = piece;
    for (int i = 0; i < COLUMNS; i++)
        coder->unread[i] = span_of(&columns->bytes[i]);
    trace_status status = join(coder, size);
    free(coder);
    return status;
}

void columns_free(struct columns *columns)
{
    for (int i = 0; i < COLUMNS; i++)
        array_free(&columns->bytes[i]);
}

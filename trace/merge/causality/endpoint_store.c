#include "trace/merge/causality/endpoint_store.h"

#include <errno.h>
#include <string.h>

#include "trace/base/files.h"
#include "trace/base/order.h"
#include "trace/base/scratch.h"

enum { UNSAVED_SIZE = 1 << 20, SPARE_DRAFTS = 1024 };

/*
 * A record is a mask of the fields that changed, and their differences. The seven that change most
 * often come first, and share the mask's first byte. `comm` is apart, as local_comm predicts it.
 */
// clang-format off
#define FOR_EACH_FIELD(DO) \
    DO(begin) DO(end) DO(begin_item) DO(end_item) DO(peer) DO(tag) DO(bytes) \
    DO(flags) DO(local_comm) DO(posted) DO(thread_index) DO(request) DO(resumed) DO(pauses) \
    DO(rank) DO(domain)
// clang-format on

enum { FIELDS = 17, LARGEST_RECORD = (1 + FIELDS) * VARINT_MAX_SIZE };

struct piece_header {
    union {
        uint64_t group;    /* until it is stored */
        uint64_t previous; /* then the offset of the group's piece before it, or MAP_ABSENT */
    };
    uint32_t list, size; /* of its records */
};

static uint8_t *encode(struct endpoint_coder *coder, const struct endpoint *endpoint, uint8_t *at)
{
    uint64_t changes[FIELDS], mask = 0, *comm = &coder->comms[endpoint->local_comm % CODER_COMMS];
    size_t count = 0;
#define SUBTRACT(field) changes[count++] = (uint64_t)endpoint->field - coder->last.field;
    FOR_EACH_FIELD(SUBTRACT)
    changes[count] = endpoint->comm - *comm;
    for (size_t i = 0; i < FIELDS; i++)
        mask |= (uint64_t)(changes[i] != 0) << i;
    for (at = varint_put(at, mask); mask; mask &= mask - 1)
        at = varint_put(at, zigzag_encode(changes[__builtin_ctzll(mask)]));
    coder->last = *endpoint;
    *comm = endpoint->comm;
    return at;
}

static void decode(struct endpoint_coder *coder, struct span *records)
{
    uint64_t mask, change;
    varint_read(records, &mask);
#define ADD(field)                                                                                 \
    if (mask & 1 && varint_read(records, &change))                                                 \
        coder->last.field += zigzag_decode(change);                                                \
    mask >>= 1;
    FOR_EACH_FIELD(ADD)
    uint64_t *comm = &coder->comms[coder->last.local_comm % CODER_COMMS];
    if (mask && varint_read(records, &change))
        *comm += zigzag_decode(change);
    coder->last.comm = *comm;
}

static trace_status save(struct endpoint_store *store)
{
    if ((store->file < 0 && (store->file = scratch_open(store->folder)) < 0) ||
        !file_write_at(store->file, store->unsaved.items, store->unsaved.count, store->file_size))
        return scratch_fail(store->folder);
    store->file_size += store->unsaved.count;
    store->unsaved.count = 0;
    return TRACE_OK;
}

static trace_status receive_piece(void *context, const void *item)
{
    struct endpoint_store *store = context;
    const struct piece_header *sent = item;
    struct piece_header header = *sent;
    if (store->unsaved.count + sizeof header + header.size > UNSAVED_SIZE)
        TRACE_TRY(save(store));
    header.previous = map_get(&store->groups, sent->group);
    TRACE_TRY(map_put(&store->groups, sent->group, store->file_size + store->unsaved.count));
    TRACE_TRY(bytes_append(&store->unsaved, &header, sizeof header));
    return bytes_append(&store->unsaved, sent + 1, header.size);
}

void store_start(struct endpoint_store *store, const struct team *team, size_t lists,
                 const char *folder)
{
    *store = (struct endpoint_store){.piece_size = STORE_PIECE_SIZE,
                                     .stream = batch_stream_start(team, 0, receive_piece, store),
                                     .most_drafts = lists + SPARE_DRAFTS,
                                     .folder = folder,
                                     .file = -1};
}

static void send_piece(struct endpoint_store *store, struct piece_draft *draft)
{
    struct piece_header *header = (void *)draft->bytes.items;
    if (store->status != TRACE_OK || draft->bytes.count <= sizeof *header)
        return;
    header->size = draft->bytes.count - sizeof *header;
    store->stream.item_size = draft->bytes.count;
    batch_stream_send(&store->stream, draft->member, header);
    store->status = store->stream.status;
    draft->bytes.count = sizeof *header;
    draft->coder = (struct endpoint_coder){0};
}

static void free_drafts(struct endpoint_store *store)
{
    for (size_t i = 0; i < store->drafts.count; i++)
        array_free(&store->drafts.items[i].bytes);
    keyed_free(&store->drafts);
}

trace_status store_flush(struct endpoint_store *store)
{
    for (size_t i = 0; i < store->drafts.count; i++)
        send_piece(store, &store->drafts.items[i]);
    free_drafts(store);
    return store->status;
}

trace_status store_deliver(struct endpoint_store *store, trace_status status)
{
    return batch_stream_finish(&store->stream, status == TRACE_OK ? store_flush(store) : status);
}

void store_free(struct endpoint_store *store)
{
    free_drafts(store);
    map_free(&store->groups);
    array_free(&store->unsaved);
    if (store->folder && store->file >= 0)
        scratch_close(store->file);
}

static trace_status add_record(struct endpoint_store *store, uint32_t member,
                               struct piece_header header, const struct endpoint *endpoint)
{
    uint64_t key = hash_combine(header.group, (uint64_t)member << 32 | header.list);
    struct piece_draft *draft;
    TRY_KEYED_ITEM(draft, &store->drafts, key, (struct piece_draft){.member = member});
    if (!draft->bytes.count)
        TRACE_TRY(bytes_append(&draft->bytes, &header, sizeof header));
    uint8_t record[LARGEST_RECORD];
    TRACE_TRY(
        bytes_append(&draft->bytes, record, encode(&draft->coder, endpoint, record) - record));
    if (draft->bytes.count >= store->piece_size)
        send_piece(store, draft);
    return store->drafts.count > store->most_drafts ? store_flush(store) : store->status;
}

void store_add(struct endpoint_store *store, uint32_t member, uint64_t group, uint32_t list,
               const struct endpoint *endpoint)
{
    if (store->status == TRACE_OK)
        store->status = add_record(store, member,
                                   (struct piece_header){.group = group, .list = list}, endpoint);
}

static trace_status load(const struct endpoint_store *store, uint64_t offset, void *data,
                         size_t size)
{
    if (offset >= store->file_size) {
        memcpy(data, store->unsaved.items + (offset - store->file_size), size);
        return TRACE_OK;
    }
    errno = EIO; /* for a file that is too short */
    return file_read_at(store->file, data, size, offset) == (ssize_t)size
               ? TRACE_OK
               : scratch_fail(store->folder);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct stored_piece *a = left, *b = right;
    return a->list != b->list ? COMPARE(a->list, b->list) : COMPARE(a->offset, b->offset);
}

trace_status group_open(struct endpoint_group *group, struct endpoint_store *store, uint64_t key)
{
    struct piece_header header;
    group->store = store;
    group->pieces.count = 0;
    TRACE_TRY(store->status);
    for (uint64_t at = map_get(&store->groups, key); at != MAP_ABSENT; at = header.previous) {
        TRACE_TRY(load(store, at, &header, sizeof header));
        TRACE_TRY(array_push(&group->pieces,
                             (struct stored_piece){at + sizeof header, header.list, header.size}));
    }
    array_sort(&group->pieces, compare_pieces);
    return TRACE_OK;
}

void group_close(struct endpoint_group *group)
{
    array_free(&group->pieces);
}

/* The first piece of that list or of a later one. */
static size_t find_list(const struct endpoint_group *group, uint64_t list)
{
    size_t low = 0;
    for (size_t high = group->pieces.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (group->pieces.items[middle].list < list)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct endpoint_reader group_read_list(const struct endpoint_group *group, uint32_t list)
{
    return (struct endpoint_reader){.group = group,
                                    .next_piece = find_list(group, list),
                                    .end_piece = find_list(group, (uint64_t)list + 1)};
}

struct endpoint_reader group_read_all(const struct endpoint_group *group)
{
    return (struct endpoint_reader){.group = group, .end_piece = group->pieces.count};
}

static trace_status read_piece(struct endpoint_reader *reader)
{
    struct stored_piece piece = reader->group->pieces.items[reader->next_piece++];
    TRACE_TRY(array_reserve(&reader->buffer, piece.size));
    TRACE_TRY(load(reader->group->store, piece.offset, reader->buffer.items, piece.size));
    reader->buffer.count = piece.size;
    reader->records = span_of(&reader->buffer);
    reader->coder = (struct endpoint_coder){0};
    return TRACE_OK;
}

bool endpoint_read(struct endpoint_reader *reader, struct endpoint *endpoint)
{
    struct endpoint_store *store = reader->group->store;
    struct span *records = &reader->records;
    if (records->at == records->end && reader->next_piece < reader->end_piece &&
        store->status == TRACE_OK)
        store->status = read_piece(reader);
    bool has_record = records->at != records->end;
    if (has_record) {
        decode(&reader->coder, records);
        *endpoint = reader->coder.last;
    }
    if (!has_record || endpoint_reader_is_done(reader))
        endpoint_reader_free(reader);
    return has_record;
}

void endpoint_reader_free(struct endpoint_reader *reader)
{
    array_free(&reader->buffer);
    reader->records = (struct span){0};
}

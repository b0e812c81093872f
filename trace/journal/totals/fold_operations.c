/* Totals what calls communicate, and follows their requests. */
#include <otf2/OTF2_Events.h>
#include <string.h>

#include "trace/journal/cursor.h"
#include "trace/journal/totals/folding.h"

static bool makes_handle(uint64_t operation)
{
    return operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE ||
           operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE;
}

static bool frees_handle(uint64_t operation)
{
    return operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE ||
           operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE;
}

static bool is_message(unsigned kind)
{
    return kind == JOURNAL_SEND || kind == JOURNAL_ISEND || kind == JOURNAL_RECV ||
           kind == JOURNAL_IRECV_DONE;
}

/* What counts for the function that posts it. */
INLINE uint64_t bytes_of(unsigned kind, const uint64_t *fields)
{
    if (is_message(kind) || kind == JOURNAL_COLLECTIVE || kind == JOURNAL_ICOLLECTIVE)
        return fields[3 + (kind == JOURNAL_IRECV_DONE)];
    if (kind >= JOURNAL_RMA_PUT && kind <= JOURNAL_RMA_ATOMIC)
        return fields[2] + (kind == JOURNAL_RMA_ATOMIC ? fields[4] : 0);
    return 0;
}

static enum fold_action action_of(const struct fold_entry *entry)
{
    switch (entry->kind) {
    case JOURNAL_ENTER:
        return ACTION_ENTER;
    case JOURNAL_COLLECTIVE:
    case JOURNAL_ICOLLECTIVE:
    case JOURNAL_COMM_CREATE:
    case JOURNAL_COMM_DESTROY:
        return ACTION_COUNT_BY_SITE;
    case JOURNAL_RMA_COLLECTIVE:
        return makes_handle(entry->fields[0]) || frees_handle(entry->fields[0])
                   ? ACTION_COUNT_BY_SITE
                   : ACTION_COUNT;
    case JOURNAL_ISEND_DONE:
    case JOURNAL_ICOLLECTIVE_DONE:
    case JOURNAL_RMA_DONE:
    case JOURNAL_IRECV_DONE:
        return ACTION_COMPLETE;
    case JOURNAL_POLLS:
        return ACTION_POLLS;
    case JOURNAL_FAILED:
    case JOURNAL_CANCELLED:
    case JOURNAL_ABANDONED:
    case JOURNAL_COLLECTIVE_ON:
    case JOURNAL_IO_DONE:
    case JOURNAL_IO_OPEN:
    case JOURNAL_IO_CLOSE:
    case JOURNAL_IO_SEEK:
        return ACTION_OTHER;
    default:
        return entry->kind >= JOURNAL_SEND && entry->kind < JOURNAL_FUNCTION ? ACTION_COUNT
                                                                             : ACTION_OTHER;
    }
}

void fold_prepare_entry(struct fold_entry *entry)
{
    unsigned kind = entry->kind;
    entry->action = action_of(entry);
    entry->posts = journal_record_posts(kind, entry->fields);
    entry->count = 0;
    entry->site = NULL;
    entry->bytes = bytes_of(kind, entry->fields);
    entry->tiny = is_message(kind) && entry->bytes < TOTALS_TINY_BELOW;
    if (kind == JOURNAL_ENTER) {
        memset(&entry->calls, 0, sizeof entry->calls);
        return;
    }
    entry->each.step =
        kind == JOURNAL_POLLS ? fold_excess(entry->fields[0], 1) : zigzag_decode(entry->fields[0]);
    entry->each.completes =
        COMPLETED_ANY | (kind == JOURNAL_RMA_DONE ? 0 : COMPLETED_COMMUNICATION);
}

/* Sets the first two fields of a key. */
static void describe_peer(const struct totals_hooks *hooks, enum journal_kind definition,
                          const uint64_t *fields, uint64_t *key)
{
    uint64_t number = fields[0], peer = fields[1], rank = JOURNAL_ANY;
    if (definition == JOURNAL_COMM && number == JOURNAL_COMM_WORLD)
        rank = peer;
    else if (hooks && hooks->world_rank && (number | peer) < JOURNAL_ANY)
        rank = hooks->world_rank(hooks->context, definition, number, peer);
    key[0] = rank == JOURNAL_ANY ? number + 1 : 0;
    key[1] = (rank == JOURNAL_ANY ? peer : rank) + 1;
}

/* `fields` start with the communicator and the peer. */
static void add_to_peer(struct totals *totals, const struct totals_hooks *hooks,
                        const uint64_t *fields, struct fold_sends sends, bool is_cancelled)
{
    uint64_t key[3] = {[2] = is_cancelled};
    describe_peer(hooks, JOURNAL_COMM, fields, key);
    fold_add(totals, TOTALS_PEER, key, FOLD_LIST(sends.count, sends.bytes));
}

static void add_to_size(struct totals *totals, unsigned class, struct fold_sends sends,
                        bool is_cancelled)
{
    fold_add(totals, TOTALS_SIZE, FOLD_LIST(class + 1, is_cancelled),
             FOLD_LIST(sends.count, sends.bytes));
}

static void add_send(struct totals *totals, const struct totals_hooks *hooks,
                     const uint64_t *fields, bool is_cancelled)
{
    const struct fold_sends send = {1, fields[3]};
    add_to_peer(totals, hooks, fields, send, is_cancelled);
    add_to_size(totals, totals_bits_of(send.bytes), send, is_cancelled);
}

static OUT_OF_LINE void flush_peer(struct totals_fold *fold, struct fold_peer *peer)
{
    if (peer->sends.count)
        add_to_peer(fold->totals, &fold->hooks, FOLD_LIST(peer->comm, peer->peer), peer->sends,
                    false);
    peer->sends = (struct fold_sends){0};
}

/* Where sizes or tags never repeat, each send is a literal. This spares it the table. */
INLINE void gather_sends(struct totals_fold *fold, const uint64_t *fields, uint64_t count)
{
    struct fold_peer *peer = &fold->peers[(fields[0] * 11 + fields[1]) % FOLD_PEERS];
    if (peer->comm != fields[0] || peer->peer != fields[1]) {
        flush_peer(fold, peer);
        peer->comm = fields[0];
        peer->peer = fields[1];
    }
    struct fold_sends *size = &fold->sizes[totals_bits_of(fields[3])];
    *size = (struct fold_sends){size->count + count, size->bytes + count * fields[3]};
    peer->sends.count += count;
    peer->sends.bytes += count * fields[3];
}

static void report_records(const struct totals_fold *fold, unsigned kind,
                           const uint64_t fields[TOTALS_FIELDS], uint64_t count)
{
    if (fold->hooks.count && count)
        fold->hooks.count(fold->hooks.context, kind, fields, count);
}

static OUT_OF_LINE void flush_channel(struct totals_fold *fold, struct fold_channel *channel)
{
    report_records(fold, channel->is_received ? JOURNAL_RECV : JOURNAL_SEND,
                   (const uint64_t[TOTALS_FIELDS]){channel->comm, channel->peer, channel->tag},
                   channel->count);
    channel->count = 0;
}

/* `fields` start with the communicator, the peer and the tag. */
INLINE void gather_messages(struct totals_fold *fold, bool is_received, const uint64_t *fields,
                            uint64_t count)
{
    size_t cell = 2 * (fields[0] * 11 + fields[1] + fields[2] * 5) + is_received;
    struct fold_channel *channel = &fold->channels[cell % FOLD_CHANNELS];
    if (channel->comm != fields[0] || channel->peer != fields[1] || channel->tag != fields[2]) {
        flush_channel(fold, channel);
        channel->comm = fields[0];
        channel->peer = fields[1];
        channel->tag = fields[2];
    }
    channel->is_received = is_received;
    channel->count += count;
}

static void add_collectives(struct totals *totals, const struct fold_collectives *sums)
{
    fold_add(totals, TOTALS_COLLECTIVE,
             FOLD_LIST(sums->function, sums->operation + 1, (uint32_t)(sums->comm + 1)),
             FOLD_LIST(sums->count, sums->sent, sums->received));
}

static OUT_OF_LINE void flush_collectives(struct totals_fold *fold)
{
    struct fold_collectives *sums = &fold->collectives;
    if (!sums->count)
        return;
    add_collectives(fold->totals, sums);
    report_records(fold, JOURNAL_COLLECTIVE,
                   (const uint64_t[TOTALS_FIELDS]){sums->operation, sums->comm}, sums->count);
    sums->count = sums->sent = sums->received = 0;
}

/* Only successive ones, so that the freeing of a communicator stays after its use. */
INLINE void gather_collectives(struct totals_fold *fold, uint64_t function, const uint64_t *fields,
                               uint64_t count)
{
    struct fold_collectives *sums = &fold->collectives;
    if (sums->function != function || sums->operation != fields[0] || sums->comm != fields[1]) {
        flush_collectives(fold);
        *sums = (struct fold_collectives){function, fields[0], .comm = fields[1]};
    }
    sums->count += count;
    sums->sent += count * fields[3];
    sums->received += count * fields[4];
}

void fold_flush_gathered(struct totals_fold *fold)
{
    flush_collectives(fold);
    for (size_t i = 0; i < FOLD_CHANNELS; i++)
        flush_channel(fold, &fold->channels[i]);
    for (size_t i = 0; i < FOLD_PEERS; i++)
        flush_peer(fold, &fold->peers[i]);
    for (size_t i = 0; i < COUNT_OF(fold->sizes); i++)
        if (fold->sizes[i].count)
            add_to_size(fold->totals, i, fold->sizes[i], false);
    memset(fold->sizes, 0, sizeof fold->sizes);
}

static void add_handles(struct totals *totals, const struct totals_site *site,
                        enum journal_kind definition, bool is_freed, uint64_t count)
{
    fold_add(totals, TOTALS_HANDLES,
             FOLD_LIST(site->function, site->address, site->path, definition, is_freed), &count);
}

/* All that records other than sends add, except to the row of their call. */
static void add_operations(struct totals *totals, const struct totals_hooks *hooks,
                           const struct totals_site *site, unsigned kind, const uint64_t *fields,
                           uint64_t count)
{
    if (kind == JOURNAL_COLLECTIVE || kind == JOURNAL_ICOLLECTIVE) {
        add_collectives(totals,
                        &(struct fold_collectives){site->function, fields[0], fields[1], count,
                                                   count * fields[3], count * fields[4]});
    } else if (kind >= JOURNAL_RMA_PUT && kind <= JOURNAL_RMA_ATOMIC) {
        uint64_t key[3] = {[2] = kind}, sent = kind == JOURNAL_RMA_GET ? 0 : fields[2];
        describe_peer(hooks, JOURNAL_WINDOW, fields, key);
        fold_add(totals, TOTALS_ONE_SIDED, key,
                 FOLD_LIST(count, count * sent, count * (bytes_of(kind, fields) - sent)));
    } else if (kind == JOURNAL_COMM_CREATE || kind == JOURNAL_COMM_DESTROY) {
        add_handles(totals, site, JOURNAL_COMM, kind == JOURNAL_COMM_DESTROY, count);
    } else if (kind == JOURNAL_IO_OPEN || kind == JOURNAL_IO_CLOSE) {
        add_handles(totals, site, JOURNAL_FILE, kind == JOURNAL_IO_CLOSE, count);
    } else if (kind == JOURNAL_RMA_COLLECTIVE &&
               (makes_handle(fields[0]) || frees_handle(fields[0]))) {
        add_handles(totals, site, JOURNAL_WINDOW, frees_handle(fields[0]), count);
    }
}

/* `sign` is 1 or -1. */
static void add_to_site(struct totals *totals, const struct totals_site *site, uint64_t bytes,
                        bool is_a_message, uint64_t sign)
{
    const uint64_t values[TOTALS_MAX_VALUES] = {
        [TOTALS_CALLS_BYTES] = sign * bytes,
        [TOTALS_CALLS_TINY] = sign * (is_a_message && bytes < TOTALS_TINY_BELOW)};
    if (bytes || is_a_message)
        fold_add(totals, TOTALS_CALLS, FOLD_LIST(site->function, site->address, site->path),
                 values);
}

void totals_add_operation(struct totals *totals, const struct totals_site *site, unsigned kind,
                          const uint64_t *fields, bool is_cancelled)
{
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND)
        add_send(totals, NULL, fields, is_cancelled);
    else
        add_operations(totals, NULL, site, kind, fields, 1);
    add_to_site(totals, site, bytes_of(kind, fields), is_message(kind), is_cancelled ? -1 : 1);
}

/* `site` may be NULL for the kinds that are not counted by site. */
INLINE void count_records(struct totals_fold *fold, const struct fold_entry *site, unsigned kind,
                          const uint64_t *fields, uint64_t count)
{
    if (!fold->totals)
        return;
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND) {
        gather_sends(fold, fields, count);
        gather_messages(fold, false, fields, count);
    } else if (is_message(kind)) {
        gather_messages(fold, true, fields + (kind == JOURNAL_IRECV_DONE), count);
    } else if (site && (kind == JOURNAL_COLLECTIVE || kind == JOURNAL_ICOLLECTIVE)) {
        gather_collectives(fold, fold_site_of(site).function, fields, count);
    } else {
        if (site || (kind >= JOURNAL_RMA_PUT && kind <= JOURNAL_RMA_ATOMIC)) {
            const struct totals_site place = site ? fold_site_of(site) : (struct totals_site){0};
            add_operations(fold->totals, &fold->hooks, &place, kind, fields, count);
        }
        report_records(fold, kind, fields, count);
    }
}

/* `begin` is after the head. It is inlined for each kind, so that the fields stay in registers. */
INLINE const uint8_t *take_unparsed(struct totals_fold *fold, const uint8_t *begin,
                                    struct fold_entry *site, uint64_t entered, unsigned kind)
{
    uint64_t fields[TOTALS_FIELDS];
    const uint8_t *at = begin + 2;
    unsigned count = begin[1] / 2;
#pragma GCC unroll 6
    for (size_t i = 0; i < TOTALS_FIELDS; i++)
        fields[i] = i < count ? varint_read_padded(&at) : 0;
    /* Only the call's leave may follow. A handle's freeing must come after the uses in entries. */
    if (kind < JOURNAL_FAILED &&
        (!(*at & 1) || (kind == JOURNAL_COLLECTIVE && frees_handle(fields[0]))))
        return NULL;
    if (kind == JOURNAL_IRECV_DONE) {
        uint64_t request = fold->completed[kind % 2] + zigzag_decode(fields[0]);
        struct fold_post *post = fold_find_post(fold, request);
        if (!post)
            return NULL;
        fold->completed[kind % 2] = request;
        site = fold_end_post(fold, post);
    } else if (kind == JOURNAL_ISEND) {
        fold->posts[fold->post_count++] =
            (struct fold_post){fold_literal_at(fold, fold->literals), site, entered};
    }
    fold->literal_begins[fold->literals] = begin - fold->records;
    fold->is_unparsed[fold->literals++] = true;
    site->bytes += bytes_of(kind, fields);
    site->tiny += is_message(kind) && bytes_of(kind, fields) < TOTALS_TINY_BELOW;
    count_records(fold, site, kind, fields, 1);
    return at;
}

const uint8_t *fold_take_unparsed(struct totals_fold *fold, const uint8_t *at,
                                  struct fold_entry *site, uint64_t entered)
{
    enum { LONGEST = 3 + TOTALS_FIELDS * VARINT_MAX_SIZE };
    if (at[2] & 1 || at[2] / 2 > TOTALS_FIELDS || fold->end - at <= LONGEST)
        return NULL;
    switch (*++at) {
    case JOURNAL_SEND:
        return take_unparsed(fold, at, site, entered, JOURNAL_SEND);
    case JOURNAL_ISEND:
        return take_unparsed(fold, at, site, entered, JOURNAL_ISEND);
    case JOURNAL_COLLECTIVE:
        return take_unparsed(fold, at, site, entered, JOURNAL_COLLECTIVE);
    case JOURNAL_RECV:
        return take_unparsed(fold, at, site, entered, JOURNAL_RECV);
    case JOURNAL_NEXT_IRECV_DONE:
        return take_unparsed(fold, at, site, entered, JOURNAL_IRECV_DONE);
    default:
        return NULL;
    }
}

static void flush_calls(struct totals_fold *fold, struct fold_entry *entry)
{
    fold_change_last_call(fold, entry, NULL);
    const uint64_t values[] = {entry->calls.others,  entry->calls.ticks,      entry->bytes,
                               entry->tiny,          entry->calls.completing, entry->calls.io_wait,
                               entry->calls.longest, entry->calls.longest_end};
    uint64_t any = 0;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        any |= values[i];
    if (any)
        fold_add(fold->totals, TOTALS_CALLS,
                 FOLD_LIST(entry->fields[0] + 1, entry->fields[1], entry->fields[2]), values);
    fold->stretch.calls += values[0];
    entry->bytes = entry->tiny = 0;
    memset(&entry->calls, 0, sizeof entry->calls);
}

void fold_flush_entry(struct totals_fold *fold, struct fold_entry *entry)
{
    if (entry->kind == JOURNAL_ENTER)
        flush_calls(fold, entry);
    else if (entry->count)
        count_records(fold, entry->site, entry->kind, entry->fields, entry->count);
    entry->count = 0;
}

static struct totals_request request_of_post(struct totals_fold *fold, size_t index)
{
    const struct fold_post *post = &fold->posts[index];
    const struct fold_entry *entry = fold_parse_entry(fold, post->entry);
    struct totals_request request = {.number = fold->first_post - fold->thread_bits + index,
                                     .posted = post->time,
                                     .site = fold_site_of(post->site),
                                     .kind = entry->kind};
    memcpy(request.fields, entry->fields, sizeof request.fields);
    return request;
}

/* Ends a request, and returns whether it was among this thread's open ones. */
static bool take_request(struct totals_fold *fold, uint64_t request, struct totals_request *taken)
{
    struct totals_state *state = fold->state;
    uint64_t index = request - fold->first_post;
    if (index < fold->post_count) {
        if (!fold->posts[index].entry)
            return false;
        *taken = request_of_post(fold, index);
        fold->posts[index].entry = NULL;
        fold->ended_posts++;
        return true;
    }
    const struct totals_request *found = totals_state_find(state, request - fold->thread_bits);
    if (!found)
        return false;
    *taken = *found;
    state->requests[found - state->requests].kind = 0;
    fold->ended_requests++;
    return true;
}

struct io_transfer totals_transfer_of(unsigned kind, const uint64_t *fields,
                                      const struct totals_site *site,
                                      const struct totals_request *request)
{
    if (kind != JOURNAL_IO_DONE)
        return (struct io_transfer){fields[0] + 1, TOTALS_IO_OTHER, 0, *site};
    uint64_t mode = request && request->kind == JOURNAL_IO_BEGIN ? request->fields[1] : UINT64_MAX;
    return (struct io_transfer){fields[1] + 1,
                                mode == OTF2_IO_OPERATION_MODE_READ    ? TOTALS_IO_READ
                                : mode == OTF2_IO_OPERATION_MODE_WRITE ? TOTALS_IO_WRITE
                                                                       : TOTALS_IO_OTHER,
                                fields[2], *site};
}

void totals_add_transfer(struct totals *totals, const struct io_transfer *transfer, uint64_t ticks)
{
    fold_add(totals, TOTALS_IO,
             FOLD_LIST(transfer->file, transfer->kind, totals_bits_of(transfer->bytes) + 1),
             FOLD_LIST(1, transfer->bytes, ticks));
    add_to_site(totals, &transfer->site, transfer->bytes, false, 1);
}

void fold_end_transfers(struct totals_fold *fold)
{
    struct totals_state *state = fold->state;
    for (size_t i = 0; i < fold->transfer_count; i++) {
        const struct io_transfer *transfer = &fold->transfers[i].what;
        uint64_t begin = fold->transfers[i].begin;
        if (transfer->kind != TOTALS_IO_OTHER) {
            /* Where transfers on one file overlap, the time counts once. */
            if (transfer->file == state->io_file && state->io_until > begin)
                begin = state->io_until;
            state->io_file = transfer->file;
            state->io_until = state->time;
        }
        totals_add_transfer(fold->totals, transfer, fold_excess(state->time, begin));
    }
    fold->transfer_count = 0;
}

static void add_transfer(struct totals_fold *fold, struct fold_transfer transfer)
{
    if (fold->transfer_count == FOLD_MOST_TRANSFERS)
        fold_end_transfers(fold);
    fold->transfers[fold->transfer_count++] = transfer;
}

static void complete_transfer(struct totals_fold *fold, const uint64_t *fields,
                              const struct totals_request *request)
{
    struct totals_frame *call = fold_frame_at(fold, fold->state->depth);
    if (request->posted < call->entered)
        call->learnt |= COMPLETED_EARLIER_IO;
    add_transfer(fold, (struct fold_transfer){
                           totals_transfer_of(JOURNAL_IO_DONE, fields, &request->site, request),
                           request->posted});
}

/* Of a request that is not known, the call that ends it stands for the one that posted it. */
void fold_end_request(struct totals_fold *fold, const struct fold_entry *entry, uint64_t request,
                      struct fold_entry *site)
{
    unsigned kind = entry->kind;
    struct totals_request taken = {.posted = fold->state->time, .site = fold_site_of(site)};
    bool is_known = take_request(fold, request, &taken);
    if (kind == JOURNAL_IRECV_DONE) {
        add_to_site(fold->totals, &taken.site, entry->bytes, true, 1);
    } else if (kind == JOURNAL_IO_DONE) {
        complete_transfer(fold, entry->fields, &taken);
    } else if (kind == JOURNAL_CANCELLED && taken.kind == JOURNAL_ISEND && fold->totals) {
        add_send(fold->totals, &fold->hooks, taken.fields, true);
        add_to_site(fold->totals, &taken.site, taken.fields[3], true, -1);
    }
    if (fold->hooks.end_request &&
        (!is_known || kind == JOURNAL_CANCELLED || kind == JOURNAL_ABANDONED))
        fold->hooks.end_request(fold->hooks.context, kind, entry->fields, request,
                                is_known ? &taken : NULL);
}

/* An entry's count may have gone to the totals already, if a callback used it at another site. */
static bool uncount(const struct totals_fold *fold, struct fold_entry *entry)
{
    bool is_counted = entry->count && (entry->action != ACTION_COUNT_BY_SITE ||
                                       entry->site == fold->frames[fold->state->depth].site);
    entry->count -= is_counted;
    return is_counted;
}

static void undo_record(struct totals_fold *fold, struct fold_entry *entry, uint64_t request,
                        const void *argument)
{
    (void)argument;
    struct fold_entry *site = fold_top(fold)->site;
    if (entry->posts)
        take_request(fold, request, &(struct totals_request){0});
    if (entry->kind < JOURNAL_SEND || entry->kind >= JOURNAL_FAILED || !uncount(fold, entry))
        return;
    site->bytes -= entry->bytes;
    site->tiny -= entry->tiny;
}

static void undo_call(struct totals_fold *fold)
{
    uint64_t entered = fold_frame_at(fold, fold->state->depth)->entered;
    fold_revisit_call(fold, undo_record, NULL);
    while (fold->transfer_count && fold->transfers[fold->transfer_count - 1].begin >= entered)
        fold->transfer_count--;
    /* So that nothing is undone twice. */
    fold_top(fold)->records = fold->at;
}

static void move_collective(struct totals_fold *fold, struct fold_entry *entry, uint64_t request,
                            const void *comm)
{
    (void)request;
    if (entry->kind != JOURNAL_COLLECTIVE || !uncount(fold, entry))
        return;
    uint64_t fields[JOURNAL_MAX_FIELDS];
    memcpy(fields, entry->fields, sizeof fields);
    fields[1] = *(const uint64_t *)comm;
    count_records(fold, entry->site, JOURNAL_COLLECTIVE, fields, 1);
}

void fold_take_rare_record(struct totals_fold *fold, struct fold_entry *entry, uint64_t request)
{
    struct totals_frame *call = fold_frame_at(fold, fold->state->depth);
    struct fold_entry *site = fold_top(fold)->site;
    unsigned kind = entry->kind;
    if (kind == JOURNAL_FAILED) {
        undo_call(fold);
        return;
    }
    if (kind == JOURNAL_COLLECTIVE_ON) {
        fold_revisit_call(fold, move_collective, &entry->fields[0]);
        fold_top(fold)->records = fold->at;
        return;
    }
    if (kind == JOURNAL_CANCELLED || kind == JOURNAL_ABANDONED || kind == JOURNAL_IO_DONE) {
        if (kind != JOURNAL_ABANDONED || entry->fields[1] != JOURNAL_ABANDONED_FREED)
            call->learnt |= COMPLETED_ANY;
        fold_end_request(fold, entry, request, site);
    } else {
        const struct totals_site place = fold_site_of(site);
        add_transfer(fold,
                     (struct fold_transfer){totals_transfer_of(kind, entry->fields, &place, NULL),
                                            call->entered});
    }
    count_records(fold, site, kind, entry->fields, 1);
}

void fold_skip_requests(struct totals_fold *fold, uint64_t count)
{
    struct totals_state *state = fold->state;
    if (fold->ended_requests) {
        size_t kept = 0;
        for (size_t i = 0; i < state->request_count; i++)
            if (state->requests[i].kind)
                state->requests[kept++] = state->requests[i];
        state->request_count = kept;
    }
    /* Those that are still open are mostly the last. */
    size_t end = fold->post_count, index = end;
    for (size_t left = end - fold->ended_posts; left;)
        left -= fold->posts[--index].entry != NULL;
    for (; index < end; index++) {
        if (fold->posts[index].entry && state->request_count == TOTALS_MAX_REQUESTS)
            state->forgotten_requests++;
        else if (fold->posts[index].entry)
            state->requests[state->request_count++] = request_of_post(fold, index);
    }
    state->posted += end + count;
    fold->first_post += end + count;
    fold->post_count = fold->ended_posts = fold->ended_requests = 0;
}

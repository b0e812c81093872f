/* Matches the logged messages of each pair of ranks: the n-th send of a channel, its n-th receive.
 */
#include "trace/merge/alignment/messages.h"

enum { MOST_BUCKETS = 1 << 20, MOST_BUCKET_BITS = 6, MOST_PASSED_SENDS = 1 << 16 };

/* A bucket has one sender, unless a member has so many ranks that their logs could fill memory. */
static unsigned bucket_bits(const struct alignment_pass *pass)
{
    uint64_t ranks = pass->survey->ranks, pairs = ranks * (ranks / pass->team->size);
    unsigned bits = 0;
    while (bits < MOST_BUCKET_BITS && pairs >> bits > MOST_BUCKETS)
        bits++;
    return bits;
}

static uint64_t log_key(enum log_kind kind, uint32_t receiver, uint32_t bucket)
{
    return (uint64_t)kind << LOG_KIND_SHIFT | (uint64_t)receiver << 32 | bucket;
}

void messages_start_chunk(struct alignment_pass *pass, struct log_writer *writer, uint64_t id,
                          enum log_kind kind, uint32_t sender, uint32_t receiver)
{
    unsigned bits = bucket_bits(pass), place = sender % (1U << bits);
    logs_start_chunk(&pass->logs, writer, id, team_owner(pass->team, pass->survey->ranks, receiver),
                     log_key(kind, receiver, sender >> bits));
    writer->chunk.note = UINT64_C(1) << place;
    *writer->at++ = place;
}

/* Reads the records of one sender. */
struct message_reader {
    struct spool_reader log;
    struct span chunk;
    unsigned place;
    uint64_t time, channel;
};

static bool read_chunk(struct message_reader *reader)
{
    reader->time = reader->channel = 0;
    while (logs_read_chunk(&reader->log, &reader->chunk))
        if (reader->chunk.end - reader->chunk.at > 1 && *reader->chunk.at++ == reader->place)
            return true;
    reader->chunk = (struct span){0};
    return false;
}

static inline __attribute__((always_inline)) bool read_message(struct message_reader *reader)
{
    if (reader->chunk.at >= reader->chunk.end && !read_chunk(reader))
        return false;
    const uint8_t *at = reader->chunk.at;
    uint64_t head = varint_read_padded(&at);
    uint32_t comm = reader->channel >> 32, tag = reader->channel;
    if (head & MESSAGE_NEW_TAG)
        tag += zigzag_decode(varint_read_padded(&at));
    if (head & MESSAGE_NEW_COMM) {
        memcpy(&comm, at, sizeof comm);
        at += sizeof comm;
    }
    reader->chunk.at = at;
    reader->time += zigzag_decode(head >> MESSAGE_TIME_SHIFT);
    reader->channel = (uint64_t)comm << 32 | tag;
    return true;
}

struct passed_send {
    uint64_t time;
    uint32_t next; /* in its channel's circular list, or plus one in the list of unused ones */
};

struct pair_matcher {
    struct message_reader sends, receives;
    /* Sends that were read in search of another channel's. */
    ARRAY(struct passed_send) passed;
    struct map last_passed; /* by channel */
    uint32_t unused;        /* an index plus one, or zero */
    trace_status status;
};

static trace_status pass_send(struct pair_matcher *matcher)
{
    if (!matcher->unused) {
        TRACE_TRY(array_push(&matcher->passed, (struct passed_send){0}));
        matcher->unused = matcher->passed.count;
    }
    uint32_t index = matcher->unused - 1;
    struct passed_send *sends = matcher->passed.items;
    uint64_t last = map_get(&matcher->last_passed, matcher->sends.channel);
    matcher->unused = sends[index].next;
    sends[index] =
        (struct passed_send){matcher->sends.time, last == MAP_ABSENT ? index : sends[last].next};
    if (last != MAP_ABSENT)
        sends[last].next = index;
    return map_put(&matcher->last_passed, matcher->sends.channel, index);
}

static uint64_t take_passed(struct pair_matcher *matcher, uint32_t last)
{
    struct passed_send *sends = matcher->passed.items;
    uint32_t first = sends[last].next;
    if (first == last)
        map_take(&matcher->last_passed, matcher->receives.channel);
    sends[last].next = sends[first].next;
    sends[first].next = matcher->unused;
    matcher->unused = first + 1;
    return sends[first].time;
}

enum search { SEND_FOUND, SEND_ABSENT, SEARCH_GIVEN_UP };

static inline enum search find_send(struct pair_matcher *matcher, uint64_t *time)
{
    uint64_t last = map_get(&matcher->last_passed, matcher->receives.channel);
    if (last != MAP_ABSENT) {
        *time = take_passed(matcher, last);
        return SEND_FOUND;
    }
    while (read_message(&matcher->sends)) {
        *time = matcher->sends.time;
        if (matcher->sends.channel == matcher->receives.channel)
            return SEND_FOUND;
        if ((!matcher->unused && matcher->passed.count == MOST_PASSED_SENDS) ||
            (matcher->status = pass_send(matcher)) != TRACE_OK)
            return SEARCH_GIVEN_UP;
    }
    return SEND_ABSENT;
}

static void start_reader(struct alignment_pass *pass, struct message_reader *reader, uint64_t key,
                         unsigned place)
{
    spool_read_start(&reader->log, &pass->logs.spool, key);
    reader->chunk = (struct span){0};
    reader->place = place;
}

static void match_pair(struct alignment_pass *pass, struct pair_matcher *matcher, uint32_t receiver,
                       uint32_t bucket, unsigned place)
{
    uint32_t from = pass->domain_of[bucket << bucket_bits(pass) | place];
    uint32_t to = pass->domain_of[receiver];
    struct least_slack least = {0};
    start_reader(pass, &matcher->sends, log_key(LOG_SENDS, receiver, bucket), place);
    start_reader(pass, &matcher->receives, log_key(LOG_RECEIVES, receiver, bucket), place);
    for (enum search search = SEND_FOUND;
         search != SEARCH_GIVEN_UP && read_message(&matcher->receives);) {
        uint64_t sent;
        search = find_send(matcher, &sent);
        /* At the same nanosecond a reader may see the receive first, and ViTE then aborts. */
        if (search == SEND_FOUND)
            links_note(pass, &least, from, to, sent + 1, matcher->receives.time);
        else
            pass->is_inexact = true;
    }
    links_send(pass, &least);
    map_free(&matcher->last_passed);
    matcher->passed.count = matcher->unused = 0;
}

trace_status messages_match_logs(struct alignment_pass *pass)
{
    const struct spool *spool = &pass->logs.spool;
    struct pair_matcher matcher = {0};
    for (size_t i = 0; i < spool->logs.count; i++) {
        uint64_t key = spool->logs.items[i].key;
        uint64_t places = key >> LOG_KIND_SHIFT == LOG_RECEIVES ? spool->logs.items[i].note : 0;
        for (; places && matcher.status == TRACE_OK; places &= places - 1)
            match_pair(pass, &matcher, (key - log_key(LOG_RECEIVES, 0, 0)) >> 32, (uint32_t)key,
                       __builtin_ctzll(places));
    }
    spool_read_finish(&matcher.sends.log);
    spool_read_finish(&matcher.receives.log);
    array_free(&matcher.passed);
    return matcher.status == TRACE_OK ? spool->status : matcher.status;
}

/*
 * Matches the logged parts of collectives. A collective has a slack for each pair of ranks, which
 * is too many to keep. Those to and from its first rank are always noted, since they bound the
 * clocks. Those from the last giver and to the first taker decide whether the order holds, and are
 * noted where it does not.
 */
#include "trace/merge/alignment/collectives.h"

#include "trace/base/order.h"

/* A block's parts are held in memory together. */
enum { MOST_BLOCK_BITS = 12, MOST_PARTS = 1 << 16 };

static bool leaves_domain(const struct alignment_pass *pass, const struct unified_def *group,
                          uint32_t domain)
{
    for (uint32_t i = 0; i < group->fields[0]; i++)
        if (pass->domain_of[group_rank_at(group, i)] != domain)
            return true;
    return false;
}

static void examine_comm(const struct alignment_pass *pass, const struct local_comm *comm,
                         struct scanned_comm *scanned)
{
    scanned->is_known = true;
    if (!comm->group)
        return;
    bool is_inter = comm->group != comm->peers;
    uint32_t domain = pass->domain_of[group_rank_at(comm->group, 0)];
    uint64_t size = comm->group->fields[0] + (is_inter ? comm->peers->fields[0] : 0);
    scanned->crosses_domains = leaves_domain(pass, comm->group, domain) ||
                               (is_inter && leaves_domain(pass, comm->peers, domain));
    while (scanned->block_bits < MOST_BLOCK_BITS && 2 * size << scanned->block_bits <= MOST_PARTS)
        scanned->block_bits++;
}

uint8_t collectives_describe(const struct alignment_pass *pass, const struct local_comm *comm,
                             struct scanned_comm *scanned, const uint64_t *fields)
{
    if (!scanned->is_known)
        examine_comm(pass, comm, scanned);
    if (!scanned->crosses_domains)
        return 0;
    uint32_t flags = collective_part_flags(comm, fields);
    return flags | hash_combine(fields[0], flags & PART_INTER ? 0 : fields[2]) << PART_HASH_SHIFT;
}

static __attribute__((noinline)) void start_chunk(struct alignment_pass *pass,
                                                  struct log_writer *writer, uint64_t id,
                                                  const struct recorded_rank *rank,
                                                  const struct local_comm *comm, uint32_t pauses,
                                                  uint64_t block)
{
    const struct unified_def *group = comm->in_first_group ? comm->group : comm->peers;
    uint32_t matcher = group_rank_at(group, (comm->key / 2 + pauses + block) % group->fields[0]);
    logs_start_chunk(&pass->logs, writer, id, team_owner(pass->team, pass->survey->ranks, matcher),
                     (uint64_t)LOG_COLLECTIVES << LOG_KIND_SHIFT |
                         hash_combine(comm->key, (uint64_t)pauses << 40 | block) >>
                             (64 - LOG_KIND_SHIFT));
    writer->at = varint_put(writer->at, comm->own + (comm->in_first_group ? 0 : group->fields[0]));
    writer->at = varint_put(writer->at, rank->domain);
}

void collectives_log(struct alignment_pass *pass, const struct recorded_rank *rank, uint32_t comm,
                     const struct scanned_comm *scanned, uint64_t number, uint8_t flags,
                     uint64_t begin, uint64_t end)
{
    uint64_t block = number >> scanned->block_bits, place = number - (block << scanned->block_bits);
    uint64_t id = UINT64_C(1) << 63 | (uint64_t)comm << 40 | block;
    struct log_writer *writer = logs_writer(&pass->logs, id);
    if (!log_is_ready(writer, id))
        start_chunk(pass, writer, id, rank, &rank->defs.comms.items[comm], scanned->pauses, block);
    uint64_t time = writer->time;
    uint8_t *at = writer->at;
    *at++ = flags;
    at = varint_put(at, zigzag_encode(place - writer->last));
    if (flags & PART_GIVES) {
        at = varint_put(at, zigzag_encode(begin - time));
        time = begin;
    }
    if (flags & PART_TAKES) {
        at = varint_put(at, zigzag_encode(end - time));
        time = end;
    }
    writer->at = at;
    writer->time = time;
    writer->last = place;
}

struct logged_part {
    uint64_t begin, end;
    uint16_t place;
    uint8_t flags;
};

/* The parts of one chunk. */
struct part_range {
    uint64_t order; /* the rank's position, and then the chunk's */
    uint32_t domain, first, end;
};

/* One collective. The "indexes" of its givers are their domains. */
struct matched_collective {
    struct latest_givers givers;
    uint64_t earliest_end[2]; /* of the takers, by group, with its bits flipped */
    uint32_t earliest_domain[2];
    struct logged_part first; /* of the first rank, with both halves */
    uint8_t hash;             /* plus one */
};

struct block_matcher {
    struct alignment_pass *pass;
    struct spool_reader reader;
    ARRAY(struct logged_part) parts;
    ARRAY(struct part_range) ranges;
    ARRAY(struct matched_collective) collectives;
    size_t alike; /* how many collectives, from the first, are the same call on all ranks */
    struct least_slack from_first, to_first, from_last, to_earliest;
};

static uint64_t read_difference(struct span *chunk)
{
    return zigzag_decode(varint_read_padded(&chunk->at));
}

static trace_status read_chunk(struct block_matcher *matcher, struct span chunk)
{
    uint64_t position, domain, time = 0, place = 0;
    varint_read(&chunk, &position);
    varint_read(&chunk, &domain);
    TRACE_TRY(array_reserve(&matcher->parts, matcher->parts.count + CHUNK_BYTES));
    size_t first = matcher->parts.count, count = first, places = matcher->collectives.count;
    while (chunk.at < chunk.end) {
        struct logged_part *part = &matcher->parts.items[count++];
        part->flags = *chunk.at++;
        part->place = place = (place + read_difference(&chunk)) % (1 << MOST_BLOCK_BITS);
        part->begin = time += part->flags & PART_GIVES ? read_difference(&chunk) : 0;
        part->end = time += part->flags & PART_TAKES ? read_difference(&chunk) : 0;
        places = later(places, place + 1);
    }
    matcher->parts.count = count;
    TRACE_TRY(array_reserve(&matcher->collectives, places));
    while (matcher->collectives.count < places)
        matcher->collectives.items[matcher->collectives.count++] =
            (struct matched_collective){.givers = GIVERS_NONE};
    return array_push(&matcher->ranges,
                      (struct part_range){position << 32 | matcher->ranges.count,
                                          domain % matcher->pass->clocks->domains.count, first,
                                          count});
}

static void announce(struct block_matcher *matcher, const struct part_range *range,
                     const struct logged_part *part)
{
    struct matched_collective *collective = &matcher->collectives.items[part->place];
    unsigned group = part_own_group(part->flags), hash = 1 + (part->flags >> PART_HASH_SHIFT);
    if (collective->hash && collective->hash != hash)
        matcher->alike = earlier(matcher->alike, part->place);
    collective->hash = hash;
    givers_announce(&collective->givers, range->domain, part->flags, part->begin);
    if (part->flags & PART_TAKES && ~part->end > collective->earliest_end[group]) {
        collective->earliest_end[group] = ~part->end;
        collective->earliest_domain[group] = range->domain;
    }
    if (range->order >> 32 != matcher->ranges.items[0].order >> 32)
        return;
    collective->first.flags |= part->flags;
    collective->first.begin = part->flags & PART_GIVES ? part->begin : collective->first.begin;
    collective->first.end = part->flags & PART_TAKES ? part->end : collective->first.end;
}

static void note_first_rank(struct block_matcher *matcher, uint32_t domain,
                            const struct logged_part *part, const struct logged_part *first)
{
    uint32_t first_domain = matcher->ranges.items[0].domain;
    if (domain == first_domain || part_other_group(part->flags) != part_own_group(first->flags))
        return;
    if (first->flags & PART_GIVES && part->flags & PART_TAKES)
        links_note(matcher->pass, &matcher->from_first, first_domain, domain, first->begin,
                   part->end);
    if (part->flags & PART_GIVES && first->flags & PART_TAKES && !(part->flags & PART_SCAN))
        links_note(matcher->pass, &matcher->to_first, domain, first_domain, part->begin,
                   first->end);
}

/* No correction of the clocks mends a broken order within one domain. */
static void note_if_broken(struct alignment_pass *pass, struct least_slack *least, uint32_t from,
                           uint32_t to, uint64_t begin, uint64_t end)
{
    if (begin > end && from == to)
        pass->is_inexact = true;
    else if (begin > end)
        links_note(pass, least, from, to, begin, end);
}

static void check(struct block_matcher *matcher, uint32_t domain, const struct logged_part *part)
{
    struct matched_collective *collective = &matcher->collectives.items[part->place];
    unsigned other = part_other_group(part->flags);
    uint64_t latest_begin = collective->givers.begin[other];
    size_t latest = givers_next(&collective->givers, domain, part->flags, part->begin);
    note_first_rank(matcher, domain, part, &collective->first);
    if (latest != NO_PART)
        note_if_broken(matcher->pass, &matcher->from_last, latest, domain, latest_begin, part->end);
    if (part->flags & PART_GIVES && !(part->flags & PART_SCAN))
        note_if_broken(matcher->pass, &matcher->to_earliest, domain,
                       collective->earliest_domain[other], part->begin,
                       ~collective->earliest_end[other]);
}

static trace_status match_block(struct block_matcher *matcher, uint64_t key)
{
    matcher->parts.count = matcher->ranges.count = matcher->collectives.count = 0;
    spool_read_start(&matcher->reader, &matcher->pass->logs.spool, key);
    for (struct span chunk; logs_read_chunk(&matcher->reader, &chunk);)
        TRACE_TRY(read_chunk(matcher, chunk));
    TRACE_TRY(matcher->pass->logs.spool.status);
    array_sort(&matcher->ranges, compare_keys);
    const struct part_range *ranges = matcher->ranges.items;
    const struct logged_part *parts = matcher->parts.items;
    matcher->alike = matcher->collectives.count;
    for (size_t i = 0; i < matcher->ranges.count; i++)
        for (size_t part = ranges[i].first; part < ranges[i].end; part++)
            announce(matcher, &ranges[i], &parts[part]);
    matcher->pass->is_inexact |= matcher->alike < matcher->collectives.count;
    for (size_t i = 0; i < matcher->ranges.count; i++)
        for (size_t part = ranges[i].first; part < ranges[i].end; part++)
            if (parts[part].place < matcher->alike)
                check(matcher, ranges[i].domain, &parts[part]);
    return TRACE_OK;
}

trace_status collectives_match_logs(struct alignment_pass *pass)
{
    const struct spool *spool = &pass->logs.spool;
    struct block_matcher matcher = {.pass = pass};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < spool->logs.count && status == TRACE_OK; i++)
        if (spool->logs.items[i].key >> LOG_KIND_SHIFT == LOG_COLLECTIVES)
            status = match_block(&matcher, spool->logs.items[i].key);
    links_send(pass, &matcher.from_first);
    links_send(pass, &matcher.to_first);
    links_send(pass, &matcher.from_last);
    links_send(pass, &matcher.to_earliest);
    spool_read_finish(&matcher.reader);
    array_free(&matcher.parts);
    array_free(&matcher.ranges);
    array_free(&matcher.collectives);
    return status;
}

/*
 * A link holds the least slack between two domains in each piece, and both leaders have it. If one
 * clock moves forward by more than the other plus that slack, a message ends before it began. So a
 * bound on one clock's move is a bound on its neighbours', and spreads as in Bellman and Ford's
 * search for shortest paths.
 */
#include <math.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/alignment/pass.h"

/* A bound that has not come to rest is still true, and the next scan shows what is left to do. */
enum { MOST_ROUNDS = 64 };

struct sent_slack {
    uint32_t led, other;
    uint32_t piece : 31, row : 1;
    float slack;
};

static uint64_t link_key(const struct domain_link *link)
{
    return (link->other * (uint64_t)JOURNAL_MAX_RANKS + link->led) << 16 | link->first / LINK_KNOTS;
}

/* Sets the slack in the link that has a knot. */
static trace_status keep_slack(struct alignment_pass *pass, const struct sent_slack *sent,
                               uint32_t knot)
{
    struct domain_link *link, wanted = {sent->other, map_get(&pass->led.indexes, sent->led),
                                        knot - knot % LINK_KNOTS, NULL};
    TRY_KEYED_ITEM(link, &pass->links, link_key(&wanted), wanted);
    if (!link->slack) {
        TRACE_TRY(allocate_items(link->slack, LINK_KNOTS + 1));
        for (size_t slot = 0; slot <= LINK_KNOTS; slot++)
            link->slack[slot][ROW_FORWARD] = link->slack[slot][ROW_BACK] = INFINITY;
    }
    float *slack = &link->slack[sent->piece + 1 - link->first][sent->row];
    *slack = sent->slack < *slack ? sent->slack : *slack;
    return TRACE_OK;
}

static trace_status take_slack(void *context, const void *item)
{
    const struct sent_slack *sent = item;
    TRACE_TRY(keep_slack(context, sent, sent->piece));
    return (sent->piece + 1) % LINK_KNOTS ? TRACE_OK : keep_slack(context, sent, sent->piece + 1);
}

void links_start(struct alignment_pass *pass)
{
    pass->worst = 0;
    pass->slacks = batch_stream_start(pass->team, sizeof(struct sent_slack), take_slack, pass);
}

void links_send(struct alignment_pass *pass, struct least_slack *least)
{
    if (least->from == least->to)
        return;
    if (least->slack < 0) {
        uint64_t lack = -(uint64_t)least->slack;
        uint64_t time =
            earlier(clock_piece_end(&pass->pieces, least->piece), pass->survey->last_time);
        pass->worst = later(pass->worst, lack);
        pass->is_implausible |= lack > clocks_tolerance(pass->clocks, least->from, least->to, time);
    }
    batch_stream_send(
        &pass->slacks, pass->leader_of[least->from],
        &(struct sent_slack){least->from, least->to, least->piece, ROW_FORWARD, least->slack});
    batch_stream_send(
        &pass->slacks, pass->leader_of[least->to],
        &(struct sent_slack){least->to, least->from, least->piece, ROW_BACK, least->slack});
    least->to = least->from;
}

static trace_status sort_links(struct alignment_pass *pass)
{
    array_sort(&pass->links, compare_indexes);
    for (size_t i = pass->links.count; i-- > 0;) {
        const struct domain_link *link = &pass->links.items[i];
        TRACE_TRY(map_put(&pass->links.indexes, link_key(link), i));
        TRACE_TRY(map_put(&pass->first_links, link->other, i));
    }
    return TRACE_OK;
}

static uint64_t sum_broken(const struct alignment_pass *pass)
{
    static const float MOST_COUNTED = 0x1p32F;
    uint64_t sum = 0;
    for (size_t i = 0; i < pass->links.count; i++) {
        for (size_t slot = 1; slot <= LINK_KNOTS; slot++) {
            float lack = -pass->links.items[i].slack[slot][ROW_FORWARD];
            sum += (uint64_t)(lack < 0 ? 0 : lack < MOST_COUNTED ? lack : MOST_COUNTED);
        }
    }
    return sum;
}

trace_status links_finish(struct alignment_pass *pass, trace_status status)
{
    TRACE_TRY(batch_stream_finish(&pass->slacks, status));
    pass->broken = sum_broken(pass);
    team_reduce(pass->team, &pass->broken, 1, TEAM_SUM);
    return team_agree(pass->team, sort_links(pass));
}

void links_free(struct alignment_pass *pass)
{
    for (size_t i = 0; i < pass->links.count; i++)
        free(pass->links.items[i].slack);
    keyed_free(&pass->links);
    map_free(&pass->first_links);
}

struct neighbour_exchange {
    const struct alignment_pass *pass;
    link_visitor *visit;
};

static trace_status take_values(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from, (void)size;
    const struct neighbour_exchange *exchange = context;
    const struct alignment_pass *pass = exchange->pass;
    const struct domain_values *other = data;
    for (uint64_t i = map_get(&pass->first_links, other->domain);
         i < pass->links.count && pass->links.items[i].other == other->domain; i++)
        exchange->visit(pass, &pass->links.items[i], other->values);
    return TRACE_OK;
}

/* Leaders ascend with their domains, so each gets a domain's bounds once. */
trace_status links_exchange(struct alignment_pass *pass, link_visitor *visit)
{
    ARRAY(struct team_packet) packets = {0};
    uint32_t *next_members = NULL;
    trace_status status = allocate_items(next_members, pass->led.count);
    for (size_t i = 0; i < pass->links.count && status == TRACE_OK; i++) {
        const struct domain_link *link = &pass->links.items[i];
        const struct led_domain *domain = &pass->led.items[link->led];
        uint32_t member = pass->leader_of[link->other];
        if (!domain->has_changed || member < next_members[link->led])
            continue;
        next_members[link->led] = member + 1;
        status = array_push(&packets, (struct team_packet){member, domain->bounds,
                                                           sizeof *domain->bounds +
                                                               ROWS * pass->knots * sizeof(float)});
    }
    status = team_exchange(pass->team, status, packets.items, packets.count, take_values,
                           &(struct neighbour_exchange){pass, visit});
    free(next_members);
    array_free(&packets);
    return status;
}

trace_status links_spread_bounds(struct alignment_pass *pass, link_visitor *offer,
                                 bounds_settler *settle)
{
    size_t size = ROWS * pass->knots * sizeof(float);
    uint64_t rounds = earlier(pass->clocks->domains.count + 1, MOST_ROUNDS);
    for (size_t i = 0; i < pass->led.count; i++) {
        pass->led.items[i].has_changed = true;
        memcpy(pass->led.items[i].offered, pass->led.items[i].bounds->values, size);
    }
    for (uint64_t any_changed = true; any_changed && rounds > 0; rounds--) {
        TRACE_TRY(links_exchange(pass, offer));
        any_changed = false;
        for (size_t i = 0; i < pass->led.count; i++) {
            struct led_domain *domain = &pass->led.items[i];
            settle(pass, domain);
            domain->has_changed = memcmp(domain->bounds->values, domain->offered, size) != 0;
            memcpy(domain->bounds->values, domain->offered, size);
            any_changed |= domain->has_changed;
        }
        team_reduce(pass->team, &any_changed, 1, TEAM_MAX);
    }
    return TRACE_OK;
}

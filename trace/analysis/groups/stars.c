#include "trace/analysis/groups/stars.h"

#include <string.h>

/* A hub is idle if it computes less than one of so many parts of what a client does. */
enum { IDLE_PARTS = 20 };

/* A hub with more collectives than that works along. */
enum { MESSAGES_PER_COLLECTIVE = 10 };

/* So many bring a client its input, and are no tasks. */
enum { FEW_FETCHES = 2 };

enum { SEVERAL = NONE - 1 };

struct links {
    uint32_t clients, all, with_clients; /* the last two count rows of the matrix */
    bool is_hub;
};

static void note_peer(uint32_t *sole_peers, uint32_t rank, uint32_t peer)
{
    sole_peers[rank] = sole_peers[rank] == NONE || sole_peers[rank] == peer ? peer : SEVERAL;
}

static bool is_idle_beside(const struct results *results, uint32_t rank, uint32_t other)
{
    return results->ranks.items[rank].judged.compute <
           results->ranks.items[other].judged.compute / IDLE_PARTS;
}

/* With more, two ranks that take turns have no imbalance to speak of, and need no closer look. */
static bool computes_less(const struct results *results, uint32_t rank, uint32_t other)
{
    return results->ranks.items[rank].judged.compute <
           results->ranks.items[other].judged.compute / 3 * 2;
}

/* A hub may have a few other peers, such as a manager above it. */
static bool is_hub(const struct results *results, uint32_t rank, const struct links *links,
                   uint32_t sole_peer)
{
    if (results->ranks.items[rank].missing)
        return false;
    if (links->clients == 1)
        return sole_peer < SEVERAL && computes_less(results, rank, sole_peer);
    return links->clients && 4 * (uint64_t)links->with_clients >= 3 * (uint64_t)links->all;
}

/* The rank that is idle beside each of the others, or NONE. */
static uint32_t only_idle_rank(const struct results *results)
{
    const struct rank_row *rows = results->ranks.items;
    uint32_t idlest = 0;
    for (uint32_t rank = 1; rank < results->ranks.count; rank++)
        idlest = rows[rank].judged.compute < rows[idlest].judged.compute ? rank : idlest;
    for (uint32_t rank = 0; rank < results->ranks.count; rank++)
        if (rank != idlest && !is_idle_beside(results, idlest, rank))
            return NONE;
    return results->ranks.count > 1 && !rows[idlest].missing ? idlest : NONE;
}

trace_status stars_find(const struct results *results, uint32_t *hubs)
{
    const struct matrix_row *rows = results->matrix.items;
    uint32_t ranks = results->ranks.count, *sole_peers = hubs;
    struct links *links;
    TRACE_TRY(allocate_items(links, ranks));
    for (uint32_t rank = 0; rank < ranks; rank++)
        sole_peers[rank] = NONE;
    for (size_t i = 0; i < results->matrix.count; i++) {
        if (rows[i].from == rows[i].to)
            continue;
        note_peer(sole_peers, rows[i].from, rows[i].to);
        note_peer(sole_peers, rows[i].to, rows[i].from);
    }
    for (size_t i = 0; i < results->matrix.count; i++) {
        links[rows[i].from].all++;
        links[rows[i].from].with_clients += sole_peers[rows[i].to] == rows[i].from;
        links[rows[i].to].all++;
        links[rows[i].to].with_clients += sole_peers[rows[i].from] == rows[i].to;
    }
    for (uint32_t rank = 0; rank < ranks; rank++)
        if (sole_peers[rank] < SEVERAL)
            links[sole_peers[rank]].clients++;
    for (uint32_t rank = 0; rank < ranks; rank++)
        links[rank].is_hub = is_hub(results, rank, &links[rank], sole_peers[rank]);
    uint32_t root = results->matrix.count ? NONE : only_idle_rank(results);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        uint32_t hub = sole_peers[rank] < SEVERAL && !links[rank].is_hub ? sole_peers[rank] : rank;
        hubs[rank] = links[hub].is_hub ? hub : root;
    }
    free(links);
    return TRACE_OK;
}

struct clientele {
    uint32_t count, senders, dismissed;
    uint32_t fetching; /* again and again */
    uint64_t compute;
    bool shares_code; /* with the hub, as the ends of a chain of three ranks do */
    bool shares_collectives;
    bool hub_fetches; /* from any window, again and again */
    bool is_served;
};

/* Without call paths, a site is little more than a function, and both sides call a collective. */
static void note_shared_sites(const struct model *model, const uint32_t *hubs_sites,
                              const uint32_t *sites, struct clientele *clients)
{
    for (int i = 0; i < MAIN_SITES && sites[i] != NONE; i++)
        for (int k = 0; k < MAIN_SITES; k++) {
            if (sites[i] != hubs_sites[k])
                continue;
            enum mpi_group group = site_region(model, sites[i])->group;
            clients->shares_code |=
                group == GROUP_POINT_TO_POINT && model->sites.items[sites[i]].context != NONE;
            clients->shares_collectives |= group == GROUP_COLLECTIVE;
        }
}

/* The lines of one file from which a rank calls its main collectives. */
struct line_span {
    const char *file;
    uint32_t first, last;
};

static struct line_span span_of_collectives(const struct model *model, const uint32_t *sites)
{
    struct line_span span = {"", UINT32_MAX, 0};
    for (int i = 0; i < MAIN_SITES && sites[i] != NONE; i++) {
        uint32_t own = model->sites.items[sites[i]].own;
        if (own == NONE || site_region(model, sites[i])->group != GROUP_COLLECTIVE)
            continue;
        const struct context *frame = &model->defs.contexts.items[own];
        if (frame->line && (!span.last || strcmp(frame->file, span.file) == 0))
            span = (struct line_span){frame->file, earlier(span.first, frame->line),
                                      later(span.last, frame->line)};
    }
    return span;
}

/* A root that passes MPI_IN_PLACE has each call beside the others', in the code of them all. */
static bool collectives_alternate(const struct model *model, const uint32_t *hubs_sites,
                                  const uint32_t *sites)
{
    struct line_span a = span_of_collectives(model, hubs_sites),
                     b = span_of_collectives(model, sites);
    return strcmp(a.file, b.file) == 0 && a.first < b.last && b.first < a.last;
}

static bool answers_requests(const struct habits *hub, const struct clientele *clients)
{
    return hub->requests > 2 * (uint64_t)clients->count && 4 * hub->answers >= 3 * hub->requests;
}

static bool serves(const struct results *results, uint32_t rank, const struct habits *hub,
                   const struct clientele *clients)
{
    uint64_t messages = hub->sends + hub->receives, few = 2 * (uint64_t)clients->count;
    if (!clients->count || clients->shares_code)
        return false;
    uint64_t slight = clients->compute / clients->count / IDLE_PARTS;
    bool is_idle = results->ranks.items[rank].judged.compute < slight;
    /* An idle root in code of its own uses those collectives in place of messages. */
    uint64_t as_root = is_idle && !clients->shares_collectives ? hub->deals + hub->gathers : 0;
    if (hub->collectives - as_root >
        FEW_COLLECTIVES + (messages + as_root) / MESSAGES_PER_COLLECTIVE)
        return false;
    /* One that takes tasks from its own window, or joins each epoch, is meant to work along. */
    if (is_idle && 2 * clients->fetching > clients->count && hub->fences <= FEW_COLLECTIVES &&
        !clients->hub_fetches)
        return true;
    if (!messages)
        return as_root && hub->deals && hub->gathers;
    /* One that works while its only client does may be the lighter side of an exchange. */
    if (clients->count == 1)
        return clients->dismissed && answers_requests(hub, clients) &&
               (is_idle || hub->between_requests < slight);
    /* With fewer senders it is a stage of a pipeline. */
    if (clients->senders < 2 || messages < few)
        return false;
    return is_idle ||
           (answers_requests(hub, clients) && (hub->between_requests < slight || hub->is_even));
}

trace_status stars_keep_serving(const struct model *model, const struct results *results,
                                struct habits *habits, uint32_t *hubs)
{
    uint32_t ranks = results->ranks.count;
    struct clientele *all;
    TRACE_TRY(allocate_items(all, ranks));
    for (uint32_t rank = 0; rank < ranks; rank++) {
        uint32_t hub = hubs[rank];
        if (hub == NONE || hub == rank)
            continue;
        all[hub].count++;
        all[hub].senders += habits[rank].sends > 0;
        all[hub].compute += results->ranks.items[rank].judged.compute;
        all[hub].dismissed += habits[rank].is_dismissed;
        all[hub].fetching += habits[rank].fetches > FEW_FETCHES;
        habits[hub].fetches += habits[rank].fetches;
        note_shared_sites(model, habits[hub].home_sites, habits[rank].home_sites, &all[hub]);
        note_shared_sites(model, habits[hub].other_sites, habits[rank].other_sites, &all[hub]);
        all[hub].shares_collectives |=
            collectives_alternate(model, habits[hub].home_sites, habits[rank].home_sites) ||
            collectives_alternate(model, habits[hub].other_sites, habits[rank].other_sites);
    }
    ARRAY_EACH (row, results->one_sided)
        all[row->origin].hub_fetches |= row->received && row->gets + row->atomics > FEW_FETCHES;
    for (uint32_t rank = 0; rank < ranks; rank++)
        all[rank].is_served =
            hubs[rank] == rank && serves(results, rank, &habits[rank], &all[rank]);
    for (uint32_t rank = 0; rank < ranks; rank++)
        if (hubs[rank] != NONE && !all[hubs[rank]].is_served)
            hubs[rank] = NONE;
    free(all);
    return TRACE_OK;
}

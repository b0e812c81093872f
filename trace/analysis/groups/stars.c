#include "trace/analysis/groups/stars.h"

/* A hub is idle if it computes less than one of so many parts of what a client does. */
enum { IDLE_PARTS = 20 };

/* Setting up and summing up takes a few collectives. More show a rank that works along. */
enum { FEW_COLLECTIVES = 4, MESSAGES_PER_COLLECTIVE = 10 };

enum { SEVERAL = NONE - 1 };

struct links {
    uint32_t clients, all, with_clients; /* the last two count rows of the matrix */
};

static void note_peer(uint32_t *sole_peers, uint32_t rank, uint32_t peer)
{
    sole_peers[rank] = sole_peers[rank] == NONE || sole_peers[rank] == peer ? peer : SEVERAL;
}

/* A hub may have a few other peers, such as a manager above it. */
static bool is_hub(const struct links *links)
{
    return links->clients >= 2 && 4 * (uint64_t)links->with_clients >= 3 * (uint64_t)links->all;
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
    for (uint32_t rank = 0; rank < ranks; rank++) {
        uint32_t hub = sole_peers[rank] < SEVERAL ? sole_peers[rank] : rank;
        bool counts = is_hub(&links[hub]) && !results->ranks.items[hub].missing;
        hubs[rank] = counts ? hub : NONE;
    }
    free(links);
    return TRACE_OK;
}

struct clientele {
    uint32_t count, senders;
    uint64_t compute;
    bool shares_code; /* with the hub, as the ends of a chain of three ranks do */
    bool is_served;
};

/* Without call paths, a site is little more than a function. */
static bool shares_messages(const struct model *model, const uint32_t *hubs_sites,
                            const uint32_t *sites)
{
    for (int i = 0; i < MAIN_SITES && sites[i] != NONE; i++)
        for (int k = 0; k < MAIN_SITES; k++)
            if (sites[i] == hubs_sites[k] && model->sites.items[sites[i]].context != NONE &&
                site_region(model, sites[i])->group == GROUP_POINT_TO_POINT)
                return true;
    return false;
}

static bool serves(const struct results *results, uint32_t rank, const struct habits *hub,
                   const struct clientele *clients)
{
    uint64_t messages = hub->sends + hub->receives, few = 2 * (uint64_t)clients->count;
    /* With fewer senders it is a stage of a pipeline. */
    if (clients->senders < 2 || clients->shares_code || messages < few ||
        hub->collectives > FEW_COLLECTIVES + messages / MESSAGES_PER_COLLECTIVE)
        return false;
    uint64_t slight = clients->compute / clients->count / IDLE_PARTS;
    if (results->ranks.items[rank].judged.compute < slight)
        return true;
    return hub->requests > few && 4 * hub->answers >= 3 * hub->requests &&
           (hub->between_requests < slight || hub->is_even);
}

trace_status stars_keep_serving(const struct model *model, const struct results *results,
                                const struct habits *habits, uint32_t *hubs)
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
        all[hub].shares_code |=
            shares_messages(model, habits[hub].home_sites, habits[rank].home_sites) ||
            shares_messages(model, habits[hub].other_sites, habits[rank].other_sites);
    }
    for (uint32_t rank = 0; rank < ranks; rank++)
        all[rank].is_served =
            hubs[rank] == rank && serves(results, rank, &habits[rank], &all[rank]);
    for (uint32_t rank = 0; rank < ranks; rank++)
        if (hubs[rank] != NONE && !all[hubs[rank]].is_served)
            hubs[rank] = NONE;
    free(all);
    return TRACE_OK;
}

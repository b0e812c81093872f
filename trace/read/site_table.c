#include "trace/read/site_table.h"

#include "trace/base/order.h"
#include "trace/read/sorted_set.h"

static trace_status check_limits(size_t sites, size_t pairs)
{
    if (sites > LIMIT_SITES)
        return trace_fail("the trace has more than %d call sites, which is the limit", LIMIT_SITES);
    if (pairs > LIMIT_SEGMENTS)
        return trace_fail(
            "the trace has more than %d pairs of successive call sites, which is the limit",
            LIMIT_SEGMENTS);
    return TRACE_OK;
}

trace_status site_table_find_pair(struct site_table *table, uint32_t from, uint32_t to,
                                  uint32_t *pair)
{
    const struct known_pair *known;
    TRY_KEYED_ITEM(known, &table->pairs, (uint64_t)from << 32 | to,
                   (struct known_pair){from, to, UINT64_MAX, .next = NONE});
    *pair = known - table->pairs.items;
    return check_limits(table->sites.count, table->pairs.count);
}

trace_status site_table_go_to(struct site_table *table, uint32_t site, uint32_t *pair)
{
    return site_table_find_pair(table, *pair == NONE ? NONE : table->pairs.items[*pair].to, site,
                                pair);
}

static struct site site_of_key(const struct site_table *table, const struct global_defs *globals,
                               uint64_t key)
{
    struct site site = {
        .region = (key & ~SITE_KEY_IN_TEAM) >> 33, .context = NONE, .caller = (uint32_t)key};
    if (key >> 32 & 1)
        return site;
    uint32_t frame;
    if (key & SITE_KEY_IN_TEAM) {
        site.context = (uint32_t)key;
        frame = table->team_paths.noted.items[site.context - table->team_paths.first].context;
    } else {
        frame = site.context = global_defs_index(globals, DEF_CONTEXT, (uint32_t)key);
    }
    site.caller = frame == NONE ? NONE : globals->defs->contexts.items[frame].region;
    return site;
}

trace_status site_table_key_in_team(struct site_table *table, const struct global_defs *globals,
                                    const struct team_part *part, uint64_t *key)
{
    if (!part || table->shortened || *key >> 32 & 1)
        return TRACE_OK;
    uint32_t context = global_defs_index(globals, DEF_CONTEXT, (uint32_t)*key), path = context;
    TRACE_TRY(team_paths_note(&table->team_paths, part, &path));
    if (path != context)
        *key = SITE_KEY_IN_TEAM | *key >> 32 << 32 | path;
    return TRACE_OK;
}

trace_status site_table_find(struct site_table *table, const struct global_defs *globals,
                             uint64_t key, uint32_t *site)
{
    struct site wanted = site_of_key(table, globals, key);
    wanted.is_of_file = globals->defs->regions.items[wanted.region].kind == REGION_FILE;
    uint64_t identity = key;
    if (table->shortened && wanted.context != NONE) {
        wanted.context = table->shortened[wanted.context];
        identity = site_table_key(wanted.region, wanted.context, NONE);
    }
    const struct site *found;
    TRY_KEYED_ITEM(found, &table->sites, identity, wanted);
    *site = found - table->sites.items;
    return check_limits(table->sites.count, table->pairs.count);
}

trace_status site_table_learn(struct site_table *table, const struct global_defs *globals,
                              uint64_t key, uint32_t *pair)
{
    uint32_t previous = *pair, site;
    TRACE_TRY(site_table_find(table, globals, key, &site));
    TRACE_TRY(site_table_go_to(table, site, pair));
    if (previous != NONE) {
        table->pairs.items[previous].next_key = key;
        table->pairs.items[previous].next = *pair;
    }
    return TRACE_OK;
}

bool site_table_overflowed(const struct site_table *each, unsigned threads, const struct team *team,
                           const struct model *model)
{
    uint64_t over = model->sites.count > LIMIT_SITES || model->pairs.count > LIMIT_SEGMENTS;
    for (unsigned i = 0; i < threads; i++)
        over |= each[i].sites.count > LIMIT_SITES || each[i].pairs.count > LIMIT_SEGMENTS;
    team_reduce(team, &over, 1, TEAM_MAX);
    return over;
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if (a->is_of_file != b->is_of_file)
        return COMPARE(a->is_of_file, b->is_of_file);
    return a->region != b->region     ? COMPARE(a->region, b->region)
           : a->context != b->context ? COMPARE(a->context, b->context)
                                      : COMPARE(a->caller, b->caller);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct site_pair *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static trace_status add_sites(struct site_table *table, struct sorted_set *sites)
{
    TRACE_TRY(allocate_items(table->final_sites, table->sites.count));
    TRACE_TRY(allocate_items(table->final_pairs, table->pairs.count));
    for (size_t i = 0; i < table->sites.count; i++) {
        struct site *site = &table->sites.items[i];
        site->context = team_paths_context(&table->team_paths, site->context);
    }
    return bytes_append(&sites->bytes, table->sites.items,
                        table->sites.count * sizeof(struct site));
}

static uint32_t final_site(const struct site_table *table, uint32_t site)
{
    return site == NONE ? NONE : table->final_sites[site];
}

static trace_status add_pairs(struct site_table *table, const struct sorted_set *sites,
                              struct sorted_set *pairs)
{
    for (size_t i = 0; i < table->sites.count; i++)
        table->final_sites[i] = sorted_set_find(sites, &table->sites.items[i]);
    for (size_t i = 0; i < table->pairs.count; i++) {
        struct known_pair *known = &table->pairs.items[i];
        known->from = final_site(table, known->from);
        known->to = final_site(table, known->to);
        TRACE_TRY(bytes_append(&pairs->bytes,
                               &(struct site_pair){.from = known->from, .to = known->to},
                               sizeof(struct site_pair)));
    }
    return TRACE_OK;
}

static trace_status fill_sets(struct site_table *each, unsigned threads, const struct team *team,
                              struct sorted_set *sites, struct sorted_set *pairs)
{
    trace_status status = TRACE_OK;
    for (unsigned i = 0; i < threads && status == TRACE_OK; i++)
        status = add_sites(&each[i], sites);
    TRACE_TRY(sorted_set_share(sites, team, status));
    for (unsigned i = 0; i < threads && status == TRACE_OK; i++)
        status = add_pairs(&each[i], sites, pairs);
    TRACE_TRY(sorted_set_share(pairs, team, status));
    for (struct site_table *table = each; table < each + threads; table++)
        for (size_t i = 0; i < table->pairs.count; i++)
            table->final_pairs[i] =
                sorted_set_find(pairs, &(struct site_pair){.from = table->pairs.items[i].from,
                                                           .to = table->pairs.items[i].to});
    return TRACE_OK;
}

static trace_status sum_uses(const struct site_table *each, unsigned threads,
                             const struct team *team, size_t count, struct pair_use **uses)
{
    trace_status status = allocate_items(*uses, count);
    TRACE_TRY(team_agree(team, status));
    TRACE_TRY(status);
    for (const struct site_table *table = each; table < each + threads; table++) {
        for (size_t i = 0; i < table->pairs.count; i++) {
            (*uses)[table->final_pairs[i]].visits += table->pairs.items[i].use.visits;
            (*uses)[table->final_pairs[i]].ticks += table->pairs.items[i].use.ticks;
        }
    }
    team_reduce(team, (uint64_t *)*uses, count * (sizeof **uses / sizeof(uint64_t)), TEAM_SUM);
    return TRACE_OK;
}

static trace_status unify_team_paths(struct site_table *each, unsigned threads,
                                     const struct team *team, struct model *model)
{
    struct team_paths **paths;
    trace_status status = team_agree(team, allocate_items(paths, threads));
    for (unsigned i = 0; paths && i < threads; i++)
        paths[i] = &each[i].team_paths;
    if (paths && status == TRACE_OK)
        status = team_paths_unify(paths, threads, team, &model->defs);
    free(paths);
    return status;
}

trace_status site_table_unify(struct site_table *each, unsigned threads, const struct team *team,
                              struct model *model, struct pair_use **uses)
{
    TRACE_TRY(unify_team_paths(each, threads, team, model));
    struct sorted_set sites = {.item_size = sizeof(struct site), .compare = compare_sites};
    struct sorted_set pairs = {.item_size = sizeof(struct site_pair), .compare = compare_pairs};
    trace_status status = fill_sets(each, threads, team, &sites, &pairs);
    model->sites.items = (void *)sites.bytes.items;
    model->sites.count = model->sites.capacity = sites.bytes.count / sites.item_size;
    model->pairs.items = (void *)pairs.bytes.items;
    model->pairs.count = model->pairs.capacity = pairs.bytes.count / pairs.item_size;
    TRACE_TRY(status);
    TRACE_TRY(check_limits(model->sites.count, model->pairs.count));
    for (; model->sites.count && model->sites.items[model->sites.count - 1].is_of_file;
         model->sites.count--)
        model->file_sites++;
    return sum_uses(each, threads, team, model->pairs.count, uses);
}

static void renumber_totals(const struct site_table *table, struct thread_totals *totals)
{
    ARRAY_EACH (row, totals->sites)
        row->site = table->final_sites[row->site];
    ARRAY_EACH (row, totals->pairs)
        row->pair = table->final_pairs[row->pair];
    ARRAY_EACH (row, totals->usage)
        row->pair = table->final_pairs[row->pair];
    ARRAY_EACH (row, totals->handles)
        row->site = table->final_sites[row->site];
    ARRAY_EACH (row, totals->file_calls)
        row->site = table->final_sites[row->site];
    thread_totals_join_sites(totals);
}

void site_table_renumber(const struct site_table *table, const struct model *model,
                         struct rank *rank, uint32_t timelines)
{
    rank->pairs = model->pairs.items;
    team_paths_renumber_samples(&table->team_paths, rank, timelines);
    for (size_t i = 0; i < rank->calls.count; i++)
        rank->calls.items[i].pair = table->final_pairs[rank->calls.items[i].pair];
    for (size_t i = 0; i < rank->pending.count; i++)
        rank->pending.items[i].site = final_site(table, rank->pending.items[i].site);
    for (size_t i = 0; i < rank->open_handles.capacity; i++) {
        struct map_cell *handle = &rank->open_handles.cells[i];
        if (handle->value != MAP_ABSENT)
            handle->value = final_site(table, handle->value);
    }
    for (struct timeline *line = rank->timelines; line < rank->timelines + timelines; line++) {
        line->last_site = final_site(table, line->last_site);
        for (size_t i = 0; i < line->file_calls.count; i++)
            line->file_calls.items[i].site = table->final_sites[line->file_calls.items[i].site];
        if (line->file_stop.is_in_call)
            line->file_stop.site = table->final_sites[line->file_stop.site];
        renumber_totals(table, &line->totals);
        line->last_pair = table->final_pairs[line->last_pair];
        line->last_segment = rank->pairs[line->last_pair].segment;
    }
}

void site_table_free(struct site_table *table)
{
    keyed_free(&table->sites);
    keyed_free(&table->pairs);
    team_paths_free(&table->team_paths);
    free(table->final_sites);
    free(table->final_pairs);
}

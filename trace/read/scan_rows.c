/* Keeps the rows of a thread's totalled stretches, which trace/otf2/totals.h describes. */
#include "trace/read/scan.h"

struct row {
    struct scan *scan;
    const OTF2_AttributeList *attributes;
    struct thread_totals *totals;
    uint64_t count;
};

static uint64_t number(const struct row *row, enum attribute which)
{
    return scan_number(row->scan, row->attributes, which, MOST_TOTALLED);
}

static uint64_t part_of(const struct row *row, enum attribute which, uint64_t whole)
{
    return earlier(number(row, which), whole);
}

static bool has(const struct row *row, enum attribute which)
{
    return scan_has(row->scan, row->attributes, which);
}

/* For the attributes of 32 bits. */
static uint32_t small_number(const struct row *row, enum attribute which, uint32_t otherwise)
{
    OTF2_AttributeValue value;
    return scan_attribute(row->scan, row->attributes, which, &value) ? value.uint32 : otherwise;
}

static uint32_t reference(const struct row *row, enum attribute which, enum global_def_kind kind)
{
    uint32_t index = scan_reference(row->scan, row->attributes, which, kind);
    return kind == DEF_REGION && index == RUN_REGION ? NONE : index;
}

static uint32_t peer_of(const struct row *row)
{
    uint32_t peer = small_number(row, ATTRIBUTE_PEER, NONE);
    return peer < row->scan->model->defs.ranks.count ? peer : NONE;
}

static trace_status site_of(const struct row *row, uint32_t *site)
{
    return scan_site_of(row->scan, row->attributes, ATTRIBUTE_REGION, ATTRIBUTE_SITE, site);
}

static const struct region *region_at(const struct row *row, uint32_t region)
{
    return &row->scan->model->defs.regions.items[region];
}

static trace_status skip_undefined(const struct row *row)
{
    row->scan->flaws[FLAW_UNDEFINED]++;
    return TRACE_OK;
}

static trace_status add_calls(const struct row *row)
{
    struct scan *scan = row->scan;
    struct site_total total = {.calls = row->count,
                               .ticks = number(row, ATTRIBUTE_DURATION),
                               .bytes = number(row, ATTRIBUTE_BYTES),
                               .tiny_messages = number(row, ATTRIBUTE_TINY)};
    TRACE_TRY(site_of(row, &total.site));
    enum mpi_group group = region_at(row, scan->site_table->sites.items[total.site].region)->group;
    if (group == GROUP_IPROBE || group == GROUP_TEST)
        total.polling =
            total.ticks - (group == GROUP_TEST) * part_of(row, ATTRIBUTE_COMPLETING, total.ticks);
    total.io_wait = part_of(row, ATTRIBUTE_IO_WAIT, total.ticks);
    total.longest_end = scan->now - part_of(row, ATTRIBUTE_LAST, scan->now);
    total.longest_begin = total.longest_end - part_of(row, ATTRIBUTE_LONGEST, total.longest_end);
    scan->line->longest_call =
        later(scan->line->longest_call, total.longest_end - total.longest_begin);
    return array_push(&row->totals->sites, total);
}

static trace_status pair_of(const struct row *row, uint32_t *pair)
{
    uint32_t from, to;
    TRACE_TRY(scan_site_of(row->scan, row->attributes, ATTRIBUTE_FROM_REGION, ATTRIBUTE_FROM_SITE,
                           &from));
    TRACE_TRY(site_of(row, &to));
    return site_table_find_pair(row->scan->site_table, from, to, pair);
}

static trace_status add_segments(const struct row *row)
{
    struct site_table *table = row->scan->site_table;
    struct pair_total total = {NONE, row->count, number(row, ATTRIBUTE_DURATION)};
    TRACE_TRY(pair_of(row, &total.pair));
    table->pairs.items[total.pair].use.visits += total.visits;
    table->pairs.items[total.pair].use.ticks += total.ticks;
    return array_push(&row->totals->pairs, total);
}

static trace_status add_usage(const struct row *row)
{
    uint32_t pair;
    if (row->count != TOTALS_BETWEEN_CALLS || !has(row, ATTRIBUTE_FROM_REGION) ||
        !has(row, ATTRIBUTE_REGION))
        return TRACE_OK;
    TRACE_TRY(pair_of(row, &pair));
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++) {
        struct usage_total total = {pair, kind, number(row, ATTRIBUTE_OFF_CPU + kind)};
        TRACE_TRY(total.amount ? array_push(&row->totals->usage, total) : TRACE_OK);
    }
    return TRACE_OK;
}

static struct send_total sends_of(const struct row *row, uint32_t key)
{
    uint64_t bytes = number(row, ATTRIBUTE_BYTES);
    return has(row, ATTRIBUTE_CANCELLED) ? (struct send_total){key, -row->count, -bytes}
                                         : (struct send_total){key, row->count, bytes};
}

static trace_status add_peers(const struct row *row)
{
    return array_push(&row->totals->peers, sends_of(row, peer_of(row)));
}

static trace_status add_sizes(const struct row *row)
{
    OTF2_AttributeValue bits = {.uint8 = 0};
    if (!scan_attribute(row->scan, row->attributes, ATTRIBUTE_SIZE_CLASS, &bits))
        bits.uint8 = 0;
    return array_push(&row->totals->sizes, sends_of(row, bits.uint8));
}

static trace_status add_collectives(const struct row *row)
{
    uint32_t region = reference(row, ATTRIBUTE_REGION, DEF_REGION);
    struct collective_total total = {
        region == NONE ? row->scan->globals->unknown_region : region,
        reference(row, ATTRIBUTE_COMM, DEF_COMM),
        small_number(row, ATTRIBUTE_OPERATION, OTF2_COLLECTIVE_OP_BARRIER),
        row->count,
        number(row, ATTRIBUTE_BYTES),
        number(row, ATTRIBUTE_RECEIVED)};
    return array_push(&row->totals->collectives, total);
}

static trace_status add_one_sided(const struct row *row)
{
    uint32_t access = small_number(row, ATTRIBUTE_OPERATION, TOTALS_PUT);
    struct access_total total = {peer_of(row),
                                 access == TOTALS_PUT   ? ACCESS_PUT
                                 : access == TOTALS_GET ? ACCESS_GET
                                                        : ACCESS_ATOMIC,
                                 row->count, number(row, ATTRIBUTE_BYTES),
                                 number(row, ATTRIBUTE_RECEIVED)};
    return array_push(&row->totals->accesses, total);
}

static trace_status add_mpi_io(const struct row *row)
{
    uint32_t transfer = small_number(row, ATTRIBUTE_OPERATION, TOTALS_READ);
    struct transfer_total total = {reference(row, ATTRIBUTE_HANDLE, DEF_HANDLE),
                                   transfer == TOTALS_READ    ? IO_READ
                                   : transfer == TOTALS_WRITE ? IO_WRITE
                                                              : IO_OTHER,
                                   row->count, number(row, ATTRIBUTE_BYTES),
                                   number(row, ATTRIBUTE_DURATION)};
    return array_push(&row->totals->transfers, total);
}

static trace_status add_handles(const struct row *row)
{
    uint32_t object = small_number(row, ATTRIBUTE_OPERATION, TOTALS_COMM);
    struct handle_total total = {.kind = object == TOTALS_COMM     ? OBJECT_COMMUNICATOR
                                         : object == TOTALS_WINDOW ? OBJECT_WINDOW
                                                                   : OBJECT_FILE,
                                 .freed = has(row, ATTRIBUTE_FREED),
                                 .count = row->count};
    TRACE_TRY(site_of(row, &total.site));
    return array_push(&row->totals->handles, total);
}

static trace_status add_file_calls(const struct row *row)
{
    static const enum file_action actions[] = {[TOTALS_FILE_READ] = FILE_READ,
                                               [TOTALS_FILE_WRITE] = FILE_WRITE,
                                               [TOTALS_FILE_FLUSH] = FILE_FLUSH,
                                               [TOTALS_FILE_OPEN] = FILE_OPEN,
                                               [TOTALS_FILE_CLOSE] = FILE_CLOSE};
    struct scan *scan = row->scan;
    uint32_t region = reference(row, ATTRIBUTE_REGION, DEF_REGION),
             operation = small_number(row, ATTRIBUTE_OPERATION, TOTALS_FILE_READ);
    if (region == NONE || region_at(row, region)->kind != REGION_FILE)
        return skip_undefined(row);
    struct file_call call = {
        .count = row->count,
        .ticks = number(row, ATTRIBUTE_DURATION),
        .bytes = number(row, ATTRIBUTE_BYTES) + number(row, ATTRIBUTE_RECEIVED),
        .file = reference(row, ATTRIBUTE_HANDLE, DEF_HANDLE),
        .action = operation < COUNT_OF(actions) ? actions[operation] : FILE_OTHER,
        .reads = operation == TOTALS_FILE_READ || has(row, ATTRIBUTE_RECEIVED),
        .is_buffered = has(row, ATTRIBUTE_BUFFERED),
        .syncs = has(row, ATTRIBUTE_SYNC),
        .is_total = true};
    call.format_ticks = part_of(row, ATTRIBUTE_FORMAT, call.ticks);
    uint64_t key = site_table_key(region, small_number(row, ATTRIBUTE_SITE, NONE), NONE);
    TRACE_TRY(site_table_find(scan->site_table, scan->globals, key, &call.site));
    return array_push(&row->totals->file_calls, call);
}

static struct totalled_times times_of(const struct row *row, uint64_t ticks, enum attribute mpi,
                                      enum attribute inactive)
{
    struct totalled_times times = {ticks, part_of(row, mpi, ticks), 0};
    times.inactive = part_of(row, inactive, ticks - times.mpi);
    return times;
}

static trace_status add_regions(const struct row *row)
{
    struct visit_total total = {
        reference(row, ATTRIBUTE_REGION, DEF_REGION),
        reference(row, ATTRIBUTE_FROM_REGION, DEF_REGION), row->count,
        times_of(row, number(row, ATTRIBUTE_DURATION), ATTRIBUTE_MPI, ATTRIBUTE_WAITING),
        times_of(row, number(row, ATTRIBUTE_SELF), ATTRIBUTE_SELF_MPI, ATTRIBUTE_SELF_WAITING)};
    return total.region == NONE ? TRACE_OK : array_push(&row->totals->visits, total);
}

static trace_status add_team_total(const struct row *row, bool is_fork)
{
    struct scan *scan = row->scan;
    OTF2_AttributeValue thread;
    struct team_total total = {reference(row, ATTRIBUTE_REGION, DEF_REGION),
                               reference(row, ATTRIBUTE_SITE, DEF_CONTEXT),
                               reference(row, ATTRIBUTE_FROM_REGION, DEF_REGION),
                               scan->location,
                               small_number(row, ATTRIBUTE_TEAM_SIZE, 0),
                               is_fork,
                               row->count,
                               .ticks = number(row, ATTRIBUTE_DURATION)};
    total.self = part_of(row, ATTRIBUTE_SELF, total.ticks);
    total.mpi = part_of(row, ATTRIBUTE_MPI, total.ticks);
    if (scan_attribute(scan, row->attributes, ATTRIBUTE_THREAD, &thread))
        total.location = global_defs_index(scan->globals, DEF_LOCATION, thread.locationRef);
    if (total.location == NONE ||
        scan->model->defs.locations.items[total.location].rank != scan->rank_number)
        return skip_undefined(row);
    if (total.region == NONE || !region_is_construct(region_at(row, total.region)))
        return TRACE_OK;
    return array_push(&row->totals->teams, total);
}

static trace_status add_constructs(const struct row *row)
{
    return add_team_total(row, false);
}

static trace_status add_forks(const struct row *row)
{
    return add_team_total(row, true);
}

static trace_status add_counters(const struct row *row)
{
    const struct global_def *class = global_defs_find(row->scan->globals, DEF_METRIC_CLASS,
                                                      small_number(row, ATTRIBUTE_METRIC, NONE));
    uint32_t index = small_number(row, ATTRIBUTE_INDEX, 0);
    if (!class || index >= class->list.size || class->list.members[index] == NONE)
        return skip_undefined(row);
    struct counter_total total = {
        class->list.members[index], reference(row, ATTRIBUTE_REGION, DEF_REGION), row->count,
        number(row, ATTRIBUTE_SELF_COUNT), number(row, ATTRIBUTE_MPI_COUNT)};
    return array_push(&row->totals->counters, total);
}

static trace_status add_samples(const struct row *row)
{
    struct sample_total total = {reference(row, ATTRIBUTE_SITE, DEF_CONTEXT),
                                 has(row, ATTRIBUTE_IN_MPI), row->count};
    return array_push(&row->totals->samples, total);
}

static trace_status add_sample_stretches(const struct row *row)
{
    return scan_add_sample_stretch(row->scan, row->count, row->attributes);
}

static trace_status add_bins(const struct row *row)
{
    return scan_add_bin(row->scan, row->attributes);
}

static trace_status add_steps(const struct row *row)
{
    struct step_total total = {reference(row, ATTRIBUTE_REGION, DEF_REGION), row->scan->now,
                               row->count};
    return total.region == NONE ? TRACE_OK : array_push(&row->totals->steps, total);
}

trace_status scan_add_row(struct scan *scan, enum totals_parameter kind, uint64_t count,
                          const OTF2_AttributeList *attributes)
{
    static trace_status (*const adders[TOTALS_PARAMETERS])(const struct row *) = {
        [PARAMETER_CALLS] = add_calls,
        [PARAMETER_SEGMENTS] = add_segments,
        [PARAMETER_PEERS] = add_peers,
        [PARAMETER_SIZES] = add_sizes,
        [PARAMETER_COLLECTIVES] = add_collectives,
        [PARAMETER_ONE_SIDED] = add_one_sided,
        [PARAMETER_MPI_IO] = add_mpi_io,
        [PARAMETER_HANDLES] = add_handles,
        [PARAMETER_FILE_CALLS] = add_file_calls,
        [PARAMETER_REGIONS] = add_regions,
        [PARAMETER_CONSTRUCTS] = add_constructs,
        [PARAMETER_FORKS] = add_forks,
        [PARAMETER_COUNTERS] = add_counters,
        [PARAMETER_USAGE] = add_usage,
        [PARAMETER_SAMPLES] = add_samples,
        [PARAMETER_SAMPLE_STRETCHES] = add_sample_stretches,
        [PARAMETER_BINS] = add_bins,
        [PARAMETER_STEPS] = add_steps};
    if (kind >= PARAMETER_OPEN_REQUEST)
        return scan_add_open_end(scan, kind, count, attributes);
    struct row row = {scan, attributes, &scan->line->totals, earlier(count, MOST_TOTALLED)};
    return adders[kind] ? adders[kind](&row) : TRACE_OK;
}

/* Writes the rows of totals as the records of trace/otf2/totals.h. */
#include "trace/merge/definitions/totalled_code.h"
#include "trace/merge/output/location.h"

enum { FILE_FIELD = 3, FILE_OPERATION, FILE_FLAGS, FILE_CLASS }; /* of a TOTALS_FILE_CALLS */

_Static_assert((int)TOTALS_IO_OTHER == TOTALS_NO_TRANSFER &&
                   (int)TOTALS_USAGE_MIXED == TOTALS_MIXED &&
                   (int)JOURNAL_FILE_SEEK == TOTALS_FILE_SEEK &&
                   JOURNAL_RMA_ATOMIC - JOURNAL_RMA_PUT == TOTALS_ATOMIC,
               "the journal's numbers are those of the trace");

/* A sum from which more was taken off than was ever added to it counts as nothing. */
static uint64_t positive(uint64_t sum)
{
    return (int64_t)sum < 0 ? 0 : sum;
}

void location_add_number(struct location_writer *writer, enum attribute attribute, uint64_t value)
{
    if (value)
        event_add_attribute(&writer->file, attribute, value);
}

uint64_t location_add_ticks(struct location_writer *writer, enum attribute attribute,
                            uint64_t ticks, uint64_t most)
{
    uint64_t ns = location_ns_in(writer, positive(ticks), most);
    location_add_number(writer, attribute, ns);
    return ns;
}

uint64_t location_add_time(struct location_writer *writer, enum attribute attribute, uint64_t tick)
{
    uint64_t ago = writer->now - earlier(writer->now, clock_to_ns(&writer->rank->clock, tick));
    location_add_number(writer, attribute, ago);
    return ago;
}

void location_add_local(struct location_writer *writer, enum attribute attribute, uint32_t local)
{
    if (local < LOCAL_FOREIGN_COMM)
        event_add_attribute(&writer->file, attribute, local);
}

void location_write_parameter(struct location_writer *writer, enum totals_parameter parameter,
                              uint64_t value)
{
    writer->totals.has_stretches = true;
    LOCATION_WRITE(writer, ParameterUnsignedInt, writer->openmp.totalled_parameter + 1 + parameter,
                   value);
}

/* For a field of a key that holds a number plus 1. */
static void add_if_known(struct location_writer *writer, enum attribute attribute, uint64_t field)
{
    if (field)
        event_add_attribute(&writer->file, attribute, field - 1);
}

static uint32_t find_local(const struct location_writer *writer, unsigned kind, uint64_t field)
{
    return field ? local_find(&writer->rank->defs, kind, field - 1) : LOCAL_UNDEFINED;
}

static void add_file(struct location_writer *writer, uint64_t field)
{
    uint32_t local = find_local(writer, JOURNAL_FILE, field);
    if (local < LOCAL_FOREIGN_COMM &&
        writer->rank->defs.tables[TABLE_FILES].items[local] != UNIFIED_NONE)
        event_add_attribute(&writer->file, ATTRIBUTE_HANDLE, local);
}

/* `key` starts with a comm or a window, and a rank in it. */
static void add_peer(struct location_writer *writer, unsigned definition, const uint64_t *key)
{
    const struct local_defs *defs = &writer->rank->defs;
    uint32_t comm = find_local(writer, definition, key[0]);
    uint64_t peer = key[1] - 1;
    if (definition == JOURNAL_WINDOW && comm < LOCAL_FOREIGN_COMM)
        comm = defs->window_comms.items[comm];
    if (!key[0] && peer < defs->ranks) {
        event_add_attribute(&writer->file, ATTRIBUTE_PEER, peer);
    } else if (comm < LOCAL_FOREIGN_COMM) {
        const struct unified_def *peers = defs->comms.items[comm].peers;
        if (peer < (peers ? peers->fields[0] : 1))
            event_add_attribute(&writer->file, ATTRIBUTE_PEER,
                                peers ? group_rank_at(peers, peer) : defs->rank);
    }
}

static void add_longest(struct location_writer *writer, const uint64_t *longest)
{
    if (location_add_ticks(writer, ATTRIBUTE_LONGEST, longest[0], writer->now))
        location_add_time(writer, ATTRIBUTE_LAST, longest[1]);
}

static void add_calls(struct location_writer *writer, const uint64_t *values)
{
    uint64_t ns =
        location_add_ticks(writer, ATTRIBUTE_DURATION, values[TOTALS_CALLS_TICKS], INT64_MAX);
    location_add_number(writer, ATTRIBUTE_BYTES, positive(values[TOTALS_CALLS_BYTES]));
    location_add_number(writer, ATTRIBUTE_TINY, positive(values[TOTALS_CALLS_TINY]));
    location_add_ticks(writer, ATTRIBUTE_COMPLETING, values[TOTALS_CALLS_COMPLETING], ns);
    location_add_ticks(writer, ATTRIBUTE_IO_WAIT, values[TOTALS_CALLS_IO_WAIT], ns);
    add_longest(writer, values + TOTALS_CALLS_LONGEST);
}

static void add_file_calls(struct location_writer *writer, const uint64_t *key,
                           const uint64_t *values)
{
    uint64_t flags = key[FILE_FLAGS];
    bool reads = key[FILE_OPERATION] == JOURNAL_FILE_READ || flags & JOURNAL_FILE_BYTES_READ;
    add_file(writer, key[FILE_FIELD]);
    event_add_attribute(&writer->file, ATTRIBUTE_OPERATION, key[FILE_OPERATION]);
    add_if_known(writer, ATTRIBUTE_SIZE_CLASS, key[FILE_CLASS]);
    location_add_number(writer, ATTRIBUTE_BUFFERED, (flags & JOURNAL_FILE_BUFFERED) != 0);
    location_add_number(writer, ATTRIBUTE_SYNC, (flags & JOURNAL_FILE_SYNCED) != 0);
    uint64_t ns = location_add_ticks(writer, ATTRIBUTE_DURATION, values[1], INT64_MAX);
    location_add_number(writer, reads ? ATTRIBUTE_RECEIVED : ATTRIBUTE_BYTES, values[2]);
    location_add_ticks(writer, ATTRIBUTE_FORMAT, values[3], ns);
}

/* `ticks` and `attributes` are of a time, its part in MPI, and its part in waits. */
static void add_times(struct location_writer *writer, const uint64_t *ticks,
                      const enum attribute attributes[3])
{
    uint64_t left = location_add_ticks(writer, attributes[0], ticks[0], INT64_MAX);
    left -= location_add_ticks(writer, attributes[1], ticks[1], left);
    location_add_ticks(writer, attributes[2], ticks[2], left);
}

static void add_region(struct location_writer *writer, const uint64_t *values)
{
    add_times(writer, values + TOTALS_REGION_TICKS,
              (const enum attribute[]){ATTRIBUTE_DURATION, ATTRIBUTE_MPI, ATTRIBUTE_WAITING});
    add_times(writer, values + TOTALS_REGION_SELF,
              (const enum attribute[]){ATTRIBUTE_SELF, ATTRIBUTE_SELF_MPI, ATTRIBUTE_SELF_WAITING});
    add_longest(writer, values + TOTALS_REGION_LONGEST);
}

static void add_construct(struct location_writer *writer, const uint64_t *key,
                          const uint64_t *values)
{
    const struct recorded_rank *rank = writer->rank;
    add_if_known(writer, ATTRIBUTE_INDEX, key[TOTALS_CONSTRUCT_INDEX]);
    location_add_number(writer, ATTRIBUTE_TEAM_SIZE, key[TOTALS_CONSTRUCT_SIZE]);
    if (key[TOTALS_CONSTRUCT_THREAD]) {
        size_t index = rank_find_thread(rank, key[TOTALS_CONSTRUCT_THREAD] - 1);
        if (index != writer->openmp.thread_index)
            event_add_attribute(&writer->file, ATTRIBUTE_THREAD,
                                index < rank->threads.count ? rank->threads.items[index].location
                                                            : OTF2_UNDEFINED_LOCATION);
    }
    uint64_t ns =
        location_add_ticks(writer, ATTRIBUTE_DURATION, values[TOTALS_CONSTRUCT_TICKS], INT64_MAX);
    location_add_ticks(writer, ATTRIBUTE_SELF, values[TOTALS_CONSTRUCT_SELF], ns);
    location_add_ticks(writer, ATTRIBUTE_MPI, values[TOTALS_CONSTRUCT_MPI], ns);
    location_add_ticks(writer, ATTRIBUTE_LOCK_WAIT, values[TOTALS_CONSTRUCT_LOCK_WAIT], ns);
    location_add_number(writer, ATTRIBUTE_TINY, values[TOTALS_CONSTRUCT_TINY]);
    ns = location_add_ticks(writer, ATTRIBUTE_TINY_DURATION, values[TOTALS_CONSTRUCT_TINY_TICKS],
                            ns);
    location_add_ticks(writer, ATTRIBUTE_LONGEST_WORK, values[TOTALS_CONSTRUCT_LONGEST_WORK], ns);
    add_longest(writer, values + TOTALS_CONSTRUCT_LONGEST);
    writer->totals.lacks_forks = writer->totals.lacks_locks = true;
}

/* Returns false for a counter or a region that is not known. */
static bool add_counter(struct location_writer *writer, const uint64_t *key, const uint64_t *values,
                        uint32_t region)
{
    struct local_defs *defs = &writer->rank->defs;
    uint32_t set = find_local(writer, JOURNAL_METRIC, key[0]), class = LOCAL_UNDEFINED;
    if (set == LOCAL_UNDEFINED || key[1] >= defs->metric_sets.items[set].items[0] ||
        (key[2] && region == LOCAL_UNDEFINED))
        return false;
    location_check(writer, local_find_metric_class(defs, set, false, &class));
    location_add_local(writer, ATTRIBUTE_METRIC, class);
    event_add_attribute(&writer->file, ATTRIBUTE_INDEX, key[1]);
    location_add_number(writer, ATTRIBUTE_SELF_COUNT, values[1]);
    location_add_number(writer, ATTRIBUTE_MPI_COUNT, values[2]);
    return true;
}

static void add_usage(struct location_writer *writer, const uint64_t *values)
{
    for (unsigned field = 0; field < JOURNAL_USAGE_FIELDS; field++)
        location_add_number(writer, ATTRIBUTE_OFF_CPU + field, values[field]);
    const uint64_t *ticks = values + JOURNAL_USAGE_FIELDS;
    location_add_ticks(writer, ATTRIBUTE_MPI, ticks[1],
                       location_add_ticks(writer, ATTRIBUTE_DURATION, ticks[0], INT64_MAX));
}

/* Adds the attributes other than those of its code. Returns TOTALS_PARAMETERS to leave it out. */
static enum totals_parameter describe_row(struct location_writer *writer, enum totals_kind kind,
                                          const uint64_t *key, const uint64_t *values,
                                          uint32_t region)
{
    struct event_file *file = &writer->file;
    switch (kind) {
    case TOTALS_CALLS:
        add_calls(writer, values);
        return PARAMETER_CALLS;
    case TOTALS_SEGMENT:
        location_add_ticks(writer, ATTRIBUTE_DURATION, values[1], INT64_MAX);
        return PARAMETER_SEGMENTS;
    case TOTALS_PEER:
        add_peer(writer, JOURNAL_COMM, key);
        location_add_number(writer, ATTRIBUTE_CANCELLED, key[2] != 0);
        location_add_number(writer, ATTRIBUTE_BYTES, values[1]);
        return PARAMETER_PEERS;
    case TOTALS_SIZE:
        add_if_known(writer, ATTRIBUTE_SIZE_CLASS, key[0]);
        location_add_number(writer, ATTRIBUTE_CANCELLED, key[1] != 0);
        location_add_number(writer, ATTRIBUTE_BYTES, values[1]);
        return PARAMETER_SIZES;
    case TOTALS_COLLECTIVE:
        if (find_local(writer, JOURNAL_COMM, key[2]) == LOCAL_FOREIGN_COMM)
            return TOTALS_PARAMETERS; /* as its events would have been */
        if (key[1])
            event_add_attribute(file, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)(key[1] - 1));
        location_add_local(writer, ATTRIBUTE_COMM, find_local(writer, JOURNAL_COMM, key[2]));
        location_add_number(writer, ATTRIBUTE_BYTES, values[1]);
        location_add_number(writer, ATTRIBUTE_RECEIVED, values[2]);
        return PARAMETER_COLLECTIVES;
    case TOTALS_ONE_SIDED:
        add_peer(writer, JOURNAL_WINDOW, key);
        event_add_attribute(file, ATTRIBUTE_OPERATION, key[2] - JOURNAL_RMA_PUT);
        location_add_number(writer, ATTRIBUTE_BYTES, values[1]);
        location_add_number(writer, ATTRIBUTE_RECEIVED, values[2]);
        return PARAMETER_ONE_SIDED;
    case TOTALS_IO:
        add_file(writer, key[0]);
        event_add_attribute(file, ATTRIBUTE_OPERATION, key[1]);
        add_if_known(writer, ATTRIBUTE_SIZE_CLASS, key[2]);
        location_add_number(writer, ATTRIBUTE_BYTES, values[1]);
        location_add_ticks(writer, ATTRIBUTE_DURATION, values[2], INT64_MAX);
        return PARAMETER_MPI_IO;
    case TOTALS_HANDLES:
        event_add_attribute(file, ATTRIBUTE_OPERATION,
                            key[3] == JOURNAL_COMM     ? TOTALS_COMM
                            : key[3] == JOURNAL_WINDOW ? TOTALS_WINDOW
                                                       : TOTALS_FILE);
        location_add_number(writer, ATTRIBUTE_FREED, key[4] != 0);
        return PARAMETER_HANDLES;
    case TOTALS_FILE_CALLS:
        add_file_calls(writer, key, values);
        return PARAMETER_FILE_CALLS;
    case TOTALS_REGION:
        add_region(writer, values);
        return PARAMETER_REGIONS;
    case TOTALS_CONSTRUCT:
        add_construct(writer, key, values);
        return key[0] == JOURNAL_FORK ? PARAMETER_FORKS : PARAMETER_CONSTRUCTS;
    case TOTALS_COUNTER:
        return add_counter(writer, key, values, region) ? PARAMETER_COUNTERS : TOTALS_PARAMETERS;
    case TOTALS_USAGE:
        add_usage(writer, values);
        return PARAMETER_USAGE;
    default:
        location_add_number(writer, ATTRIBUTE_IN_MPI, key[0] != 0);
        return PARAMETER_SAMPLES;
    }
}

void location_write_row(struct location_writer *writer, enum totals_kind kind, const uint64_t *key,
                        size_t keys, const uint64_t *values, uint64_t tick)
{
    struct totalled_code code;
    if (writer->status == TRACE_OK)
        location_check(writer,
                       totalled_find_code(writer->sites, kind, key, keys, values, tick, &code));
    if (writer->status != TRACE_OK)
        return;
    enum totals_parameter parameter = describe_row(writer, kind, key, values, code.own.region);
    if (parameter == TOTALS_PARAMETERS)
        return;
    location_add_local(writer, ATTRIBUTE_REGION, code.own.region);
    location_add_local(writer, ATTRIBUTE_SITE, code.own.site);
    location_add_local(writer, ATTRIBUTE_FROM_REGION, code.from.region);
    location_add_local(writer, ATTRIBUTE_FROM_SITE, code.from.site);
    location_write_parameter(writer, parameter, kind == TOTALS_USAGE ? key[keys - 1] : values[0]);
}

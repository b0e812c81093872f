/* The definitions of MPI's groups, communicators, topologies, windows and files, and of metrics. */
#include <inttypes.h>
#include <string.h>

#include "trace/merge/output/globals.h"

enum { LOCATIONS_GROUP, SELF_GROUP, FIRST_OTHER_GROUP };
enum { MAX_DIMENSIONS = 255 };

struct object_numbers {
    struct map comms;       /* by key */
    struct map inter_comms; /* the same, for intercommunicators only */
    struct map names;       /* of comms by key, and of windows by hash: the lowest rank's */
};

static void write_groups(struct globals_writer *globals)
{
    uint32_t ranks = globals->output->survey->ranks;
    ARRAY(uint64_t) members = {0};
    OTF2_StringRef empty = globals_string(globals, "");
    uint32_t next = FIRST_OTHER_GROUP;
    if (!globals_check(globals, array_reserve(&members, ranks)))
        return;
    for (uint32_t rank = 0; rank < ranks; rank++)
        members.items[rank] = rank;
    GLOBALS_WRITE(globals, Group, LOCATIONS_GROUP, empty, OTF2_GROUP_TYPE_COMM_LOCATIONS,
                  OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, ranks, members.items);
    GLOBALS_WRITE(globals, Group, SELF_GROUP, empty, OTF2_GROUP_TYPE_COMM_SELF, OTF2_PARADIGM_MPI,
                  OTF2_GROUP_FLAG_NONE, 0, NULL);
    GLOBALS_EACH (globals, UNIFIED_GROUP, entry, number) {
        uint32_t size = entry->fields[0];
        if (!globals_check(globals, array_reserve(&members, size)))
            continue;
        for (uint32_t i = 0; i < size; i++)
            members.items[i] = group_rank_at(entry, i);
        *number = next++;
        GLOBALS_WRITE(globals, Group, *number, empty, entry->fields[1], OTF2_PARADIGM_MPI,
                      OTF2_GROUP_FLAG_NONE, size, members.items);
    }
    array_free(&members);
}

static void collect_names(struct globals_writer *globals, struct object_numbers *objects,
                          enum unified_kind kind)
{
    GLOBALS_EACH (globals, kind, entry, number)
        if (map_get(&objects->names, entry->fields[0]) == MAP_ABSENT && entry->data[0])
            globals_check(globals, map_put(&objects->names, entry->fields[0],
                                           globals_string(globals, entry->data)));
}

static OTF2_StringRef name_of(struct globals_writer *globals, const struct object_numbers *objects,
                              uint64_t key, const char *kind, uint32_t number)
{
    uint64_t given = map_get(&objects->names, key);
    if (given != MAP_ABSENT)
        return given;
    if (key == COMM_KEY_WORLD || key == COMM_KEY_SELF)
        return globals_string(globals, key == COMM_KEY_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
    return globals_format(globals, "%s %" PRIu32, kind, number);
}

static void write_comms(struct globals_writer *globals, struct object_numbers *objects)
{
    GLOBALS_EACH (globals, UNIFIED_COMM, entry, number) {
        const uint64_t *fields = entry->fields;
        *number = map_get(&objects->comms, fields[0]);
        if (*number != OTF2_UNDEFINED_COMM)
            continue; /* The other side of an intercommunicator has another parent. */
        *number = objects->comms.count;
        /* A series has the name of its parent, which is all that the program knows. */
        bool is_series = entry->size > 0;
        OTF2_StringRef name = is_series ? name_of(globals, objects, fields[1], "Comm",
                                                  map_get(&objects->comms, fields[1]))
                                        : name_of(globals, objects, fields[0], "Comm", *number);
        OTF2_CommFlag flags =
            is_series ? OTF2_COMM_FLAG_NONE : OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS;
        OTF2_CommRef parent = map_get(&objects->inter_comms, fields[1]) == MAP_ABSENT
                                  ? map_get(&objects->comms, fields[1])
                                  : OTF2_UNDEFINED_COMM;
        OTF2_GroupRef group =
            fields[2] ? globals_number(globals, fields[2], UNIFIED_GROUP) : SELF_GROUP;
        if (fields[3]) {
            GLOBALS_WRITE(globals, InterComm, *number, name, group,
                          globals_number(globals, fields[3], UNIFIED_GROUP), OTF2_UNDEFINED_COMM,
                          flags);
            globals_check(globals, map_put(&objects->inter_comms, fields[0], *number));
        } else {
            GLOBALS_WRITE(globals, Comm, *number, name, group, parent, flags);
        }
        globals_check(globals, map_put(&objects->comms, fields[0], *number));
    }
}

struct grid {
    uint8_t count;
    uint32_t sizes[MAX_DIMENSIONS];
    bool periodic[MAX_DIMENSIONS];
};

static bool parse_grid(const struct unified_def *entry, struct grid *grid)
{
    struct span list = {(const uint8_t *)entry->data, (const uint8_t *)entry->data + entry->size};
    uint64_t cells = 1;
    grid->count = 0;
    for (uint64_t size, periodic; varint_read(&list, &size) && varint_read(&list, &periodic);) {
        if (grid->count == MAX_DIMENSIONS || size > entry->fields[1] || cells > entry->fields[1])
            return false;
        cells *= size;
        grid->periodic[grid->count] = periodic;
        grid->sizes[grid->count++] = size;
    }
    return grid->count > 0 && cells == entry->fields[1];
}

static void write_topologies(struct globals_writer *globals, const struct object_numbers *objects)
{
    uint32_t next_topology = 0, next_dimension = 0;
    GLOBALS_EACH (globals, UNIFIED_CARTESIAN, entry, number) {
        struct grid grid;
        uint32_t dimensions[MAX_DIMENSIONS], coordinates[MAX_DIMENSIONS] = {0};
        if (!parse_grid(entry, &grid))
            continue;
        for (unsigned i = 0; i < grid.count; i++) {
            OTF2_StringRef name = globals_format(globals, "Dimension %u", i);
            dimensions[i] = next_dimension++;
            GLOBALS_WRITE(globals, CartDimension, dimensions[i], name, grid.sizes[i],
                          grid.periodic[i]);
        }
        *number = next_topology++;
        OTF2_StringRef name = name_of(globals, objects, entry->fields[0], "Topology", *number);
        GLOBALS_WRITE(globals, CartTopology, *number, name,
                      map_get(&objects->comms, entry->fields[0]), grid.count, dimensions);
        for (uint32_t rank = 0; rank < entry->fields[1]; rank++) {
            GLOBALS_WRITE(globals, CartCoordinate, *number, rank, grid.count, coordinates);
            for (unsigned i = grid.count; i-- > 0 && ++coordinates[i] == grid.sizes[i];)
                coordinates[i] = 0;
        }
    }
}

static void write_windows(struct globals_writer *globals, const struct object_numbers *objects)
{
    uint32_t next = 0;
    GLOBALS_EACH (globals, UNIFIED_WINDOW, entry, number) {
        *number = next++;
        OTF2_StringRef name =
            name_of(globals, objects, hash_bytes(0, entry, sizeof *entry), "Window", *number);
        GLOBALS_WRITE(globals, RmaWin, *number, name, map_get(&objects->comms, entry->fields[1]),
                      OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS);
    }
}

static bool has_file_io_outside_mpi(struct globals_writer *globals)
{
    GLOBALS_EACH (globals, UNIFIED_FILE, entry, number)
        if (entry->fields[3] != JOURNAL_INTERFACE_MPI)
            return true;
    return false;
}

/* A paradigm's id is its journal_interface. */
static void write_io_paradigms(struct globals_writer *globals)
{
    static const char *const names[JOURNAL_INTERFACES][2] = {{"MPI-IO", "MPI-IO"},
                                                             {"POSIX", "POSIX"},
                                                             {"ISOC", "stdio"},
                                                             {"C++", "C++"},
                                                             {"Fortran", "Fortran"}};
    unsigned count = has_file_io_outside_mpi(globals) ? JOURNAL_INTERFACES : 1;
    for (unsigned id = 0; id < count; id++) {
        OTF2_StringRef identification = globals_string(globals, names[id][0]);
        OTF2_StringRef name = globals_string(globals, names[id][1]);
        GLOBALS_WRITE(globals, IoParadigm, id, identification, name,
                      id == JOURNAL_INTERFACE_MPI ? OTF2_IO_PARADIGM_CLASS_PARALLEL
                                                  : OTF2_IO_PARADIGM_CLASS_SERIAL,
                      id == JOURNAL_INTERFACE_POSIX ? OTF2_IO_PARADIGM_FLAG_OS
                                                    : OTF2_IO_PARADIGM_FLAG_NONE,
                      0, NULL, NULL, NULL);
    }
}

static void write_files(struct globals_writer *globals, const struct object_numbers *objects)
{
    if (globals->by_kind[UNIFIED_PATH].count == 0)
        return;
    write_io_paradigms(globals);
    uint32_t next_path = 0, next_handle = 0;
    GLOBALS_EACH (globals, UNIFIED_PATH, entry, number) {
        OTF2_StringRef name = globals_string(globals, entry->data);
        *number = next_path++;
        GLOBALS_WRITE(globals, IoRegularFile, *number, name, 0);
    }
    GLOBALS_EACH (globals, UNIFIED_FILE, entry, number) {
        uint32_t path = unified_find(globals->unified, entry->fields[2], UNIFIED_PATH);
        OTF2_StringRef name = globals_string(globals, unified_at(globals->unified, path)->data);
        *number = next_handle++;
        GLOBALS_WRITE(globals, IoHandle, *number, name, globals->unified->numbers.items[path],
                      entry->fields[3], OTF2_IO_HANDLE_FLAG_NONE,
                      map_get(&objects->comms, entry->fields[1]), OTF2_UNDEFINED_IO_HANDLE);
    }
}

static void write_metrics(struct globals_writer *globals)
{
    uint32_t next_member = 0, next_class = 0;
    /* Counters are not read at OpenMP's constructs, nor at file I/O outside MPI. */
    OTF2_MetricOccurrence synchronous =
        globals_have_openmp(globals) || has_file_io_outside_mpi(globals)
            ? OTF2_METRIC_SYNCHRONOUS
            : OTF2_METRIC_SYNCHRONOUS_STRICT;
    GLOBALS_EACH (globals, UNIFIED_METRICS, entry, number) {
        OTF2_MetricMemberRef members[UNIFIED_MAX_METRICS];
        const char *at = entry->data;
        for (unsigned i = 0; i < entry->fields[1]; i++) {
            OTF2_MetricMode mode = *at++;
            bool is_papi = strncmp(at, "PAPI_", strlen("PAPI_")) == 0;
            OTF2_StringRef texts[3]; /* name, unit, description */
            for (int part = 0; part < 3; part++, at += strlen(at) + 1)
                texts[part] = globals_string(globals, at);
            members[i] = next_member++;
            GLOBALS_WRITE(globals, MetricMember, members[i], texts[0], texts[2],
                          is_papi ? OTF2_METRIC_TYPE_PAPI : OTF2_METRIC_TYPE_OTHER, mode,
                          OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, 0, texts[1]);
        }
        *number = next_class++;
        GLOBALS_WRITE(globals, MetricClass, *number, entry->fields[1], members,
                      entry->fields[0] ? OTF2_METRIC_ASYNCHRONOUS : synchronous,
                      entry->fields[0] ? OTF2_RECORDER_KIND_UNKNOWN : OTF2_RECORDER_KIND_CPU);
    }
}

void globals_write_objects(struct globals_writer *globals)
{
    struct object_numbers objects = {0};
    write_groups(globals);
    collect_names(globals, &objects, UNIFIED_COMM_NAME);
    collect_names(globals, &objects, UNIFIED_WINDOW_NAME);
    write_comms(globals, &objects);
    globals_write_teams(globals, FIRST_OTHER_GROUP + globals->by_kind[UNIFIED_GROUP].count,
                        objects.comms.count);
    write_topologies(globals, &objects);
    write_windows(globals, &objects);
    write_files(globals, &objects);
    write_metrics(globals);
    map_free(&objects.comms);
    map_free(&objects.inter_comms);
    map_free(&objects.names);
}

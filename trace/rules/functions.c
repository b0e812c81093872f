#include "trace/rules/functions.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/array.h"

/* The first pattern that matches wins. It sees the name without "MPI_" and a final "_c". */
static const struct {
    const char *pattern;
    enum mpi_group group;
    unsigned traits;
} functions[] = {
    {"init?(_thread)", GROUP_INIT, 0},
    {"finalize", GROUP_FINALIZE, 0},
    {"session_init", GROUP_INIT, TRAIT_SESSION},
    {"session_finalize", GROUP_FINALIZE, TRAIT_SESSION},
    {"abort", GROUP_OTHER, TRAIT_ABORTS},
    {"comm_spawn*", GROUP_OTHER, TRAIT_SPAWNS | TRAIT_JOINS_WORLDS | TRAIT_HIDDEN_PARTNER},
    {"comm_@(accept|connect|join|disconnect)", GROUP_OTHER,
     TRAIT_JOINS_WORLDS | TRAIT_HIDDEN_PARTNER},
    {"comm_create_group", GROUP_OTHER, TRAIT_SUBGROUP},
    {"@(comm_create_from_group|intercomm_create*)", GROUP_OTHER, TRAIT_HIDDEN_PARTNER},
    {"@(lookup_name|buffer_@(detach|flush)|*_@(detach|flush)_buffer)", GROUP_OTHER,
     TRAIT_HIDDEN_PARTNER},
    {"file_@(*_all*|*_ordered*|open|close|sync|preallocate|seek_shared)", GROUP_FILE,
     TRAIT_FILE_COLLECTIVE},
    {"file_set_@(size|view|info|atomicity)", GROUP_FILE, TRAIT_FILE_COLLECTIVE},
    {"file_*", GROUP_FILE, 0},

    {"wait?(all)", GROUP_WAIT, 0},
    {"wait@(any|some)", GROUP_WAIT, TRAIT_ANY_REQUEST},
    {"@(test|request_get_status_)@(any|some)", GROUP_TEST, TRAIT_ANY_REQUEST},
    {"@(test?(all)|request_get_status*|parrived)", GROUP_TEST, 0},
    {"?(m)probe", GROUP_PROBE, 0},
    {"i?(m)probe", GROUP_IPROBE, 0},

    {"sendrecv*", GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_RECEIVES},
    {"isendrecv*", GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_RECEIVES | TRAIT_MAKES_REQUEST},
    {"ssend", GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_SYNCHRONOUS},
    {"issend", GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_SYNCHRONOUS | TRAIT_MAKES_REQUEST},
    {"@(i?([br])send*|?([bsrp])send_init*)", GROUP_POINT_TO_POINT,
     TRAIT_SENDS | TRAIT_MAKES_REQUEST},
    {"@(i?(m)recv*|?(p)recv_init*)", GROUP_POINT_TO_POINT, TRAIT_RECEIVES | TRAIT_MAKES_REQUEST},
    {"?(i)?([bsr])send*", GROUP_POINT_TO_POINT, TRAIT_SENDS},
    {"?(m)recv*", GROUP_POINT_TO_POINT, TRAIT_RECEIVES},
    {"@(start?(all)|pready*)", GROUP_POINT_TO_POINT, 0},

    {"?(i)neighbor_*", GROUP_NEIGHBOURHOOD, 0},
    {"?(i)barrier?(_init)", GROUP_COLLECTIVE, TRAIT_MOVES_NO_DATA},
    {"?(i)@(bcast|?(all)gather*|scatter*|alltoall*)?(_init)", GROUP_COLLECTIVE, 0},
    {"?(i)@(?(all)reduce|reduce_scatter*|?(ex)scan)?(_init)", GROUP_COLLECTIVE, 0},

    {"?(r)@(put|get|accumulate|get_accumulate)", GROUP_ONE_SIDED, TRAIT_ACCESSES_WINDOW},
    {"@(fetch_and_op|compare_and_swap)", GROUP_ONE_SIDED, TRAIT_ACCESSES_WINDOW},
    {"win_fence", GROUP_ONE_SIDED, TRAIT_FENCE},
    {"win_post", GROUP_ONE_SIDED, TRAIT_OPENS_EXPOSURE},
    {"win_start", GROUP_ONE_SIDED, TRAIT_OPENS_ACCESS},
    {"win_complete", GROUP_ONE_SIDED, TRAIT_CLOSES_ACCESS},
    {"win_wait", GROUP_ONE_SIDED, TRAIT_CLOSES_EXPOSURE},
    {"win_test", GROUP_TEST, TRAIT_CLOSES_EXPOSURE},
    {"win_*", GROUP_ONE_SIDED, 0},
};

/* Likewise for the functions that make or free an object. */
static const struct {
    const char *pattern;
    enum object_kind object;
    unsigned traits;
} objects[] = {
    {"comm_@(split|create?(_group|_from_group))", OBJECT_COMMUNICATOR, TRAIT_DIVIDES_RANKS},
    {"comm_@(?(i)dup*|split_type|accept|connect|join|spawn*)", OBJECT_COMMUNICATOR, 0},
    {"@(cart_@(create|sub)|*graph_create*|intercomm_*)", OBJECT_COMMUNICATOR, 0},
    {"win_@(create?(_dynamic)|allocate*)", OBJECT_WINDOW, 0},
    {"file_open", OBJECT_FILE, 0},
    {"file_close", OBJECT_FILE, TRAIT_FREES_OBJECT},
    {"!(session)_init", OBJECT_REQUEST, 0},
    {"request_free", OBJECT_REQUEST, TRAIT_FREES_OBJECT},
    {"type_@(contiguous|dup|?(create_)?(h)@(vector|indexed*)|?(create_)struct)", OBJECT_DATATYPE,
     0},
    {"type_create_@(subarray|darray|resized)", OBJECT_DATATYPE, 0},
    {"type_free", OBJECT_DATATYPE, TRAIT_FREES_OBJECT},
    {"@(comm_?(remote_)group|*_get_group|group_@(*cl|union|intersection|difference|from_*))",
     OBJECT_GROUP, 0},
    {"group_free", OBJECT_GROUP, TRAIT_FREES_OBJECT},
};

static bool matches(const char *pattern, const char *stem)
{
    return fnmatch(pattern, stem, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool function_is_mpi(const char *name)
{
    return strncasecmp(name, FUNCTION_PREFIX, strlen(FUNCTION_PREFIX)) == 0;
}

struct function_traits function_traits(const char *name)
{
    char stem[64] = "";
    size_t length = function_is_mpi(name)
                        ? snprintf(stem, sizeof stem, "%s", name + strlen(FUNCTION_PREFIX))
                        : 0;
    if (length > 2 && length < sizeof stem && strcmp(stem + length - 2, "_c") == 0)
        stem[length - 2] = '\0';
    unsigned of_object = 0;
    for (size_t i = 0; i < COUNT_OF(objects) && !of_object; i++)
        if (matches(objects[i].pattern, stem))
            of_object = objects[i].traits | objects[i].object << TRAIT_OBJECT_SHIFT;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (matches(functions[i].pattern, stem))
            return (struct function_traits){functions[i].group, functions[i].traits | of_object};
    return (struct function_traits){GROUP_OTHER, of_object};
}

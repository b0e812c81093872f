#include "pmpi/mpi/group.h"

#include "pmpi/budget/held.h"
#include "pmpi/mpi/varint_list.h"
#include "pmpi/mpi/world_ranks.h"
#include "pmpi/record/definitions.h"
#include "trace/base/array.h"

/* A group that is forgotten is defined again, which does no harm. */
enum { MOST_REMEMBERED = 16384 };

struct rank_range {
    int32_t first, count, stride;
};

typedef ARRAY(struct rank_range) rank_range_array;

static struct handle_table defined = HANDLE_TABLE_EMPTY;

static void write_runs(const struct group *group, const struct rank_range *runs, size_t count)
{
    struct varint_list list = {0};
    for (uint32_t i = 0, start = 0, members = 0; i <= count; i++) {
        if (i == count || varint_list_is_full(&list)) {
            define_data(JOURNAL_GROUP, FIELDS(group->key, group->size, start), list.bytes,
                        list.size);
            list.size = 0;
            start = members;
        }
        if (i < count) {
            varint_list_add(&list, runs[i].first);
            varint_list_add(&list, runs[i].count);
            varint_list_add(&list, runs[i].stride < 0 ? -2 * (int64_t)runs[i].stride - 1
                                                      : 2 * (int64_t)runs[i].stride);
            members += runs[i].count;
        }
    }
}

static struct group define_runs(struct group group, const struct rank_range *runs, size_t count)
{
    group.key = hash_bytes(0, runs, count * sizeof *runs);
    handles_lock(&defined);
    uint32_t edition = held_use_group(group.key);
    if (!group.is_foreign && map_get(&defined.objects, group.key) != edition) {
        if (defined.objects.count == MOST_REMEMBERED)
            map_free(&defined.objects);
        map_put(&defined.objects, group.key, edition);
        write_runs(&group, runs, count);
    }
    handles_unlock(&defined);
    return group;
}

struct group group_define_range(uint32_t first_world_rank, uint32_t size)
{
    return define_runs((struct group){.size = size},
                       &(struct rank_range){first_world_rank, size, size > 1}, 1);
}

static trace_status add_member(rank_range_array *runs, int32_t rank)
{
    struct rank_range *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (last && last->count == 1)
        last->stride = rank - last->first;
    if (!last || rank != last->first + (int64_t)last->count * last->stride)
        return array_push(runs, (struct rank_range){rank, 1, 0});
    last->count++;
    return TRACE_OK;
}

struct group group_define(MPI_Group handle, uint32_t most)
{
    KEEP_ERRNO;
    int size = 0;
    PMPI_Group_size(handle, &size);
    size = (uint32_t)size < most ? size : (int)most;
    struct group group = {.size = size};
    rank_range_array runs = {0};
    for (int first = 0; first < size; first += WORLD_RANKS_AT_ONCE) {
        int count = size - first < WORLD_RANKS_AT_ONCE ? size - first : WORLD_RANKS_AT_ONCE;
        int world_ranks[WORLD_RANKS_AT_ONCE];
        world_ranks_find(handle, first, count, group.is_foreign, world_ranks);
        for (int i = 0; i < count; i++)
            if (world_ranks[i] < 0 || add_member(&runs, world_ranks[i]) != TRACE_OK)
                group.is_foreign = true;
    }
    group = define_runs(group, runs.items, runs.count);
    array_free(&runs);
    return group;
}

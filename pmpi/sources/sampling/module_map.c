#include "pmpi/sources/sampling/module_map.h"

#include <stdatomic.h>

#include "pmpi/guest/module_watch.h"
#include "pmpi/record/modules.h"

enum { MOST_OBJECTS = 4096 };

static struct object {
    _Atomic uintptr_t start, end, table;
} objects[MOST_OBJECTS];
static _Atomic size_t object_count;
static atomic_uint generation, seen_unloaded;

static bool copy_object(const struct dl_phdr_info *info, void *context)
{
    size_t *count = context;
    uintptr_t start = 0, end = 0, table = 0;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t at = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME) {
            table = at;
        } else if (segment->p_type == PT_LOAD) { /* they are in ascending order */
            start = end ? start : at;
            end = at + segment->p_memsz;
        }
    }
    struct object *object = &objects[(*count)++];
    object->start = start;
    object->end = end;
    object->table = table;
    return *count == MOST_OBJECTS;
}

void module_map_refresh(void (*also)(void))
{
    static uint64_t seen;
    size_t count = 0;
    unsigned unloaded = modules_unloaded;
    module_watch_begin();
    if (module_watch_visit(&seen, copy_object, &count)) {
        object_count = count;
        generation++;
    }
    for (const struct object *object = objects; object < objects + count; object++)
        modules_classify(object->start);
    if (count)
        seen_unloaded = unloaded;
    if (also)
        also();
    module_watch_end();
}

bool module_map_is_stale(void)
{
    return seen_unloaded != modules_unloaded;
}

unsigned module_map_generation(void)
{
    return generation;
}

bool module_map_find(void *unused, uintptr_t address, uintptr_t *table)
{
    (void)unused;
    for (size_t i = 0, count = object_count; i < count; i++) {
        if (objects[i].start <= address && address < objects[i].end) {
            *table = objects[i].table;
            return true;
        }
    }
    return false;
}

#include "pmpi/front/range_names.h"

#include <stdlib.h>
#include <string.h>

#include "pmpi/front/backend.h"
#include "pmpi/guest/guest.h"

enum { CELLS = 1 << 15, MOST_PROBES = 32 };

/* A hash table. A name's number is its cell's, plus one. */
static char *_Atomic cells[CELLS];

uint32_t range_names_add(const char *name)
{
    KEEP_ERRNO;
    size_t length = strnlen(name, MARK_LONGEST_NAME);
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)name[i]) * 16777619;
    for (uint32_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t index = (hash + probe) % CELLS;
        char *found = cells[index];
        if (!found) {
            char *copy = strndup(name, length);
            if (!copy)
                break;
            if (atomic_compare_exchange_strong(&cells[index], &found, copy))
                return index + 1;
            free(copy);
        }
        if (strncmp(found, name, MARK_LONGEST_NAME) == 0)
            return index + 1;
    }
    return 0;
}

const char *range_names_text(uint32_t number)
{
    const char *name = number - 1 < CELLS ? cells[number - 1] : NULL;
    return name ? name : MARK_OTHER_NAMES;
}

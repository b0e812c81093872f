#include "pmpi/sources/openmp/affinity.h"

#include <sched.h>
#include <stdio.h>

#include "pmpi/record/definitions.h"

enum { MOST_CPUS = 8192, LONGEST_LIST = 1024 };

struct cpu_mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
};

static bool has_cpu(const struct cpu_mask *mask, size_t cpu)
{
    return CPU_ISSET_S(cpu, sizeof *mask, mask->sets);
}

/* As the kernel writes it, such as "0-3,8". Returns false if it is too long. */
static bool write_list(char text[LONGEST_LIST], const struct cpu_mask *mask)
{
    size_t size = 0;
    for (size_t first = 0; first < MOST_CPUS && size < LONGEST_LIST; first++) {
        if (!has_cpu(mask, first))
            continue;
        size_t last = first;
        while (has_cpu(mask, last + 1))
            last++;
        size += snprintf(text + size, LONGEST_LIST - size, last > first ? "%s%zu-%zu" : "%s%zu",
                         size ? "," : "", first, last);
        first = last;
    }
    return size && size < LONGEST_LIST;
}

void affinity_define(const struct thread *thread, uint64_t *defined)
{
    struct cpu_mask mask;
    char name[64], list[LONGEST_LIST];
    if (sched_getaffinity(thread->id, sizeof mask, mask.sets) != 0)
        return;
    uint64_t hash = hash_bytes(0, &mask, sizeof mask) | 1;
    if (__atomic_exchange_n(defined, hash, __ATOMIC_RELAXED) == hash || !write_list(list, &mask))
        return;
    snprintf(name, sizeof name, PROPERTY_THREAD_CPUS "%u", thread->number);
    define_property(false, name, "%s", list);
}

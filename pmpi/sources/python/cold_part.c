#include "pmpi/sources/python/cold_part.h"

#include <string.h>

#include "pmpi/guest/elf_object.h"
#include "pmpi/record/unwind/cfi.h"

#if defined(__x86_64__)

/* A real function starts with nothing but the return address on the stack. */
static bool starts_within_a_frame(struct safe_reader *memory, uintptr_t table, uintptr_t start)
{
    struct cfi_rule rule;
    struct address_range range;
    return start && cfi_find_rule(memory, table, start, &rule, &range) &&
           rule.places[CFI_CFA].offset != sizeof(void *);
}

/* Where these bytes would jump to, or 0. They may not be an instruction at all. */
static uintptr_t jump_target(const uint8_t *bytes)
{
    int32_t distance;
    if (bytes[0] != 0xe9 && !(bytes[-1] == 0x0f && bytes[0] >> 4 == 8))
        return 0;
    memcpy(&distance, bytes + 1, sizeof distance);
    return (uintptr_t)bytes + 1 + sizeof distance + distance;
}

/* The part that most jumps lead to, by Boyer and Moore's majority vote. */
struct address_range cold_part_find(const struct module_code *module, struct address_range function)
{
    struct address_range best = {0};
    struct safe_reader memory;
    safe_reader_reset(&memory, 0, 0);
    memory.trusted = module->table_segment;
    size_t lead = 0;
    for (uintptr_t at = function.start + 1; at + 5 <= function.end; at++) {
        uintptr_t target = jump_target((const uint8_t *)at);
        if (!address_range_holds(module->range, target, 1) ||
            address_range_holds(function, target, 1))
            continue;
        if (address_range_holds(best, target, 1)) {
            lead++;
            continue;
        }
        struct address_range part = elf_function_around(module->table, target);
        if (!starts_within_a_frame(&memory, module->table, part.start))
            continue;
        best = lead ? best : part;
        lead = lead ? lead - 1 : 1;
    }
    return lead ? best : (struct address_range){0};
}

#else

struct address_range cold_part_find(const struct module_code *module, struct address_range function)
{
    (void)module, (void)function;
    return (struct address_range){0};
}

#endif

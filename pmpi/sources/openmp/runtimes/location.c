#include "pmpi/sources/openmp/runtimes/location.h"

#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/stream.h"
#include "trace/base/map.h"

enum { MOST_DEFINED = 1 << 13, MOST_PROBES = 16 };

/* A hash set. A call that finds no room is left to the debug information. */
static _Atomic uint64_t defined[MOST_DEFINED];

struct located_call {
    const char *source;
    uintptr_t return_address;
};

static void define_directive(void *argument)
{
    const struct located_call *call = argument;
    const char *function = *call->source == ';' ? strchr(call->source + 1, ';') : NULL;
    const char *digits = function ? strchr(function + 1, ';') : NULL;
    if (!digits || digits - call->source > STREAM_MAX_DATA)
        return;
    uint32_t line = 0;
    for (const char *digit = digits + 1; *digit >= '0' && *digit <= '9'; digit++)
        line = 10 * line + (*digit - '0');
    char text[STREAM_MAX_DATA];
    size_t size = digits - (call->source + 1);
    memcpy(text, call->source + 1, size);
    text[function - (call->source + 1)] = '\0';
    /* Without -g, the compiler names no file. */
    if (line && *text && strcmp(text, "unknown") != 0)
        define_data(JOURNAL_DIRECTIVE, FIELDS(call->return_address, line), text, size);
}

void location_define(const struct kmp_location *location, uintptr_t return_address)
{
    /* Once a library has been unloaded, the same addresses may be another's. */
    uint64_t key =
        hash_combine(hash_combine(modules_unloaded, return_address), (uintptr_t)location) | 1;
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        _Atomic uint64_t *cell = &defined[((key >> 32) + probe) % MOST_DEFINED];
        uint64_t found = atomic_load_explicit(cell, memory_order_relaxed);
        if (!found && location->source && atomic_compare_exchange_strong(cell, &found, key))
            section_run(define_directive, &(struct located_call){location->source, return_address});
        if (!found || found == key)
            return;
    }
}

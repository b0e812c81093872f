/*
 * All that needs zlib, OTF2 or elfutils is in isolated.so, which is loaded in a namespace of its
 * own, with a second copy of libc. So those libraries never meet the program's, in either
 * direction, and leave its heap, locale, time zone and other state in libc alone. A glibc
 * before 2.34 cannot bear a second copy, and there the module shares the program's.
 *
 * The second libc does not know that the process has threads: except for `checksum`, call from one
 * thread at a time, between isolated_enter() and isolated_leave().
 */
#ifndef MPITRACE_GUEST_ISOLATED_H
#define MPITRACE_GUEST_ISOLATED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "trace/base/status.h"

struct team;

/* What isolated.so exports, under the name `mpitrace_isolated`. */
struct isolated {
    /* A journal's. Safe in a signal handler. */
    uint32_t (*checksum)(uint32_t so_far, const void *bytes, size_t size);
    void (*adopt_thread)(char **environment);
    struct tm *(*local_time)(const time_t *time, struct tm *local);
    /* Collective. `remark` gets the cause of a failure, or else what the user should know, if
     * anything. */
    trace_status (*merge)(const struct team *team, const char *directory,
                          char remark[TRACE_ERROR_SIZE]);
    /* Collective: merge_pack_in_job(). */
    trace_status (*pack)(const struct team *team, const char *directory, uint32_t node,
                         const char *path, char cause[TRACE_ERROR_SIZE]);
    /*
     * The linker's name of the function at an address of the loaded file, or its `readable` one.
     * It is empty if unknown, and valid until isolated_leave().
     */
    const char *(*name_function)(const char *path, uint64_t bias, uintptr_t address, bool readable);
    /* Demangles a C++ type. Returns false if it is none. */
    bool (*name_type)(const char *mangled, char *name, size_t size);
};

extern __attribute__((visibility("hidden"))) const struct isolated *isolated;

/* Returns NULL, or why it cannot be loaded from that folder. */
const char *isolated_load(const char *folder);

/* In a section. */
void isolated_enter(void);
void isolated_leave(void);

#endif

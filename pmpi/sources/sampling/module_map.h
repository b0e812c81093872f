/*
 * Where the loaded objects and their unwind tables are. A signal handler cannot ask the dynamic
 * linker, whose lock its thread may hold, so it reads a copy that another thread keeps up to date.
 */
#ifndef MPITRACE_SOURCES_SAMPLING_MODULE_MAP_H
#define MPITRACE_SOURCES_SAMPLING_MODULE_MAP_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Updates the copy, and defines new objects in the journal. Then it calls `also`, which may use the
 * dynamic linker too: fork() waits meanwhile. Call from one thread at a time.
 */
void module_map_refresh(void (*also)(void));

/* Changes whenever the copy has. */
unsigned module_map_generation(void);

/* Whether it may still hold an object that has been unloaded. Safe in a signal handler. */
bool module_map_is_stale(void);

/* The unwinder's table_finder. The answer may be stale or torn: read it only with safe_read(). */
bool module_map_find(void *unused, uintptr_t address, uintptr_t *table);

#endif

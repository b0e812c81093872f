/*
 * How the tracer looks at the loaded objects. A child that was forked while another thread held the
 * dynamic linker's lock could never take it, so fork() waits meanwhile, for half a second at most.
 */
#ifndef MPITRACE_GUEST_MODULE_WATCH_H
#define MPITRACE_GUEST_MODULE_WATCH_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Around any use of the dynamic linker. The pairs may nest. They keep out no other thread, which
 * may come from a constructor or from a callback of dl_iterate_phdr(), and so hold that lock.
 */
void module_watch_begin(void);
void module_watch_end(void);

/* Returns whether to stop. It runs under the dynamic linker's lock. */
typedef bool module_visitor(const struct dl_phdr_info *object, void *context);

/*
 * Visits the objects if any was loaded or unloaded since the last call with this `seen`, which
 * starts as 0. Returns whether it did.
 */
bool module_watch_visit(uint64_t *seen, module_visitor *visit, void *context);

#endif

/*
 * The pager's room on disk: slots of one size, in files that have no name, so that not even SIGKILL
 * leaves one behind. They are in $TMPDIR, /tmp and /var/tmp, each when the one before is full. A
 * folder that is itself in memory is passed over. For one thread at a time.
 */
#ifndef MPITRACE_BASE_SPILL_SLOTS_H
#define MPITRACE_BASE_SPILL_SLOTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "trace/base/status.h"

enum { NO_SLOT = 0 };

/* A slot with any contents, or NO_SLOT. `size` is always the same. */
uint32_t slots_take(size_t size);
void slots_give_back(uint32_t slot);

/* The descriptor and the folder of a slot's file, and which of that file's slots it is. */
int slot_file(uint32_t slot);
const char *slot_folder(uint32_t slot);
uint32_t slot_index(uint32_t slot);

/* The folder that is being filled. */
const char *slots_folder(void);

/* Why there are no more slots, folder by folder; or NULL if there are. */
const char *slots_shortage(void);

/* Fails if the kernel could not write some page, which may then have been read back wrong. */
trace_status slots_check(void);

#endif

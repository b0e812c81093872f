/*
 * Looks up communicators, windows and groups in the journal's own definitions. The program may have
 * freed them long before their calls are given up. Caches of a fixed size make that quick.
 */
#ifndef MPITRACE_BUDGET_LOOKUP_H
#define MPITRACE_BUDGET_LOOKUP_H

#include "trace/journal/format.h"

/* Of a peer in a COMM or a WINDOW. Returns JOURNAL_ANY if it is not known. */
uint32_t lookup_world_rank(enum journal_kind definition, uint32_t number, uint32_t peer);

/* The key by which all ranks know it, or 0. */
uint64_t lookup_comm_key(uint32_t comm);

/* For a block of definitions that is replaced. `before` stays, or is NULL. */
struct stored;
void lookup_forget_block(const struct stored *block, struct stored *before);

/* When a lookup may have been abandoned. */
void lookup_forget(void);

#endif

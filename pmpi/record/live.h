/*
 * The live file, through which the blocks that are being filled outlive the process. A slot gets
 * there in one of two ways. A mapped slot is in the file with every store, but a store raises
 * SIGBUS if the file system refuses it. A copied slot is in memory, and is written from time to
 * time. So only calls are mapped, and only while that signal can be caught. A mapped slot that
 * faults becomes a copied one, at the same address. Definitions must outlast a truncated file, so
 * they stay in memory, and are copied through a second mapping, their mirror.
 *
 * Call these in a section. Those that can fail return an errno, or 0.
 */
#ifndef MPITRACE_RECORD_LIVE_H
#define MPITRACE_RECORD_LIVE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "pmpi/record/rank_file.h"

enum live_state { LIVE_NOT_IN_FILE, LIVE_MAPPED, LIVE_COPIED };

struct live_slot {
    struct journal_slot *memory;
    uint64_t offset;
    _Atomic enum live_state state;
    bool is_unprotected;    /* its thread was, at the last check */
    atomic_bool is_refused; /* by the file system, so it is not mapped again */
    uint32_t size;          /* how much of it has disk space */
    uint8_t **limit;        /* its writer's, if that must call live_resume() */
    atomic_bool is_still;   /* the file says so, and the limit was set to NULL */
    struct journal_slot *_Atomic mirror;
    uint32_t mirrored_size;
    int error; /* of its last copy */
    /* What the file has of a copied slot. The magic is zero if that is nothing. */
    _Alignas(struct journal_slot) uint8_t written_head[sizeof(struct journal_slot)];
    uint32_t written_size;
    _Atomic uint32_t rewound_to; /* the least since the last copy began, or UINT32_MAX */
    struct live_slot *next;
};

int live_create(const struct rank_place *place);

/* Gives a slot a place in the file, with disk space for its first `size` bytes. */
int live_add(struct live_slot *slot, struct journal_slot *memory, size_t size);

/* Gives it disk space from byte `from` to byte `to`. Safe in a signal handler. */
int live_extend(struct live_slot *slot, size_t from, size_t to);

/* On the thread that writes the slot: has it mapped if a fault would be caught, or else copied. */
void live_check_protection(struct live_slot *slot);

/* For the writer of a copied slot: brings the file up to date. */
void live_copy(struct live_slot *slot);

/*
 * The same without a system call, for the definitions and on a thread whose own slot is mapped.
 * Returns false if live_copy() is needed, as it is until live_prepare_mirror() has been called.
 */
bool live_mirror(struct live_slot *slot);
void live_prepare_mirror(struct live_slot *slot);

/*
 * A copy that says that a thread stands still is taken as its last position. So the writer's limit
 * is set to NULL with it, and before its next record the writer calls this, which takes that back.
 */
void live_resume(struct live_slot *slot, uint8_t *limit);

/* For its writer, also outside a section: it has cut the block to `size`, and will write on. */
static inline void live_rewind(struct live_slot *slot, uint32_t size)
{
    uint32_t least = atomic_load_explicit(&slot->rewound_to, memory_order_relaxed);
    atomic_store_explicit(&slot->rewound_to, size < least ? size : least, memory_order_release);
    atomic_thread_fence(memory_order_release);
}

/* Copies all that is due, while the writers go on. `is_last` says that no more is expected. */
void live_copy_all(bool is_last);

/* Ends all mappings. Their contents stay in memory, as far as the file still has them. */
void live_unmap_all(void);

/* After live_unmap_all(): NFS would keep a file that is unlinked while it is mapped or open. */
void live_close(bool keep);

/* In a forked child: lets go of the file, without touching it. */
void live_forget(void);

/* Whether the file system has refused a store. */
bool live_has_faulted(void);

#endif

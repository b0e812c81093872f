/*
 * Folds the records of a stream of calls or samples into totals. It goes through a stream in order,
 * with a state (state.h) that it can also start from. Records that keep their detail are passed
 * over, which moves the state alone. Folding a stream in parts, in any order, and adding those up
 * gives what folding it at once does.
 *
 * Time counts where it passes. A call or a visit counts where it begins, and a segment with all its
 * time where its call does. A send, a collective and a one-sided access count where they are
 * posted, and a receive and an operation of MPI-IO where they complete, for the site that posted
 * them.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_FOLD_H
#define MPITRACE_JOURNAL_TOTALS_FOLD_H

#include "trace/journal/totals/state.h"

/* So many bytes after a block's records must be readable. A slot always has them. */
enum { TOTALS_PADDING = 32 };

/* Any of the functions may be NULL. */
struct totals_hooks {
    void *context;
    /*
     * The world rank of a peer in a COMM or a WINDOW, or JOURNAL_ANY if it is not known. Without
     * it the rows name those, and lose their peers if there are too many.
     */
    uint32_t (*world_rank)(void *context, enum journal_kind definition, uint32_t number,
                           uint32_t peer);
    /*
     * Gets the opening and closing records that were folded, in no order, and mostly once for all
     * that are alike. Those of failed calls are left out. NEXT records come as what they stand for,
     * with no valid request. Every message comes as a SEND or a RECV, without its size. Every
     * collective comes as a COLLECTIVE, with only its operation and the communicator on which it
     * ended. Each REGION_ENTER comes too.
     */
    void (*count)(void *context, unsigned kind, const uint64_t fields[TOTALS_FIELDS],
                  uint64_t count);
    /*
     * A request has ended that needs attention: by CANCELLED or ABANDONED, or without being among
     * this thread's open ones, and then `open` is NULL. `request` has its thread's bits. This is
     * called when passing over records too.
     */
    void (*end_request)(void *context, unsigned kind, const uint64_t fields[TOTALS_FIELDS],
                        uint64_t request, const struct totals_request *open);
};

/* Working memory, for one block at a time. Of its 3 MB the usual block touches 100 KB. */
struct totals_fold;
size_t totals_fold_size(void);

/* `memory` is zeroed, and aligned to 64. `hooks` may be NULL. */
struct totals_fold *totals_fold_create(void *memory, const struct totals_hooks *hooks);
void totals_fold_set_hooks(struct totals_fold *fold, const struct totals_hooks *hooks);

/*
 * Starts on a block with `size` bytes of records after its header. If it does not begin where
 * `state` is, the time between is a loss. Both must stay until the last totals_fold_until().
 */
void totals_fold_start(struct totals_fold *fold, struct totals_state *state,
                       const struct journal_block *block, uint32_t size);

/*
 * Goes on to an offset in the records: `size`, or where a record begins. Adds to `totals` and
 * `stretch`, or passes over the records if both are NULL. Returns false at a malformed record, and
 * then ignores the rest of the block.
 */
bool totals_fold_until(struct totals_fold *fold, uint32_t offset, struct totals *totals,
                       struct totals_stretch *stretch);

static inline bool totals_fold_block(struct totals_fold *fold, struct totals_state *state,
                                     const struct journal_block *block, uint32_t size,
                                     struct totals *totals, struct totals_stretch *stretch)
{
    totals_fold_start(fold, state, block, size);
    return totals_fold_until(fold, size, totals, stretch);
}

/*
 * Adds what one record would have, without its call: for one of a message, a collective, a
 * one-sided access or a handle that is left out of a call which is kept. `site` is the one that
 * posted it. With `is_cancelled`, it adds only that a send was cancelled.
 */
void totals_add_operation(struct totals *totals, const struct totals_site *site, unsigned kind,
                          const uint64_t *fields, bool is_cancelled);

/* An operation of MPI-IO. */
struct io_transfer {
    uint64_t file; /* plus 1 */
    enum totals_io kind;
    uint64_t bytes;
    struct totals_site site;
};

/* Of an IO_DONE, whose request may be NULL, or of an IO_OPEN, IO_CLOSE or IO_SEEK. */
struct io_transfer totals_transfer_of(unsigned kind, const uint64_t *fields,
                                      const struct totals_site *site,
                                      const struct totals_request *request);

void totals_add_transfer(struct totals *totals, const struct io_transfer *transfer, uint64_t ticks);

#endif

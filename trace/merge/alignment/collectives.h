/*
 * The logs of collectives. Those of a communicator are cut into blocks, and each block has a log on
 * one member. A chunk's head is its rank's position in the communicator, and its domain. A record
 * is a byte of part_flags with a hash of the call above them, the step of its number in the block,
 * its beginning if it gives, and its end if it takes.
 */
#ifndef MPITRACE_MERGE_ALIGNMENT_COLLECTIVES_H
#define MPITRACE_MERGE_ALIGNMENT_COLLECTIVES_H

#include "trace/merge/alignment/pass.h"
#include "trace/merge/ranks/collective_parts.h"

enum { PART_HASH_SHIFT = 5 };

/* What a rank's scan knows of one of its communicators. Start from zeros. */
struct scanned_comm {
    uint64_t collectives; /* since the rank's last pause */
    uint32_t pauses;      /* when it counted the last of them */
    uint8_t block_bits;
    bool is_known, crosses_domains;
};

/*
 * The first byte of a record for a JOURNAL_COLLECTIVE with these fields. It neither gives nor takes
 * if the communicator lies in one domain.
 */
uint8_t collectives_describe(const struct alignment_pass *pass, const struct local_comm *comm,
                             struct scanned_comm *scanned, const uint64_t *fields);

/* For a part that gives or takes. A nonblocking one is logged in two halves. */
void collectives_log(struct alignment_pass *pass, const struct recorded_rank *rank, uint32_t comm,
                     const struct scanned_comm *scanned, uint64_t number, uint8_t flags,
                     uint64_t begin, uint64_t end);

#endif

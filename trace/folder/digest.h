/*
 * A digest follows the end mark of a summary job's pack. It says whose job that was, and has the
 * two sums of time from which its efficiency follows. So a store can be ranked at a cost for each
 * job that does not grow with its ranks. It holds no judgement, and a report never reads it.
 *
 * A job has one only if the analysis would do no more than add up its times: each rank called MPI
 * and forked teams on one thread, between one MPI_Init and one MPI_Finalize, with no pause or loss.
 */
#ifndef MPITRACE_FOLDER_DIGEST_H
#define MPITRACE_FOLDER_DIGEST_H

#include <stdbool.h>
#include <stdint.h>

#include "trace/base/array.h"

struct merger;

/* Raise it if the layout changes, or what the analysis makes of such a job's times. */
enum { DIGEST_VERSION = 1 };

enum digest_text { DIGEST_USER, DIGEST_COMMAND, DIGEST_SLURM_JOB, DIGEST_START_TIME, DIGEST_TEXTS };

enum { DIGEST_TEXT_ROOM = 3072 };

struct digest_figures {
    uint64_t run;    /* ns from the first end of MPI_Init to the last start of MPI_Finalize */
    uint64_t useful; /* ns of work between those two calls, summed over the cores */
    uint64_t cores;  /* the ranks, or with OpenMP their threads */
    uint32_t ranks, nodes;
    uint32_t threads; /* the most of a rank, or 0 if some were not recorded */
    uint32_t text_size;
};

struct digest {
    struct digest_figures figures;
    char texts[DIGEST_TEXT_ROOM]; /* the values of those properties, each ended by a zero byte */
};

/* Collective, in a job that has node files. Returns whether member 0 has got a digest. */
bool digest_make(struct merger *merger, struct digest *digest);

/* For a pack of that run, which has `pack_size` bytes without these. */
trace_status digest_encode(const struct digest *digest, uint64_t run, uint64_t pack_size,
                           byte_array *bytes);

/* Returns false unless the pack ends in a sound one of this version. */
bool digest_read(const char *pack, struct digest *digest);

/* NULL if the job lacks that property. */
const char *digest_text(const struct digest *digest, enum digest_text which);

#endif

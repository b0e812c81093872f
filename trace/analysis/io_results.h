/*
 * What the analyses find about files: a part of `struct results`, whose tables follow the rules of
 * the others there. docs/file-io.md defines each figure.
 */
#ifndef MPITRACE_ANALYSIS_IO_RESULTS_H
#define MPITRACE_ANALYSIS_IO_RESULTS_H

#include "trace/analysis/profile_results.h"

/* Reads and writes of under 512 B, 4 KiB, 64 KiB and 1 MiB, and the larger ones. */
enum { IO_SIZES = 5 };

/* Of a file, or of a line. */
struct io_sums {
    uint64_t reads, read_bytes, read_ticks;
    uint64_t writes, written_bytes, write_ticks;
    uint64_t other_ticks;
    uint64_t sizes[IO_SIZES];
    /* The rest is known only outside MPI. Its ticks are parts of those above. */
    uint64_t calls;
    uint64_t opens, open_ticks; /* the second with closing */
    uint64_t syncs, sync_ticks;
    uint64_t format_ticks;
};

static inline uint64_t io_ticks(const struct io_sums *sums)
{
    return sums->read_ticks + sums->write_ticks + sums->other_ticks;
}

static inline uint64_t io_bytes(const struct io_sums *sums)
{
    return sums->read_bytes + sums->written_bytes;
}

void io_sums_add(struct io_sums *sums, const struct io_sums *more);
void io_sums_add_size(struct io_sums *sums, uint64_t bytes, uint64_t count);
void io_sums_add_call(struct io_sums *sums, const struct file_call *call);

struct file_row {
    uint32_t file;
    uint32_t ranks; /* that read or wrote it */
    struct io_sums sums;
    uint64_t busiest_ticks; /* the most that one rank spent reading and writing */
    double bandwidth;       /* bytes a second over that time; NAN if it is 0 */
};

/* The file that takes one rank longest at a line. */
struct main_file {
    uint64_t ticks;
    uint32_t file;
    uint32_t among; /* the most files that one rank has there */
};

/* File I/O outside MPI at one of the user's lines. */
struct file_line_row {
    uint32_t site;
    struct io_sums sums;
    struct rank_spread spread; /* of its ticks */
    struct main_file main;
};

/* What the time of a call goes into. Each has its own remedy. */
enum io_cost { IO_SYNC, IO_OPEN, IO_FORMAT, IO_TINY, IO_FLUSH, IO_TRANSFER, IO_COSTS };

/* The rest is about the thread that stands for a rank, in the judged time. */
struct io_cost_row {
    uint32_t rank, site;
    enum io_cost cost;
    uint64_t ticks, calls;
    struct instance longest;
};

struct io_segment_row {
    uint32_t rank, segment;
    uint64_t ticks, format_ticks, bytes_read, bytes_written;
};

struct io_rank_row {
    uint64_t ticks; /* in its part of the run, judged or not */
    uint64_t judged_ticks;
    uint64_t bytes_read, bytes_written;
    uint64_t refills; /* calls in which a library may have read ahead */
};

struct file_io_results {
    bool is_recorded; /* otherwise the tables are empty */
    /* What the kernel has surely counted beyond the calls, on all ranks. */
    uint64_t unseen_read, unseen_written;
    ARRAY(struct file_line_row) lines;
    ARRAY(struct io_rank_row) ranks;
    ARRAY(struct io_cost_row) costs;
    ARRAY(struct io_segment_row) segments;
};

#endif

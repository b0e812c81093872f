/*
 * File I/O outside MPI: a thread's calls of POSIX, stdio, C++ streams or Fortran, whichever tool
 * recorded them. They are a part of its computation. Those inside MPI calls are left out, since
 * MPI-IO's own records count their bytes.
 */
#ifndef MPITRACE_MODEL_FILE_CALLS_H
#define MPITRACE_MODEL_FILE_CALLS_H

#include "trace/base/array.h"
#include "trace/model/definitions.h"

enum file_action { FILE_OTHER, FILE_READ, FILE_WRITE, FILE_FLUSH, FILE_OPEN, FILE_CLOSE };

/*
 * One call, or a total of short ones that are alike. A total's time is spread evenly between
 * `begin` and `end`, where other calls and totals may lie too, and a window has its share of it.
 */
struct file_call {
    uint64_t begin, end;
    uint64_t count;               /* 0 if it began before the window, which then lacks its bytes */
    uint64_t ticks, format_ticks; /* the second is the part that converts values and text */
    uint64_t bytes;
    uint64_t room;       /* of a total: its span, less the single calls in that */
    uint32_t site, file; /* the second is NONE if the trace does not name one */
    enum file_action action;
    bool reads;       /* its bytes were read. A flush or a close can move some too */
    bool is_buffered; /* it made no system call */
    bool syncs;       /* it waited for the storage */
    bool is_total;
    bool is_visit; /* it is among the thread's visits to regions too */
};

typedef ARRAY(struct file_call) file_call_array;

/* The call that a thread never came back from. */
struct file_stop {
    bool is_in_call;
    uint32_t site, file;
    uint64_t since;
};

/* Sorts a thread's calls by their start, and gives the totals their room. */
trace_status file_calls_finish(file_call_array *calls);

/* More totals than so many at once get no place on a timeline. */
enum { MOST_OPEN_TOTALS = 32 };

/* Moves through a thread's calls, and only forward. A zeroed one is at their start. */
struct file_cursor {
    uint32_t next;
    uint32_t single; /* the last single call that began, plus 1 */
    uint32_t totals[MOST_OPEN_TOTALS], total_count;
};

/* A stretch of time in which the share of I/O is even. */
struct file_piece {
    uint64_t end, ticks;
    uint32_t call; /* the single one or the densest total; NONE if there is neither */
};

/* The piece from `now` on, and at most until `limit`. */
struct file_piece file_piece_at(const file_call_array *calls, struct file_cursor *cursor,
                                uint64_t now, uint64_t limit);

#endif

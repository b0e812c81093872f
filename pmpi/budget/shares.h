/*
 * How the budget is divided, in bytes. A stream's part of the detail follows its part of all that
 * was written, so that the windows of all streams last about as long.
 */
#ifndef MPITRACE_BUDGET_SHARES_H
#define MPITRACE_BUDGET_SHARES_H

#include "pmpi/budget/catalog.h"

enum { SHARES_MOST_TOTALS = 1 << 20, SHARES_MOST_EDGE = 256 << 10 };

struct rank_shares {
    uint64_t reserve;     /* stays free, since a change writes before it frees */
    uint64_t batch;       /* what is appended between two changes */
    uint64_t totals;      /* of the main thread's calls */
    uint64_t edge;        /* for a stretch's open requests, and again for its messages */
    uint64_t definitions; /* these two are thinned when they have grown by so much */
    uint64_t heartbeats;
    bool keeps_all; /* between the start and the stop */
};

struct stream_shares {
    uint64_t start, window, latest, totals;
    bool is_exceeded; /* or else the stream keeps everything */
};

extern __attribute__((visibility("hidden"))) struct rank_shares shares;

void shares_open(uint64_t budget);

/* Leaves less for detail, and in the end for totals too. Returns false if none was left. */
bool shares_tighten(void);

/* Call after blocks were appended, and before shares_of(). */
void shares_count_streams(void);

struct stream_shares shares_of(const struct ledger *ledger);

#endif

/*
 * What a rank's calls communicate: messages, collectives, one-sided and file operations, and those
 * that never completed. Each names its calls by their indexes among the rank's (see model.h).
 */
#ifndef MPITRACE_MODEL_COMMUNICATION_H
#define MPITRACE_MODEL_COMMUNICATION_H

#include "trace/model/definitions.h"
#include "trace/rules/collectives.h"

/* One direction of the traffic with one peer, in which messages keep their order. */
struct channel {
    uint32_t peer, comm, tag;
    uint32_t sends;         /* 1 or 0 */
    uint64_t before, after; /* ends outside the window */
};

static inline uint64_t channel_hash(const struct channel *channel)
{
    return hash_combine((uint64_t)channel->peer << 32 | channel->tag,
                        2 * (uint64_t)channel->comm + channel->sends);
}

static inline bool channel_equals(const struct channel *a, const struct channel *b)
{
    return !((a->peer ^ b->peer) | (a->comm ^ b->comm) | (a->tag ^ b->tag) | (a->sends ^ b->sends));
}

/* Class 0 holds empty messages, and class n those of 2^(n-1) to 2^n - 1 bytes. */
static inline unsigned size_class(uint64_t bytes)
{
    return bytes ? 64 - __builtin_clzll(bytes) : 0;
}

/* The first so many classes hold the tiny messages. */
enum { TINY_BINS = 10, TINY_BELOW = 1 << (TINY_BINS - 1) };

/* A send or a receive. */
struct message_end {
    uint64_t bytes : 56;
    uint8_t : 0;              /* one thread sets the flags while others read the rest */
    bool partner_outside : 1; /* matched, but the other end is not in the window */
    bool awaits : 1;          /* it cannot complete before its partner is posted */
    bool awaited : 1;         /* the same, of its partner */
    bool doubtful : 1;        /* that it awaits may be due to the clocks */
    uint32_t post, done;      /* calls; NONE if outside the window, or if it never completed */
    uint32_t channel;
    uint32_t partner; /* among the peer's ends, or NONE */
};

/* A probe so many calls before a receive may have done its waiting. */
enum { CALLS_BACK_TO_PROBE = 4 };

/* A receive that completes after the window, for which a probe or a polling loop in it has waited.
 */
struct late_receipt {
    uint64_t number; /* among the channel's receives */
    uint32_t channel;
    uint32_t call; /* the probe, or the loop's last call in the window */
    bool loop_goes_on;
};

struct traffic {
    ARRAY(struct channel) channels;
    ARRAY(struct message_end) ends; /* in order of posting */
    ARRAY(struct late_receipt) late_receipts;
    struct map last_sends;    /* by channel: when the last before the window is posted */
    struct map next_receives; /* and the first after it */
};

enum epoch_tag { EPOCH_POST_TO_START, EPOCH_POST_TO_COMPLETE, EPOCH_COMPLETE_TO_WAIT };

enum { ROOT_NONE = (1 << 24) - 1, ROOT_BYSTANDER = ROOT_NONE - 1 };

/*
 * One rank's part in a collective. The n-th on a communicator matches the others' n-th. The first
 * few after the window are kept, with neither call, since others may wait for them in the window.
 */
struct collective {
    uint64_t sent, received;
    uint32_t post, done; /* calls; NONE if outside the window */
    uint32_t comm;
    uint32_t root : 24;     /* a world rank; for a neighbourhood, the group of its sources */
    uint32_t operation : 6; /* an OTF2_CollectiveOp */
    uint32_t nonblocking : 1, neighbourhood : 1;
};

/* The world rank of its root, or NONE if it has none or this rank cannot tell. */
static inline uint32_t collective_root(const struct collective *collective)
{
    return !collective->neighbourhood && collective->root < ROOT_BYSTANDER ? collective->root
                                                                           : NONE;
}

/* Such a one only says who may wait for whom. The call's data is in an io_operation. */
static inline bool collective_is_on_file(const struct collective *collective)
{
    return collective->operation == COLLECTIVE_ON_FILE;
}

enum access_kind { ACCESS_PUT, ACCESS_GET, ACCESS_ATOMIC };

struct one_sided {
    uint64_t sent, received;
    uint32_t call, target;
    enum access_kind kind;
};

enum io_kind { IO_READ, IO_WRITE, IO_OTHER /* open, close, seek, flush */ };

struct io_operation {
    uint64_t bytes;
    uint64_t begin, end; /* a nonblocking one ends in the call that completes it */
    uint32_t call;       /* that started it; NONE outside MPI */
    uint32_t file;
    enum io_kind kind;
    uint32_t done; /* the call that completed it, or NONE */
};

enum pending_kind {
    PENDING_UNKNOWN,
    PENDING_SEND,
    PENDING_RECEIVE,
    PENDING_COLLECTIVE,
    PENDING_IO
};

/* An operation that had not completed when the trace ended. What is unknown is NONE. */
struct pending {
    enum pending_kind kind;
    uint32_t location; /* that waits for it, or else that started it */
    uint32_t site;     /* where it started */
    uint64_t time;
    uint32_t comm;
    uint32_t peer, tag;       /* a world rank; both NONE also for a wildcard */
    uint32_t operation, root; /* an OTF2_CollectiveOp, and a world rank */
    uint64_t bytes;
    bool is_request;  /* otherwise it is the unfinished call itself */
    bool awaited;     /* by the location's unfinished call */
    bool is_totalled; /* its start has no record, so it is no message end or collective */
};

/* Sends that have no records, and that nobody received. */
struct unreceived_total {
    uint32_t peer, comm, tag;
    uint64_t count;
};

#endif

/*
 * Letters between the members of a team. Threads write them without locks; a collective delivery
 * then hands each to a handler on the caller's thread.
 */
#ifndef MPITRACE_ANALYSIS_MAIL_H
#define MPITRACE_ANALYSIS_MAIL_H

#include "trace/analysis/study.h"

/* A handler may write letters, as worker 0, for the next delivery. */
typedef trace_status mail_handler(void *context, uint32_t from, const void *letter, size_t size);

struct mail {
    const struct study *study;
    byte_array *bags, *spare_bags; /* one for each thread and member */
    struct team_parcel *parcels;
};

/* Collective, with an agreed status. */
trace_status mail_open(struct mail *mail, const struct study *study);
void mail_close(struct mail *mail);

/* Room for a letter, aligned for 64-bit fields and valid until the next. NULL if memory ran out. */
void *mail_write(struct mail *mail, unsigned worker, uint32_t member, size_t size);

trace_status mail_send(struct mail *mail, unsigned worker, uint32_t member, const void *letter,
                       size_t size);

/* Collective, with an agreed status. Letters from different threads come in any order. */
trace_status mail_deliver(struct mail *mail, mail_handler *handle, void *context);

static inline uint32_t mail_owner(const struct mail *mail, uint32_t rank)
{
    return team_owner(mail->study->team, mail->study->model->defs.ranks.count, rank);
}

/*
 * Work that writes a letter for each item goes in rounds, so that few are under way at once. The
 * ranks then also advance together, which keeps their partners' calls in the cache.
 */
struct round {
    uint64_t index, count;
};

/* The first round, for a member with this many items. Collective. */
struct round mail_first_round(const struct mail *mail, uint64_t items);

/* A round's share of a list starts here, and ends where the next round's starts. */
static inline size_t round_first(struct round round, size_t items)
{
    return items * round.index / round.count;
}

static inline size_t round_end(struct round round, size_t items)
{
    return items * (round.index + 1) / round.count;
}

#endif

/*
 * What the steps of the alignment share:
 *
 *   heartbeats.c   makes each clock follow its host's time of day
 *   scan.c         walks each rank, and logs the times of what crosses domains (logs.h)
 *   messages.c     matches the logged sends and receives
 *   collectives.c  matches the logged parts of collectives
 *   links.c        keeps the least slack between two domains in each piece, and spreads bounds
 *   correction.c   moves the clocks so that no slack is negative; then the scan is repeated
 *   uncertainty.c  bounds the error that remains
 *
 * The slack of a message is how long it seems to have taken. A piece is a span of the run, the same
 * for all domains, and knots are the ends of pieces. A domain is led by the member that owns its
 * lowest rank. Domain 0 is the reference, and is not corrected by messages.
 */
#ifndef MPITRACE_MERGE_ALIGNMENT_PASS_H
#define MPITRACE_MERGE_ALIGNMENT_PASS_H

#include "trace/merge/alignment/logs.h"
#include "trace/merge/ranks/survey.h"

#define NO_DOMAIN UINT32_MAX /* of a rank without a journal */

/*
 * Values for each knot or piece come in two rows, one after the other. In bounds, the first row
 * limits how far a clock may move forward, and the second how far back. In a link, they are the
 * slack from the led domain to the other, and from the other to it.
 */
enum { ROW_FORWARD, ROW_BACK, ROWS };

/* As it is sent to other members. */
struct domain_values {
    uint64_t domain;
    float values[];
};

struct led_domain {
    uint32_t number;
    struct domain_values *bounds;
    float *offered; /* the bounds that its links give in the current round */
    float *own;     /* for the step that is spreading bounds */
    bool has_changed;
    float *doubt;         /* by knot: what its time of day gained, and its clock did not follow */
    int64_t *uncorrected; /* its clock's offsets from the heartbeats alone */
};

/*
 * Two domains have a link for each stretch of LINK_KNOTS knots in which they communicate. Its slot
 * n has the slacks of the piece that ends at knot `first` + n, which is infinite if it had none.
 */
enum { LINK_KNOTS = 32 };

struct domain_link {
    uint32_t other, led; /* a domain's number, and an index in `led` */
    uint32_t first;
    float (*slack)[ROWS];
};

struct alignment_pass {
    const struct team *team;
    struct run_survey *survey;
    struct clocks *clocks;
    struct clock_pieces pieces;
    size_t knots;
    uint32_t *domain_of;    /* by rank */
    uint32_t *leader_of;    /* by domain */
    uint64_t **call_counts; /* by domain, if a rank of it is here: entries and exits by piece */
    KEYED_ARRAY(struct led_domain) led; /* by their numbers */

    KEYED_ARRAY(struct domain_link) links; /* between scans, in the order of their other domains */
    struct map first_links;                /* by those */

    bool trusts_pauses; /* see scan.c */

    /* Of one scan. */
    struct time_logs logs;
    struct batch_stream slacks;
    uint64_t worst;      /* the most by which a slack is negative */
    uint64_t broken;     /* the sum of that over all pieces and links */
    bool has_resumed;    /* it has logged collectives after a pause */
    bool is_implausible; /* a slack is more negative than the clocks are thought to allow */
    bool is_inexact;     /* something that crosses domains could not be matched for certain */

    /* The uncertainties of the own ranks' entries and exits. */
    struct {
        uint64_t events, largest;
        unsigned __int128 sum;
    } errors;
};

static inline size_t link_knots(const struct alignment_pass *pass, const struct domain_link *link)
{
    return pass->knots - link->first < LINK_KNOTS ? pass->knots - link->first : LINK_KNOTS;
}

static inline float *pass_row(const struct alignment_pass *pass, float *values, size_t row)
{
    return values + row * pass->knots;
}

/* The least slack of successive messages between two domains in one piece. Start from zeros. */
struct least_slack {
    uint32_t from, to; /* equal if there is none */
    uint64_t piece;
    int64_t slack;
};

/* Hands it to the leaders of both domains. */
void links_send(struct alignment_pass *pass, struct least_slack *least);

/* Notes that something of domain `to` ends at `end`, and cannot precede `begin` of `from`. */
static inline void links_note(struct alignment_pass *pass, struct least_slack *least, uint32_t from,
                              uint32_t to, uint64_t begin, uint64_t end)
{
    struct least_slack next = {from, to, clock_piece_at(&pass->pieces, begin), end - begin};
    if (next.piece != least->piece || from != least->from || to != least->to)
        links_send(pass, least);
    else if (next.slack >= least->slack)
        return;
    *least = next;
}

/* Between these two, the team is used for nothing but links_note() and links_send(). */
void links_start(struct alignment_pass *pass);
trace_status links_finish(struct alignment_pass *pass, trace_status status);

void links_free(struct alignment_pass *pass);

/* Takes the `bounds` of a link's other domain. */
typedef void link_visitor(const struct alignment_pass *pass, const struct domain_link *link,
                          const float *other);

/* Visits each link whose other domain `has_changed`. */
trace_status links_exchange(struct alignment_pass *pass, link_visitor *visit);

/* Adjusts the bounds that a domain is about to take, which are in its `offered`. */
typedef void bounds_settler(const struct alignment_pass *pass, const struct led_domain *domain);

/*
 * Lowers each led domain's bounds to what its links offer, until they rest or for a limited number
 * of rounds. `offer` lowers a domain's `offered` to the other's bounds plus their slack.
 */
trace_status links_spread_bounds(struct alignment_pass *pass, link_visitor *offer,
                                 bounds_settler *settle);

/* Gives bytes of a led domain, which start with its number in 64 bits, and their size. */
typedef trace_status domain_packer(struct alignment_pass *pass, const struct led_domain *domain,
                                   byte_array *packed);

/* Sends those of each led domain to all members that own a rank of it. */
trace_status pass_share(struct alignment_pass *pass, trace_status status, domain_packer *pack,
                        team_receiver *receive);

/* Makes the offsets that the leaders have changed those of all ranks. */
trace_status pass_share_offsets(struct alignment_pass *pass, trace_status status);

static inline int64_t *pass_offsets(const struct alignment_pass *pass, uint32_t domain)
{
    return pass->clocks->domains.items[domain].offsets;
}

/* Not collective. */
trace_status heartbeats_follow(struct alignment_pass *pass, const struct led_domain *domain,
                               struct recorded_rank *rank);
trace_status messages_match_logs(struct alignment_pass *pass);
trace_status collectives_match_logs(struct alignment_pass *pass);

trace_status scan_ranks(struct alignment_pass *pass);
trace_status correction_apply(struct alignment_pass *pass, bool is_first);
trace_status uncertainty_estimate(struct alignment_pass *pass);

#endif

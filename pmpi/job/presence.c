/*
 * A rank that is slow cannot be told from one that lacks the library, so any wait may time out
 * while the other side goes on. Along each edge of a binomial tree four messages pass:
 *
 *     child   HELLO    first, so that where only the first nodes have the library none strays
 *     parent  WELCOME  a promise to send a VERDICT
 *     child   VOTE     on its subtree; a promise to wait for the VERDICT without a timeout
 *     parent  VERDICT
 *
 * A timeout is a vote against, so the job is traced only if every rank has promised to wait. Each
 * side posts its receives at once, and leaves them posted after a timeout: MPI then gives a late
 * message to them, and not to a wildcard receive or a probe of the program's.
 */
#include "pmpi/job/presence.h"

#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

#include "pmpi/job/local_ranks.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/settings.h"
#include "trace/team/team_mpi.h"

#define REMEDY                                                                                     \
    "Preload it on every rank (srun --export=ALL,LD_PRELOAD=..., mpirun -x LD_PRELOAD, mpiexec "   \
    "-genv, or mpitrace before each program), from a path that all nodes have"

enum {
    MOST_CHILDREN = 32,
    BELOW_LARGEST_TAG = 18, /* programs favour small tags, round ones and the very largest */
    INSPECT_AFTER_NS = 20000000,
    TIMEOUTS_IF_SEEN = 30, /* for a rank that /proc shows to have the library */
};

struct vote {
    int missing; /* a rank, or -1 if all are present */
    int is_certain;
};

/* Messages use these after the roll call is over. */
static struct edge {
    int peer;
    enum rank_state state;
    bool is_inspected, has_greeted;
    struct vote greeting, answer;
    MPI_Request greeting_request, answer_request;
} edges[1 + MOST_CHILDREN];
static int edge_count, own_rank, tag;
static struct vote own_vote = {-1, false};

static void inspect(struct edge *edge)
{
    edge->state = local_ranks_inspect(own_rank, edge->peer);
    edge->is_inspected = true;
}

static struct edge *add_edge(int peer)
{
    struct edge *edge = &edges[edge_count++];
    *edge = (struct edge){
        .peer = peer, .greeting_request = MPI_REQUEST_NULL, .answer_request = MPI_REQUEST_NULL};
    return edge;
}

static bool post_receives(struct edge *edge)
{
    return PMPI_Irecv(&edge->greeting, sizeof edge->greeting, MPI_BYTE, edge->peer, tag,
                      MPI_COMM_WORLD, &edge->greeting_request) == MPI_SUCCESS &&
           PMPI_Irecv(&edge->answer, sizeof edge->answer, MPI_BYTE, edge->peer, tag, MPI_COMM_WORLD,
                      &edge->answer_request) == MPI_SUCCESS;
}

static void cancel(MPI_Request *request)
{
    if (*request != MPI_REQUEST_NULL && PMPI_Cancel(request) == MPI_SUCCESS)
        PMPI_Wait(request, MPI_STATUS_IGNORE);
}

static void cancel_receives(struct edge *edge)
{
    cancel(&edge->greeting_request);
    cancel(&edge->answer_request);
}

/* Gives up after so many timeouts from `since`, or never for 0. */
static bool await(struct edge *edge, MPI_Request *request, uint64_t since, double timeouts)
{
    for (int done = 0; edge->state != RANK_LACKS_TRACER; sched_yield()) {
        /* The time is read first, so that a process that was descheduled still tests again. */
        uint64_t waited = clock_nanoseconds(CLOCK_MONOTONIC) - since;
        double limit = timeouts * (edge->state == RANK_HAS_TRACER ? TIMEOUTS_IF_SEEN : 1);
        bool is_late = timeouts && waited > limit * settings.init_timeout * 1e9;
        for (int attempt = 0; attempt < (is_late ? 1000 : 1) && !done; attempt++)
            if (PMPI_Test(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
                return false;
        if (done)
            return true;
        if (!edge->is_inspected && waited > INSPECT_AFTER_NS)
            inspect(edge);
        else if (is_late)
            return false;
    }
    cancel_receives(edge);
    return false;
}

/* `vote` must outlive the message. */
static void send_to(struct edge *edge, const struct vote *vote)
{
    MPI_Request request;
    if (team_start_send(vote, sizeof *vote, edge->peer, tag, MPI_COMM_WORLD, false, &request) !=
        MPI_SUCCESS)
        return;
    await(edge, &request, clock_nanoseconds(CLOCK_MONOTONIC), 1);
    PMPI_Request_free(&request);
}

static struct vote against(const struct edge *edge)
{
    return (struct vote){edge->peer, edge->state == RANK_LACKS_TRACER};
}

static void count_vote(struct vote vote)
{
    if (own_vote.missing < 0 || vote.is_certain > own_vote.is_certain)
        own_vote = vote;
}

static const struct vote greeting;

static void poll_children(struct edge *children, struct edge *end, uint64_t began)
{
    for (struct edge *child = children; child < end; child++) {
        child->has_greeted = child->answer_request != MPI_REQUEST_NULL &&
                             await(child, &child->greeting_request, began, 1);
        if (child->has_greeted)
            send_to(child, &greeting);
    }
    /* A deeper subtree has had more waits of its own. */
    for (struct edge *child = children; child < end; child++) {
        bool has_voted = child->has_greeted &&
                         await(child, &child->answer_request, began, 3 + (child - children) / 8.0);
        count_vote(has_voted ? child->answer : against(child));
    }
}

/* Returns false if the parent did not answer, and this rank must decide alone. */
static bool ask_parent(struct edge *parent, uint64_t began, struct vote *verdict)
{
    if (parent->answer_request == MPI_REQUEST_NULL ||
        !await(parent, &parent->greeting_request, began, 2)) {
        count_vote(against(parent));
        *verdict = own_vote;
        return false;
    }
    send_to(parent, &own_vote);
    *verdict = await(parent, &parent->answer_request, began, 0) ? parent->answer : against(parent);
    return true;
}

static void print_verdict(struct vote verdict)
{
    if (verdict.is_certain)
        guest_print("running untraced: rank %d does not have libmpitrace.so. " REMEDY,
                    verdict.missing);
    else
        guest_print(
            "running untraced: rank %d does not have libmpitrace.so, or answered too late. " REMEDY
            ". If the job is only slow to start, raise MPITRACE_INIT_TIMEOUT",
            verdict.missing);
}

bool presence_check(void)
{
    static struct vote verdict;
    int size, *largest_tag, has_largest = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest_tag, &has_largest);
    tag = (has_largest ? *largest_tag : INT16_MAX) - BELOW_LARGEST_TAG;
    struct edge *parent = own_rank ? add_edge(own_rank & (own_rank - 1)) : NULL;
    struct edge *children = edges + edge_count;
    for (int64_t step = 1; !(own_rank & step) && own_rank + step < size; step *= 2)
        post_receives(add_edge(own_rank + step));
    if (parent)
        inspect(parent);
    if (parent && parent->state != RANK_LACKS_TRACER && post_receives(parent))
        send_to(parent, &greeting);
    uint64_t began = clock_nanoseconds(CLOCK_MONOTONIC);
    poll_children(children, edges + edge_count, began);
    verdict = own_vote;
    bool decides = !parent || !ask_parent(parent, began, &verdict);
    for (struct edge *child = edges + edge_count; child-- > children;)
        if (child->has_greeted)
            send_to(child, &verdict);
    if (decides && verdict.missing >= 0)
        print_verdict(verdict);
    return verdict.missing < 0;
}

void presence_finish(void)
{
    while (edge_count)
        cancel_receives(&edges[--edge_count]);
}

static sem_t wait_is_over;
static pthread_t timer_thread;
static bool has_timer_thread;

static void *warn_after_timeout(void *unused)
{
    uint64_t deadline = clock_nanoseconds(CLOCK_REALTIME) + (uint64_t)(settings.init_timeout * 1e9);
    if (sem_timedwait(&wait_is_over,
                      &(struct timespec){deadline / 1000000000, deadline % 1000000000}) != 0)
        guest_print("still waiting for ranks that have not opened a session, or do not have "
                    "libmpitrace.so. " REMEDY);
    return unused;
}

/* A rank that is late is watched until it calls MPI or ends; the collective would wait too. */
static bool can_local_ranks_join(int rank)
{
    uint64_t deadline =
        clock_nanoseconds(CLOCK_MONOTONIC) + (uint64_t)(settings.init_timeout * 1e9);
    enum rank_state state;
    int other;
    while ((state = local_ranks_find_untraced(rank, &other)) == RANK_NOT_IN_MPI &&
           (other >= 0 || clock_nanoseconds(CLOCK_MONOTONIC) < deadline))
        usleep(INSPECT_AFTER_NS / 1000);
    if (state == RANK_LACKS_TRACER)
        print_verdict((struct vote){other, true});
    else if (state == RANK_NOT_IN_MPI)
        guest_print("running untraced: a rank on this host has ended, perhaps without "
                    "libmpitrace.so. " REMEDY);
    return state == RANK_UNKNOWN;
}

bool presence_begin_wait(int rank)
{
    has_timer_thread =
        sem_init(&wait_is_over, 0, 0) == 0 && guest_start_thread(&timer_thread, warn_after_timeout);
    return can_local_ranks_join(rank);
}

void presence_end_wait(void)
{
    if (has_timer_thread && sem_post(&wait_is_over) == 0)
        guest_join_thread(timer_thread);
}

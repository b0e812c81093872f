/*
 * random_program SEED ROUNDS [THREADS [cancels]]: random communicators, kinds of message and orders
 * of completion. Each message between two ranks, and each collective of a group, has a size of its
 * own.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "program.h"

#ifdef HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
#define HAS_PERSISTENT_COLLECTIVES
#define PERSISTENT(name) MPI_##name
#elif defined(OPEN_MPI)
#include <mpi-ext.h>
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
#define HAS_PERSISTENT_COLLECTIVES
#define PERSISTENT(name) MPIX_##name
#endif
#endif

enum { MOST_RANKS = 8, MOST_THREADS = 4, MESSAGES = 12, LARGE = 16384, ROOM = 2 * LARGE };
enum { TOO_LITTLE_ROOM = 4, SHARED_MESSAGES = 20 };

static int seed, rounds, threads;
static bool cancels; /* and a pause in the last round */
static MPI_Comm own_worlds[MOST_THREADS], shared_world;
static char out[ROOM];
static char freed_into[MOST_THREADS][ROOM];

/* One thread of all ranks draws the same numbers from `shared`, and each its own from `own`. */
static __thread uint64_t shared, own;
static __thread int thread, sizes_given, members[MOST_RANKS], member_count, comm_rank;
static __thread char (*in)[ROOM];

static int draw(uint64_t *state, int limit)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 33) % limit;
}

static int new_size(void)
{
    int bytes = 2 * TOO_LITTLE_ROOM + sizes_given++ * threads + thread;
    CHECK(bytes < LARGE);
    return bytes;
}

static void maybe_be_late(void)
{
    if (draw(&own, 4) == 0)
        usleep(500);
}

/* `fate` is what becomes of its receive: "seen", "freed" or "truncated". */
static void announce(int world_peer, int bytes, const char *fate)
{
    printf("message %d %d %d %s\n", rank, world_peer, bytes, fate);
    sent(world_peer, bytes);
}

/* All threads use one tag, and differ only in their communicators. */
static MPI_Comm join_halves(MPI_Comm whole)
{
    MPI_Comm half, inter, merged;
    int place, cut = 1 + draw(&shared, 2) * (size / 2 - 1);
    MPI_Comm_rank(whole, &place);
    MPI_Comm_split(whole, place < cut, 0, &half);
    maybe_be_late();
    bool leads = place == 0 || place == cut;
    MPI_Intercomm_create(half, 0, leads ? whole : MPI_COMM_NULL, place < cut ? cut : 0, 7, &inter);
    MPI_Intercomm_merge(inter, place >= cut, &merged);
    MPI_Comm_free(&half);
    MPI_Comm_free(&inter);
    return merged;
}

static MPI_Comm random_communicator(void)
{
    MPI_Comm comm, first, world = own_worlds[thread];
    MPI_Request request;
    MPI_Group group;
    switch (draw(&shared, 5)) {
    case 0:
        MPI_Comm_split(world, draw(&own, 4) == 0, draw(&own, 100), &comm);
        break;
    case 1:
        MPI_Comm_idup(world, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case 2:
        MPI_Comm_group(MPI_COMM_WORLD, &group);
        MPI_Comm_create_group(MPI_COMM_WORLD, group, thread, &comm);
        MPI_Group_free(&group);
        break;
    case 3:
        comm = join_halves(world);
        break;
    default:
        first = join_halves(world);
        comm = join_halves(first);
        MPI_Comm_free(&first);
    }
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_size(comm, &member_count);
    MPI_Comm_rank(comm, &comm_rank);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    return comm;
}

/* Only a synchronous send shows that a freed receive has been served. */
static void send_somehow(MPI_Comm comm, int to, int tag, int bytes, bool synchronously,
                         MPI_Request *request)
{
    maybe_be_late();
    switch (synchronously ? 1 : draw(&own, 4)) {
    case 0:
        MPI_Isend(out, bytes, MPI_CHAR, to, tag, comm, request);
        break;
    case 1:
        MPI_Issend(out, bytes, MPI_CHAR, to, tag, comm, request);
        break;
    case 2:
        MPI_Send(out, bytes, MPI_CHAR, to, tag, comm);
        break;
    default:
        MPI_Isend(out, bytes, MPI_CHAR, to, tag, comm, request);
        MPI_Request_free(request);
    }
}

/* Returns a bit for each request whose end a call reported. */
static unsigned complete_somehow(int count, MPI_Request *requests)
{
    unsigned reported = 0;
    for (int done = 0, flag, indices[2 * MESSAGES]; !done;) {
        int one = draw(&own, count), ended = 1;
        indices[0] = requests[one] != MPI_REQUEST_NULL ? one : MPI_UNDEFINED;
        switch (draw(&own, 4)) {
        case 0:
            MPI_Wait(&requests[one], MPI_STATUS_IGNORE);
            break;
        case 1:
            MPI_Test(&requests[one], &flag, MPI_STATUS_IGNORE);
            break;
        case 2:
            MPI_Waitany(count, requests, indices, MPI_STATUS_IGNORE);
            break;
        default:
            MPI_Testsome(count, requests, &ended, indices, MPI_STATUSES_IGNORE);
        }
        for (int i = 0; i < ended && indices[i] != MPI_UNDEFINED; i++)
            reported |= (unsigned)(requests[indices[i]] == MPI_REQUEST_NULL) << indices[i];
        done = 1;
        for (int i = 0; i < count; i++)
            done &= requests[i] == MPI_REQUEST_NULL;
    }
    return reported;
}

static void exchange_messages(MPI_Comm comm)
{
    MPI_Request requests[2 * MESSAGES];
    struct {
        int from, to, tag, bytes;
        bool is_freed, is_truncated;
    } plan[MESSAGES], *next;
    bool wildcards = draw(&shared, 3) == 0;
    for (int i = 0; i < MESSAGES; i++) {
        int fate = wildcards ? 2 : draw(&shared, 6);
        next = &plan[i];
        next->from = draw(&shared, 840) % member_count;
        next->to = draw(&shared, 840) % member_count;
        next->tag = draw(&shared, 2);
        next->is_freed = fate == 0 && next->from != next->to; /* or MPICH 4.0 can hang */
        next->is_truncated = fate == 1 && next->from != next->to;
        next->bytes = new_size() + (fate > 1 && draw(&shared, 3) == 0 ? LARGE : 0);
        requests[i] = requests[MESSAGES + i] = MPI_REQUEST_NULL;
        if (next->to != comm_rank)
            continue;
        MPI_Irecv(next->is_freed ? freed_into[thread] : in[i],
                  next->is_truncated ? TOO_LITTLE_ROOM : ROOM, MPI_CHAR,
                  wildcards ? MPI_ANY_SOURCE : next->from, wildcards ? MPI_ANY_TAG : next->tag,
                  comm, &requests[i]);
        if (next->is_freed)
            MPI_Request_free(&requests[i]);
    }
    for (next = plan; next < plan + MESSAGES; next++) {
        if (next->from != comm_rank)
            continue;
        send_somehow(comm, next->to, next->tag, next->bytes, next->is_freed,
                     &requests[MESSAGES + (next - plan)]);
        announce(members[next->to], next->bytes,
                 next->is_freed       ? "freed"
                 : next->is_truncated ? "truncated"
                                      : "seen");
    }
    unsigned reported = complete_somehow(2 * MESSAGES, requests);
    for (int i = 0; i < MESSAGES; i++)
        if (plan[i].to == comm_rank && !(reported >> i & 1))
            printf("unreported %d %d %d\n", members[plan[i].from], rank, plan[i].bytes);
}

/* Some cancels succeed, since nothing has been sent, and some come after their message. */
static void cancel_receives(MPI_Comm comm)
{
    enum { TAG = 3, CANCELS = 4 };
    for (int i = 0; i < CANCELS && member_count > 1; i++) {
        MPI_Request request;
        bool is_late = draw(&shared, 2);
        int lost = new_size(), seen = new_size();
        if (comm_rank == 0 && is_late) {
            MPI_Send(out, lost, MPI_CHAR, 1, TAG, comm);
            announce(members[1], lost, "freed");
        } else if (comm_rank == 1) {
            if (is_late)
                MPI_Probe(0, TAG, comm, MPI_STATUS_IGNORE);
            MPI_Irecv(freed_into[thread], ROOM, MPI_CHAR, 0, TAG, comm, &request);
            MPI_Cancel(&request);
            MPI_Request_free(&request);
            printf("cancel %d\n", is_late);
        }
        MPI_Barrier(comm);
        maybe_be_late();
        if (comm_rank == 0) {
            MPI_Send(out, seen, MPI_CHAR, 1, TAG, comm);
            announce(members[1], seen, "seen");
        } else if (comm_rank == 1) {
            MPI_Recv(in[0], ROOM, MPI_CHAR, 0, TAG, comm, MPI_STATUS_IGNORE);
        }
    }
}

static void pause_together(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The test finds this call by its caller's name. */
static __attribute__((noinline)) void wait_for_collective(MPI_Request *request)
{
    CHECK(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

/* Two persistent ones and an ordinary one, which each rank starts in an order of its own. */
static void overlap_collectives(MPI_Comm comm)
{
#ifdef HAS_PERSISTENT_COLLECTIVES
    MPI_Request requests[3];
    int bytes[3] = {new_size(), new_size(), new_size()}, first = draw(&own, 3);
    for (int i = 0; i < 2; i++)
        PERSISTENT(Allreduce_init)
    (out, in[i], bytes[i], MPI_BYTE, MPI_BOR, comm, MPI_INFO_NULL, &requests[i]);
    for (int turn = 0; turn < 3; turn++) {
        int i = (first + turn) % 3;
        maybe_be_late();
        if (i < 2)
            MPI_Start(&requests[i]);
        else
            MPI_Iallreduce(out, in[i], bytes[i], MPI_BYTE, MPI_BOR, comm, &requests[i]);
        printf("collective %d %d %d\n", rank, members[0], bytes[i]);
    }
    for (int i = 0; i < 3; i++)
        wait_for_collective(&requests[i]);
    for (int i = 0; i < 2; i++)
        MPI_Request_free(&requests[i]);
#else
    (void)comm, (void)wait_for_collective;
#endif
}

/* Likewise two partitioned transfers and an ordinary message, all with one tag. */
static void overlap_partitions(MPI_Comm comm)
{
#if MPI_VERSION >= 4
    MPI_Request requests[3];
    int bytes[3] = {new_size(), new_size(), new_size()}, first = draw(&own, 3);
    if (member_count < 2 || comm_rank > 1)
        return;
    for (int i = 0; i < 2; i++)
        if (comm_rank == 0)
            MPI_Psend_init(out, 1, bytes[i], MPI_CHAR, 1, 2, comm, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Precv_init(in[i], 1, bytes[i], MPI_CHAR, 0, 2, comm, MPI_INFO_NULL, &requests[i]);
    for (int turn = 0; turn < 3; turn++) {
        int i = (first + turn) % 3;
        maybe_be_late();
        if (i < 2)
            MPI_Start(&requests[i]);
        else if (comm_rank == 0)
            MPI_Isend(out, bytes[i], MPI_CHAR, 1, 2, comm, &requests[i]);
        else
            MPI_Irecv(in[i], ROOM, MPI_CHAR, 0, 2, comm, &requests[i]);
        if (comm_rank == 0 && i < 2)
            MPI_Pready(0, requests[i]);
        if (comm_rank == 0)
            announce(members[1], bytes[i], "seen");
    }
    for (int i = 0; i < 3; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++)
        MPI_Request_free(&requests[i]);
#else
    (void)comm;
#endif
}

/* All threads send to the next rank on one channel, and take whatever comes from the one before. */
static void share_a_channel(void)
{
    int to = (rank + 1) % size, from = (rank + size - 1) % size;
    for (int i = 0; i < SHARED_MESSAGES; i++) {
        MPI_Request send = MPI_REQUEST_NULL, receive;
        MPI_Message message;
        int bytes = new_size(), how = draw(&own, 4);
        announce(to, bytes, "seen");
        if (how > 0)
            MPI_Isend(out, bytes, MPI_CHAR, to, 0, shared_world, &send);
        if (how == 0) {
            MPI_Sendrecv(out, bytes, MPI_CHAR, to, 0, in[0], ROOM, MPI_CHAR, from, 0, shared_world,
                         MPI_STATUS_IGNORE);
        } else if (how == 1) {
            MPI_Recv(in[0], ROOM, MPI_CHAR, from, 0, shared_world, MPI_STATUS_IGNORE);
        } else if (how == 2) {
            MPI_Irecv(in[0], ROOM, MPI_CHAR, from, 0, shared_world, &receive);
            MPI_Wait(&receive, MPI_STATUS_IGNORE);
        } else {
            MPI_Mprobe(from, 0, shared_world, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(in[0], ROOM, MPI_CHAR, &message, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
}

static void *play(void *number)
{
    thread = (intptr_t)number;
    shared = seed * MOST_THREADS + thread;
    own = shared * 1000 + rank + 1;
    CHECK(in = malloc(MESSAGES * sizeof *in));
    if (threads > 1)
        share_a_channel();
    for (int round = 0; round < rounds; round++) {
        MPI_Comm comm = random_communicator();
        exchange_messages(comm);
        MPI_Barrier(comm);
        if (cancels && round == rounds - 1)
            pause_together();
        else if (cancels)
            cancel_receives(comm);
        overlap_collectives(comm);
        overlap_partitions(comm);
        MPI_Comm_free(&comm);
    }
    free(in);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    seed = strtol(argv[1], NULL, 10);
    rounds = strtol(argv[2], NULL, 10);
    threads = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    cancels = argc > 4;
    int level, wanted = threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, wanted, &level);
    know_rank();
    CHECK(level >= wanted && size > 1 && size <= MOST_RANKS && threads <= MOST_THREADS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &shared_world);
    pthread_t others[MOST_THREADS] = {0};
    for (int i = 0; i < threads; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &own_worlds[i]);
    for (intptr_t i = 1; i < threads; i++)
        CHECK(pthread_create(&others[i], NULL, play, (void *)i) == 0);
    play(NULL);
    for (int i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    return MPI_Finalize();
}

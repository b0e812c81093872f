/* random_program SEED ROUNDS: random communicators, message modes and orders of completion. */
#include <stdint.h>

#include "program.h"

enum { MOST_RANKS = 8, MESSAGES = 12, ROOM = 20000 };

/* All ranks draw the same numbers from `shared`, and each its own from `own`. */
static uint64_t shared, own;
static int members[MOST_RANKS], member_count, comm_rank;
static char out[ROOM], in[MESSAGES][ROOM];

static int draw(uint64_t *state, int limit)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 33) % limit;
}

static MPI_Comm random_communicator(void)
{
    MPI_Comm comm, copy;
    MPI_Comm_split(MPI_COMM_WORLD, draw(&own, 4) == 0, draw(&own, 100), &comm);
    if (draw(&shared, 2)) {
        MPI_Comm_dup(comm, &copy);
        MPI_Comm_free(&comm);
        comm = copy;
    }
    MPI_Comm_size(comm, &member_count);
    MPI_Comm_rank(comm, &comm_rank);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    return comm;
}

static void send_somehow(MPI_Comm comm, int to, int tag, int bytes, MPI_Request *request)
{
    switch (draw(&own, 4)) {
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
    sent(members[to], bytes);
}

static void complete_somehow(int count, MPI_Request *requests)
{
    for (int done = 0, index, indices[2 * MESSAGES]; !done;) {
        int one = draw(&own, count);
        switch (draw(&own, 4)) {
        case 0:
            MPI_Wait(&requests[one], MPI_STATUS_IGNORE);
            break;
        case 1:
            MPI_Test(&requests[one], &index, MPI_STATUS_IGNORE);
            break;
        case 2:
            MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
            break;
        default:
            MPI_Testsome(count, requests, &index, indices, MPI_STATUSES_IGNORE);
        }
        done = 1;
        for (int i = 0; i < count; i++)
            done &= requests[i] == MPI_REQUEST_NULL;
    }
}

static void play_round(void)
{
    MPI_Comm comm = random_communicator();
    MPI_Request requests[2 * MESSAGES];
    int from[MESSAGES], to[MESSAGES], tags[MESSAGES], wildcards = draw(&own, 2);
    for (int i = 0; i < MESSAGES; i++) {
        from[i] = draw(&shared, 840) % member_count;
        to[i] = draw(&shared, 840) % member_count;
        tags[i] = draw(&shared, 2);
        requests[i] = requests[MESSAGES + i] = MPI_REQUEST_NULL;
        if (to[i] == comm_rank)
            MPI_Irecv(in[i], ROOM, MPI_CHAR, wildcards ? MPI_ANY_SOURCE : from[i],
                      wildcards ? MPI_ANY_TAG : tags[i], comm, &requests[i]);
    }
    for (int i = 0; i < MESSAGES; i++)
        if (from[i] == comm_rank)
            send_somehow(comm, to[i], tags[i], draw(&own, draw(&own, 3) ? 100 : ROOM),
                         &requests[MESSAGES + i]);
    complete_somehow(2 * MESSAGES, requests);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    start();
    CHECK(argc == 3 && size <= MOST_RANKS);
    shared = strtol(argv[1], NULL, 10);
    own = shared * 1000 + rank + 1;
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--)
        play_round();
    return MPI_Finalize();
}

/*
 * A random program, in which messages and requests stay open from one round into the next.
 *
 * usage: random_traffic SEED ROUNDS TAGS [END]
 *
 * With 0 TAGS they seldom repeat. Nearby messages differ in size. Each rank prints what it has
 * sent. With an END of "kill", a random rank then kills itself. With "hang", each waits for a
 * receive that it posted in the middle of the run.
 */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 200, LARGEST = 251, NEVER_SENT = 32000 };

struct message {
    int size, tag;
    MPI_Comm comm;
};

static int rank, ranks, next, previous, tags;
static unsigned seed; /* all ranks draw the same numbers */
static long serial, sent, bytes;
static MPI_Comm comms[2];
static MPI_Win window;
static MPI_File file;
static char out[LARGEST], in[2][MOST][LARGEST], exposed[LARGEST];

static int draw(int below)
{
    return rand_r(&seed) % below;
}

static void wait_in_any_order(MPI_Request *requests, int count)
{
    int form = draw(3), index;
    if (form == 0)
        for (int i = count; i-- > 0;)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    else
        for (int i = 0; i < count; i++)
            form == 1 ? MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE)
                      : MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

/* Some of a round's receives are completed only in the next. */
static void exchange(int round, bool is_last)
{
    static MPI_Request late[MOST];
    static int late_count;
    MPI_Request requests[2 * MOST];
    int count = 1 + draw(MOST), early = is_last ? count : count - draw(count / 8 + 1), used = 0;
    MPI_Request later[MOST];
    for (int i = 0; i < count; i++, serial++) {
        struct message one = {1 + serial % LARGEST, tags ? draw(tags) : serial % NEVER_SENT,
                              comms[draw(2)]};
        MPI_Irecv(in[round % 2][i], LARGEST, MPI_BYTE, draw(4) ? previous : MPI_ANY_SOURCE, one.tag,
                  one.comm, i < early ? &requests[used++] : &later[i - early]);
        MPI_Isend(out, one.size, MPI_BYTE, next, one.tag, one.comm, &requests[used++]);
        sent++;
        bytes += one.size;
    }
    wait_in_any_order(late, late_count);
    wait_in_any_order(requests, used);
    memcpy(late, later, (late_count = count - early) * sizeof *late);
}

static void collective(void)
{
    MPI_Comm comm = comms[draw(2)];
    MPI_Request request;
    int kind = draw(8), size = 1 + draw(LARGEST);
    if (kind == 0) {
        MPI_Bcast(exposed, size, MPI_BYTE, draw(ranks), comm);
    } else if (kind == 1) {
        MPI_Ibarrier(comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (kind == 2) {
        MPI_Comm_dup(comm, &comm);
        MPI_Sendrecv(out, size, MPI_BYTE, next, 0, exposed, size, MPI_BYTE, previous, 0, comm,
                     MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
        sent++;
        bytes += size;
    } else if (kind == 3) {
        MPI_Win_fence(0, window);
        MPI_Put(out, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
    } else if (kind == 4) {
        MPI_File_write_at_all(file, rank * LARGEST, out, size, MPI_BYTE, MPI_STATUS_IGNORE);
    }
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    seed = atoi(arguments[1]);
    tags = atoi(arguments[3]);
    int rounds = atoi(arguments[2]);
    const char *end = count > 4 ? arguments[4] : "";
    void *memory;
    comms[0] = MPI_COMM_WORLD;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    MPI_Win_allocate(LARGEST, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_Request old = MPI_REQUEST_NULL;
    for (int round = 0; round < rounds; round++) {
        if (round == rounds / 2 && !strcmp(end, "hang"))
            MPI_Irecv(NULL, 0, MPI_BYTE, previous, NEVER_SENT, MPI_COMM_WORLD, &old);
        exchange(round, round + 1 == rounds && strcmp(end, "kill") != 0);
        collective();
    }
    printf("%d %d %ld %ld\n", rank, next, sent, bytes);
    fflush(stdout);
    if (!strcmp(end, "kill") && draw(ranks) == rank)
        raise(SIGKILL);
    MPI_Wait(&old, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Win_free(&window);
    MPI_Comm_free(&comms[1]);
    MPI_Finalize();
    return 0;
}

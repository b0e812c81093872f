/*
 * On two ranks. Each way in which a receive can take a message without delivering it is followed
 * by a message that is delivered, on the same channel. No two have the same size.
 */
#include "program.h"

enum { SMALL = 4, ROOM = 1000, WAYS = 11 };

static char out[ROOM], in[ROOM], unseen[ROOM];
static int errors;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    errors++;
}

/* Returns how many errors the program is told of. */
static int lose_message(int way)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Message message;
    int index;
    switch (way) {
    case 0:
        MPI_Recv(in, SMALL, MPI_CHAR, 1, 0, world, MPI_STATUS_IGNORE);
        return 1;
    case 1:
        MPI_Sendrecv(out, 0, MPI_CHAR, MPI_PROC_NULL, 0, in, SMALL, MPI_CHAR, MPI_ANY_SOURCE, 0,
                     world, MPI_STATUS_IGNORE);
        return 1;
    case 2:
        MPI_Mprobe(1, 0, world, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, SMALL, MPI_CHAR, &message, MPI_STATUS_IGNORE);
        return 1;
    case 3:
        MPI_Irecv(in, SMALL, MPI_CHAR, 1, MPI_ANY_TAG, world, &requests[1]);
        CHECK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
        return 1;
    case 4:
        MPI_Irecv(in, SMALL, MPI_CHAR, 1, 0, world, &requests[1]);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        return 1;
    case 5:
        MPI_Recv_init(unseen, ROOM, MPI_CHAR, 1, 0, world, requests);
        MPI_Start(requests);
        break;
    case 6:
        MPI_Irecv(unseen, ROOM, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, world, requests);
        break;
    case 7:
        MPI_Irecv(unseen, ROOM, MPI_CHAR, 1, 0, world, requests);
        break;
    default: /* these find their message waiting */
        MPI_Probe(1, 0, world, MPI_STATUS_IGNORE);
        MPI_Irecv(unseen, way == 8 ? SMALL : ROOM, MPI_CHAR, 1, 0, world, requests);
        if (way == 9)
            MPI_Cancel(requests);
    }
    MPI_Request_free(requests);
    return 0;
}

static void send_next(const char *fate)
{
    static int bytes = SMALL;
    MPI_Send(out, ++bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    printf("message 1 0 %d %s\n", bytes, fate);
    sent(0, bytes);
}

/* With an argument, the only such receive is one that is never completed. */
int main(int argc, char **argv)
{
    (void)argv;
    MPI_Errhandler handler;
    MPI_Request request;
    start();
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    for (int way = 0; way < (argc > 1 ? 1 : WAYS); way++) {
        if (rank == 1) {
            MPI_Barrier(MPI_COMM_WORLD);
            usleep(1000);
            send_next(way < 5 ? "truncated" : "freed");
            usleep(2000);
            send_next("seen");
            continue;
        }
        MPI_Barrier(MPI_COMM_WORLD);
        int told = errors = 0;
        if (argc > 1)
            MPI_Irecv(unseen, ROOM, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        else
            told = lose_message(way);
        CHECK(errors == told);
        MPI_Recv(in, ROOM, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}

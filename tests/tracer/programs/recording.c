/* What is recorded, and how much of it: polls, pauses, excluded calls, long runs and other worlds.
 */
#include <sys/resource.h>

#include "program.h"

static char **arguments;

static long number(void)
{
    return strtol(arguments[2], NULL, 10);
}

static void polls(void)
{
    MPI_Request request;
    int data, done = 0;
    start();
    MPI_Irecv(&data, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    long last = number();
    for (long i = 0; !done; i++) {
        if (i == last)
            MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD), sent(rank, 4);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (done)
            printf("tests %ld\n", i + 1);
    }
    MPI_Finalize();
}

static void pauses(void)
{
    MPI_Comm reversed;
    MPI_Request before, during[2];
    int data[4] = {0}, in[2][4];
    start();
    int other = 1 - rank;
    MPI_Irecv(in[0], 4, MPI_INT, other, 0, MPI_COMM_WORLD, &before);
    MPI_Send(data, 1, MPI_INT, other, 0, MPI_COMM_WORLD), sent(other, 4);
    MPI_Pcontrol(0);
    MPI_Wait(&before, MPI_STATUS_IGNORE);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Irecv(in[1], 4, MPI_INT, rank, 1, reversed, &during[0]);
    MPI_Send_init(data, 2, MPI_INT, rank, 1, reversed, &during[1]);
    MPI_Start(&during[1]);
    MPI_Pcontrol(1);
    MPI_Waitall(2, during, MPI_STATUSES_IGNORE);
    MPI_Start(&during[1]), sent(other, 8);
    MPI_Recv(in[1], 4, MPI_INT, rank, 1, reversed, MPI_STATUS_IGNORE);
    MPI_Wait(&during[1], MPI_STATUS_IGNORE);
    MPI_Request_free(&during[1]);
    MPI_Finalize();
}

/* Says how much memory it needed. */
static void exchange_at_length(void)
{
    struct rusage usage;
    int value = 0;
    for (long i = number(); i > 0; i--)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, 0, rank, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    sent_many(rank, number(), 4 * number());
    MPI_Finalize();
    getrusage(RUSAGE_SELF, &usage);
    printf("peak %ld\n", usage.ru_maxrss);
}

/* One MPI_Waitall completes them all, over many blocks of the journal. */
static void many_requests(void)
{
    enum { MESSAGES = 20000 };
    static MPI_Request requests[2 * MESSAGES];
    static int received[MESSAGES];
    start();
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Irecv(&received[i], 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[2 * i]);
        MPI_Isend(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    sent_many(rank, MESSAGES, 4 * MESSAGES);
    MPI_Finalize();
}

static void long_run(void)
{
    start();
    exchange_at_length();
}

/* As under `ulimit -f`, but only after the MPI has made its own large files. */
static void limited_run(void)
{
    start();
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}) == 0);
    exchange_at_length();
}

/* Rank 0 of `both` tells rank 1 of a port. They meet there, and exchange one message. */
static void meet_at_port(MPI_Comm both, int is_client)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm met;
    if (!is_client)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, both);
    (is_client ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &met);
    MPI_Sendrecv_replace(port, 3, MPI_CHAR, 0, 0, 0, 0, met, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&met);
}

static void connect_within_world(void)
{
    start();
    meet_at_port(MPI_COMM_WORLD, rank);
    sent(1 - rank, 3);
    MPI_Finalize();
}

static void spawn(void)
{
    MPI_Comm link, merged;
    int value = 7;
    start();
    MPI_Comm_get_parent(&link);
    int is_child = link != MPI_COMM_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (!is_child && MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0,
                                    MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE) != MPI_SUCCESS) {
        puts("unsupported");
        MPI_Finalize();
        return;
    }
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, link, MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(link, is_child, &merged);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, merged);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("sum %d\n", value);
    if (arguments[2])
        meet_at_port(merged, is_child);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&link);
    MPI_Finalize();
}

/* Its first collectives would meet any that a tracer made on some ranks only. */
static void ring(void)
{
    MPI_Comm comm;
    start();
    int value = rank;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                         comm, MPI_STATUS_IGNORE);
    sent((rank + 1) % size, 4);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(value == size * (size - 1) / 2);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    arguments = argv;
    return run_scenario(argv, (struct scenario[]){SCENARIO(polls),
                                                  SCENARIO(pauses),
                                                  SCENARIO(many_requests),
                                                  SCENARIO(long_run),
                                                  SCENARIO(limited_run),
                                                  SCENARIO(spawn),
                                                  SCENARIO(connect_within_world),
                                                  SCENARIO(ring),
                                                  {0}});
}

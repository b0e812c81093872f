/*
 * long_job SCENARIO STEPS: jobs that outgrow a small budget. Each prints what it sent.
 */
#include <pthread.h>
#include <signal.h>

#include "program.h"

static long steps;
static _Atomic long messages, bytes;

static void exchange(MPI_Comm comm, int peer, int tag, int count)
{
    char out[256] = {0}, in[sizeof out];
    MPI_Sendrecv(out, count, MPI_BYTE, peer, tag, in, count, MPI_BYTE, peer, tag, comm,
                 MPI_STATUS_IGNORE);
    messages++;
    bytes += count;
}

/* To oneself, so that it is quick however few cores there are. */
static void *exchange_often(void *tag)
{
    for (long step = 0; step < steps; step++)
        exchange(MPI_COMM_WORLD, rank, (int)(long)tag, 8 << step % 3);
    return NULL;
}

static void finish(void)
{
    sent_many(rank, messages, bytes);
    MPI_Finalize();
}

static void plain(void)
{
    start();
    exchange_often(NULL);
    finish();
}

static void killed(void)
{
    start();
    exchange_often(NULL);
    sent_many(rank, messages, bytes);
    raise(SIGKILL);
}

static void threads(void)
{
    int level;
    pthread_t others[3];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    know_rank();
    for (long i = 0; i < 3; i++)
        CHECK(pthread_create(&others[i], NULL, exchange_often, (void *)(i + 1)) == 0);
    exchange_often(NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
    finish();
}

/* No communicator, name or tag comes twice. */
static void use_new_comms(long count)
{
    for (long step = 0; step < count; step++) {
        MPI_Comm comm;
        char name[32];
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        snprintf(name, sizeof name, "step %ld", step);
        MPI_Comm_set_name(comm, name);
        exchange(comm, 0, (int)(step % 32768), (int)(step % 256));
        MPI_Comm_free(&comm);
    }
}

static void never_repeats(void)
{
    start();
    use_new_comms(steps);
    finish();
}

/* Persistent requests are first started long after their communicators were freed. */
static void idle_requests(void)
{
    enum { COMMS = 10 };
    MPI_Request requests[2 * COMMS], spare;
    char out = 0, in[COMMS];
    start();
    for (size_t i = 0; i < COMMS; i++) {
        MPI_Comm comm;
        use_new_comms(steps / COMMS);
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Send_init(&out, 1, MPI_BYTE, 0, 0, comm, &spare);
        MPI_Recv_init(&in[i], 1, MPI_BYTE, 0, 0, comm, &requests[2 * i]);
        MPI_Send_init(&out, 1, MPI_BYTE, 0, 0, comm, &requests[2 * i + 1]);
        MPI_Request_free(&spare);
        MPI_Comm_free(&comm);
    }
    use_new_comms(steps / 2);
    MPI_Startall(2 * COMMS, requests);
    MPI_Waitall(2 * COMMS, requests, MPI_STATUSES_IGNORE);
    messages += COMMS;
    bytes += COMMS;
    finish();
}

/* Rank 1 makes a third as many calls, in about the same time. */
static void uneven(void)
{
    start();
    steps = rank ? 1000 : 3000;
    for (int round = 0; round < 150; round++) {
        exchange_often(NULL);
        usleep(1000);
    }
    finish();
}

/* Until the file `stop` is there. */
static void endless(void)
{
    start();
    for (int round = 0; access("stop", F_OK) != 0; round++) {
        exchange_often(NULL);
        if (round == 100)
            CHECK(fclose(fopen("running", "w")) == 0);
        usleep(1000);
    }
    finish();
}

/* Three phases of about 0.3 s, each of which has its own tag, and MPI_Pcontrol(1) before the
 * second. */
static void phases(void)
{
    start();
    double began = MPI_Wtime();
    for (int tag = 0; tag < 3; tag++) {
        if (tag == 1)
            MPI_Pcontrol(1);
        do {
            exchange(MPI_COMM_WORLD, rank, tag, 8);
            usleep(1000);
        } while (MPI_Wtime() - began < 0.3 * (tag + 1));
    }
    finish();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(plain),         SCENARIO(killed),        SCENARIO(threads),
        SCENARIO(never_repeats), SCENARIO(endless),       SCENARIO(phases),
        SCENARIO(uneven),        SCENARIO(idle_requests), {0}};
    CHECK(argc == 3);
    steps = strtol(argv[2], NULL, 10);
    return run_scenario(argv, scenarios);
}

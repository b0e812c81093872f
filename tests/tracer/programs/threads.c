/* Four threads exchange messages with the rank itself, and complete each other's requests. */
#include <pthread.h>

#include "program.h"

enum { THREADS = 4, EXCHANGES = 10000, AT_ONCE = 100 };

static MPI_Request requests[THREADS][2 * AT_ONCE];
static int in[THREADS][AT_ONCE][THREADS];
static pthread_barrier_t posted;

static void *exchange(void *argument)
{
    static const int out[THREADS];
    int self = (int)(long)argument;
    for (int round = 0; round < EXCHANGES / AT_ONCE; round++) {
        int hands_over = round % 2;
        for (int i = 0; i < AT_ONCE; i++) {
            MPI_Request *pair = &requests[self][2 * i];
            MPI_Irecv(in[self][i], THREADS, MPI_INT, rank, self, MPI_COMM_WORLD, &pair[0]);
            MPI_Isend(out, self + 1, MPI_INT, rank, self, MPI_COMM_WORLD, &pair[1]);
            if (!hands_over)
                MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        }
        pthread_barrier_wait(&posted);
        MPI_Waitall(2 * AT_ONCE, requests[(self + 1) % THREADS], MPI_STATUSES_IGNORE);
        pthread_barrier_wait(&posted);
    }
    sent_many(rank, EXCHANGES, 4L * (self + 1) * EXCHANGES);
    return NULL;
}

int main(void)
{
    int level;
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    know_rank();
    CHECK(level == MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&posted, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return MPI_Finalize();
}

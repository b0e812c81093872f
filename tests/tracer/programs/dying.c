/*
 * dying HOW AFTER: exchanges messages round a ring until it is ended, or ends itself after AFTER
 * rounds. In count.RANK it keeps how many exchanges it has begun and ended, and its process id.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "program.h"

struct tally {
    long begun, ended, process;
};

static volatile struct tally *map_tally(void)
{
    char name[32];
    snprintf(name, sizeof name, "count.%d", rank);
    int file = open(name, O_RDWR | O_CREAT, 0666);
    CHECK(ftruncate(file, sizeof(struct tally)) == 0);
    return mmap(NULL, sizeof(struct tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void die(const char *how)
{
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 9);
    if (strcmp(how, "exit") == 0)
        exit(9);
    if (strcmp(how, "_exit") == 0)
        _exit(9);
    raise(strcmp(how, "segv") == 0 ? SIGSEGV : strcmp(how, "term") == 0 ? SIGTERM : SIGKILL);
}

int main(int argc, char **argv)
{
    start();
    CHECK(argc == 3);
    volatile struct tally *tally = map_tally();
    long rounds = strtol(argv[2], NULL, 10);
    MPI_Barrier(MPI_COMM_WORLD);
    tally->process = getpid();
    for (long round = 0; round < rounds; round++) {
        long value = round;
        tally->begun++;
        MPI_Sendrecv_replace(&value, 1, MPI_LONG, (rank + 1) % size, round % 1000,
                             (rank + size - 1) % size, MPI_ANY_TAG, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        tally->ended++;
    }
    if (strcmp(argv[1], "finalize") == 0)
        return MPI_Finalize();
    if (strcmp(argv[1], "stay") == 0)
        pause();
    if (rank == size - 1)
        die(argv[1]);
    return MPI_Barrier(MPI_COMM_WORLD);
}

/* Opens a FIFO that nobody writes to, with fopen or openat, and is killed in that. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

int main(int argc, char **argv)
{
    timer_t timer;
    MPI_Init(&argc, &argv);
    mkfifo("silent", 0600);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 3}, NULL);
    if (strcmp(argv[1], "fopen") == 0)
        return !fopen("silent", "r");
    return openat(AT_FDCWD, "silent", O_RDONLY);
}

/* Ranks that wait for each other, or for a CPU, and ranks with different roles. See cases.h. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static double value, sum;

/* Row i of a triangular matrix has i entries. The rows are dealt in blocks, or else in turn. */
static void triangle(void)
{
    enum { ROWS = 40 };
    for (int sweep = 0; sweep < 2; sweep++) {
        for (int row = 0; row < ROWS; row++)
            if ((fixed ? row % ranks : row * ranks / ROWS) == rank)
                work(0.15 * row);
        MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* triangle */
    }
}

/* A flame front crosses the domain, and the rank that has it does the chemistry. */
static void front(void)
{
    for (int step = 0; step < 4; step++) {
        work(10 + (fixed ? 40.0 / ranks : step * ranks / 4 == rank ? 40 : 0));
        MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_MIN, WORLD); /* front */
    }
}

/* Now and then a rank has to tidy its tables. Convergence is tested in every step. */
static void hiccups(void)
{
    static const char steps[][41] = {"..x......x...x.........x......x.....x...",
                                     ".....x.x.........x..x......x.....x......"};
    for (int step = 0; step < 40; step++) {
        work(steps[rank][step] == 'x' ? 9 : 2);
        if (!fixed || step == 39)
            MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_MAX, WORLD); /* hiccups */
    }
}

/* A loop that was meant to keep the ranks' output in order has come to hold their work. */
static void in_order(void)
{
    if (fixed)
        work(100);
    for (int turn = 0; turn < ranks; turn++) {
        if (turn == rank && !fixed)
            work(100);
        MPI_Barrier(WORLD); /* in_order */
    }
}

/* One rank pauses in each step, for the sake of a monitor that is long gone. */
static void nap(void)
{
    for (int step = 0; step < 3; step++) {
        work(35);
        if (rank == 1 && !fixed)
            usleep(70000);
        MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* nap */
    }
}

/* Every rank calls a script in each step, and waits for it. */
static void script(void)
{
    for (int step = 0; step < 2; step++) {
        work(50);
        if (!fixed)
            require(system("sleep 0.08") == 0, "sleep");
        MPI_Barrier(WORLD); /* script */
    }
}

static void bind_to_nth_cpu(int nth)
{
    cpu_set_t cpus;
    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "sched_getaffinity");
    nth %= CPU_COUNT(&cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && nth-- != 0)
            CPU_CLR(cpu, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

static void even_steps(void)
{
    for (int step = 0; step < 2; step++) {
        work(125);
        MPI_Barrier(WORLD);
    }
}

/* Every rank is bound to the first core. */
static void same_core(void)
{
    bind_to_nth_cpu(fixed ? rank : 0);
    even_steps();
}

/* A runaway process has the core of rank 1. */
static void runaway(void)
{
    bind_to_nth_cpu(rank);
    pid_t child = rank == 1 && !fixed ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(5000);
        _exit(0);
    }
    even_steps();
    if (child > 0)
        kill(child, SIGKILL);
}

static void short_job(void)
{
    work(fixed ? 250 : 0);
}

/* Rank 1 has computed a table before MPI_Init; see main(). */
static void late_start(void)
{
    work(fixed ? 250 : 20);
}

/* The manager answers each request with a task's length, and at last with 0. */
static void manage(const double *tasks, int count, double preparation)
{
    MPI_Status status;
    for (int i = 0; i < count + ranks - 1; i++) {
        double task = i < count ? tasks[i] : 0;
        MPI_Recv(&value, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, &status);
        work(task ? preparation : 0);
        MPI_Send(&task, 1, MPI_DOUBLE, status.MPI_SOURCE, 0, WORLD);
    }
}

static void serve(double preparation)
{
    for (double task;; work(task + preparation)) {
        MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, WORLD);
        MPI_Recv(&task, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); /* busy_manager */
        if (!task)
            return;
    }
}

/* The manager builds each task's input, which takes longer than the task. */
static void busy_manager(void)
{
    static const double tasks[] = {4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4};
    if (rank == 0)
        manage(tasks, 20, fixed ? 0 : 10);
    else
        serve(fixed ? 10 : 0);
}

/* The longest task happens to be the last in the list. */
static void long_tail(void)
{
    double tasks[21];
    for (int i = 0; i < 21; i++)
        tasks[i] = i == (fixed ? 0 : 20) ? 120 : 8;
    if (rank == 0)
        manage(tasks, 21, 0);
    else
        serve(0);
    MPI_Barrier(WORLD); /* long_tail */
}

/* The atmosphere has three times the ocean's work, and as many ranks. */
static void coupled(void)
{
    bool is_ocean = rank >= (fixed ? 3 : 2);
    MPI_Comm model;
    int size;
    MPI_Comm_split(WORLD, is_ocean, rank, &model);
    MPI_Comm_set_name(model, is_ocean ? "ocean" : "atmosphere");
    MPI_Comm_size(model, &size);
    for (int day = 0; day < 2; day++) {
        if (is_ocean) {
            work(40.0 / size);
            for (int field = 0; field < 4; field++)
                MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, model);
        } else {
            work(120.0 / size);
            for (int field = 0; field < 4; field++)
                MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_MAX, model);
        }
        MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* coupled */
    }
    MPI_Comm_free(&model);
}

int main(int argc, char **argv)
{
    static const struct planted_case cases[] = {CASE(triangle),     CASE(front),
                                                CASE(hiccups),      CASE(in_order),
                                                CASE(nap),          CASE(script),
                                                CASE(same_core),    CASE(runaway),
                                                CASE(short_job),    CASE(late_start),
                                                CASE(busy_manager), CASE(long_tail),
                                                CASE(coupled),      {0}};
    const char *launched_as = getenv("PMI_RANK");
    if (argc == 2 && !strcmp(argv[1], "late_start") && launched_as && atoi(launched_as) == 1)
        work(460);
    return run_case(cases, argc, argv);
}

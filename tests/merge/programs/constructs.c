/* Compiled several times, each with a RUN of its own. A comment names each construct's function. */
#include <omp.h>
#include <unistd.h>

#define JOINED(first, second) first##second
#define NAMED(first, second) JOINED(first, second)

static volatile double values[8];
static omp_lock_t lock;

static inline double squared(double value)
{
    return value * value;
}

/* Its fork needs nothing from the stack, so it can be a tail call. */
static __attribute__((noinline)) void ends_in_fork(void)
{
#pragma omp parallel num_threads(2) /* parallel in ends_in_fork */
    values[omp_get_thread_num()] = squared(values[3]);
}

static __attribute__((noinline)) void ends_in_lock(void)
{
    values[4] = 1;
    omp_set_lock(&lock); /* omp_set_lock in ends_in_lock */
}

static inline void inlined(int count, volatile double *vector)
{
#pragma omp parallel for num_threads(2) /* parallel in inlined */
    for (int i = 0; i < count; i++)
        vector[i] = squared(vector[i]);
#pragma omp parallel if (0) /* parallel in inlined */
    values[2] = 2;
}

void NAMED(run_, RUN)(int count);

void NAMED(run_, RUN)(int count)
{
    omp_init_lock(&lock);
    ends_in_fork();
    inlined(count, values);
#pragma omp parallel num_threads(2) /* parallel in run */
    {
#pragma omp task /* task in run */
        values[5] = squared(values[6]);
#pragma omp taskwait /* taskwait in run */
        ends_in_lock();
        omp_unset_lock(&lock);
#pragma omp barrier  /* barrier in run */
#pragma omp critical /* critical in run */
        values[6] += 1;
        usleep(10);
    }
    values[7] = 0;
}

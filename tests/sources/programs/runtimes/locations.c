/* Calls LLVM's interface as the code of Intel's compilers does, whose lines are in the locations.
 */
#include <stdint.h>

struct location {
    uint32_t reserved, flags, more_reserved[2];
    const char *source;
};

enum { OF_CLANG = 2, OF_INTEL = 50 << 24 | 2 };
#define AT(flags, source) (&(struct location){0, flags, {0}, source})

int __kmpc_global_thread_num(struct location *);
void __kmpc_barrier(struct location *, int thread);
void __kmpc_critical(struct location *, int thread, void *lock);
void __kmpc_end_critical(struct location *, int thread, void *lock);
int __kmpc_omp_taskwait(struct location *, int thread);

static inline __attribute__((always_inline)) void inlined_nearby(struct location *location,
                                                                 int thread)
{
    __kmpc_barrier(location, thread);
}

void located(void)
{
    static uint64_t lock[4];
    int thread = __kmpc_global_thread_num(0);
    for (int round = 0; round < 1000; round++) {
        __kmpc_critical(AT(OF_INTEL, ";/src/solver.f90;located;107;109;;"), thread, lock);
        __kmpc_end_critical(0, thread, lock);
    }
    inlined_nearby(AT(OF_INTEL, ";/src/solver.f90;located;112;112;;"), thread);
    /* The rest keep the lines of the debug information. */
    struct location two[] = {*AT(OF_INTEL, ";/src/solver.f90;located;120;120;;"),
                             *AT(OF_INTEL, ";/src/solver.f90;located;130;130;;")};
    for (int i = 0; i < 2; i++)
        __kmpc_omp_taskwait(&two[i], thread);
    __kmpc_omp_taskwait(AT(OF_CLANG, ";/src/solver.f90;located;140;140;;"), thread);
    __kmpc_omp_taskwait(AT(OF_INTEL, ";unknown;located;150;150;;"), thread);
    __kmpc_omp_taskwait(AT(OF_INTEL, ";/src/solver.f90;located;0;0;;"), thread);
    __kmpc_omp_taskwait(AT(OF_INTEL, ";/src/solver.f90"), thread);
    __kmpc_omp_taskwait(AT(OF_INTEL, 0), thread);
}

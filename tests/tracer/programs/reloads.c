/*
 * With -DPLUGIN=NAME, a library whose function of that name computes and calls MPI. Otherwise a
 * program that loads, runs and unloads the libraries that its arguments name.
 */
#include <dlfcn.h>
#include <time.h>

#include "program.h"

#ifdef PLUGIN
__attribute__((noinline)) static void PLUGIN(int barriers)
{
    for (clock_t end = clock() + barriers * CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    for (int i = 0; i < barriers; i++)
        MPI_Barrier(MPI_COMM_WORLD);
}

void run(int barriers)
{
    PLUGIN(barriers);
}
#else
int main(int argc, char **argv)
{
    start();
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        CHECK(library);
        void (*run)(int) = dlsym(library, "run");
        printf("at %p\n", (void *)run);
        run(i);
        dlclose(library);
    }
    return MPI_Finalize();
}
#endif

/* plugin_host LIBRARY ARGUMENT: knows nothing of MPI, and runs the main() of a library that does.
 */
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Initialized(int *) __attribute__((weak));

int main(int argc, char **argv)
{
    int initialized = 0;
    if (MPI_Initialized)
        MPI_Initialized(&initialized);
    if (initialized || argc < 2)
        return initialized;
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
    if (!run) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return run(argc - 1, argv + 1);
}

/* Several threads each open, use and close a library of their own, again and again. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "tally.h"

enum { THREADS = 4, ROUNDS = 25 };

static void *load_repeatedly(void *number)
{
    char path[32];
    snprintf(path, sizeof path, "./libplug%d.so", (int)(intptr_t)number);
    for (int round = 0; round < ROUNDS; round++) {
        void *library = open_library(path, RTLD_LAZY);
        expect("an error of the tracer's", dlerror() != NULL, 0);
        ((void (*)(void))dlsym(library, "work"))();
        expect("a missing function", dlsym(library, "missing") || !dlerror(), 0);
        dlclose(library);
    }
    return NULL;
}

void load_on_threads(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, load_repeatedly, (void *)i);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

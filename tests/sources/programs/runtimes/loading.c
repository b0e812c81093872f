/* Uses the dynamic linker at awkward moments. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* Several threads each open, use and close a library of their own, again and again. */
void load_on_threads(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, load_repeatedly, (void *)i);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static sem_t has_begun, may_end;
static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;

static void open_and_look_up(int flags)
{
    expect("getpid", !dlsym(open_library("libc.so.6", RTLD_LAZY | flags), "getpid"), 0);
}

static int open_in_callback(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    usleep(200000); /* until a thread of the tracer's waits for the list too */
    open_and_look_up(0);
    return 1;
}

/* As Python's threadpoolctl does. */
void open_while_listing(void)
{
    dl_iterate_phdr(open_in_callback, NULL);
}

static int wait_in_callback(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    sem_post(&has_begun);
    sem_wait(&may_end);
    return 1;
}

static void *list_slowly(void *unused)
{
    (void)unused;
    dl_iterate_phdr(wait_in_callback, NULL);
    return NULL;
}

static void fork_and_wait(void)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

/* A callback in Python waits for the interpreter's lock, which these calls are made with. */
void go_on_while_another_lists(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, list_slowly, NULL);
    sem_wait(&has_begun);
    usleep(200000);
    open_and_look_up(RTLD_NOLOAD);
    fork_and_wait();
    sem_post(&may_end);
    pthread_join(thread, NULL);
}

static void lock_for_fork(void)
{
    sem_post(&may_end);
    pthread_mutex_lock(&own_lock);
    pthread_mutex_unlock(&own_lock);
}

/* Before MPI_Init, so that the handler runs after the tracer's. */
void hook_fork(void)
{
    pthread_atfork(lock_for_fork, NULL, NULL);
}

static void *open_under_lock(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&own_lock);
    sem_post(&has_begun);
    sem_wait(&may_end);
    open_and_look_up(0);
    pthread_mutex_unlock(&own_lock);
    return NULL;
}

void open_while_another_forks(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, open_under_lock, NULL);
    sem_wait(&has_begun);
    fork_and_wait();
    pthread_join(thread, NULL);
}

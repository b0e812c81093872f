/*
 * Does what its arguments say, and prints what was counted. It has no OpenMP of its own: that is
 * linked to it, or comes from the libraries that it opens.
 *
 *   init, finalize           MPI
 *   lazy, now, global, deep  open the library of the next argument in that way
 *   close                    closes the last
 *   fork                     runs the next function in a child
 *   announced                calls what the last library's constructor announced, without dlsym()
 *   protection               prints that of the pages of the program and the plug-ins
 *   anything else            calls that function of the last library, or of the program
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tally.h"

static const char *const names[] = {"fork", "parallel", "task",   "taskwait", "barrier",
                                    "lock", "critical", "atomic", "ordered"};
enum { NAMES = sizeof names / sizeof *names };
static atomic_long counts[NAMES];
static atomic_int is_counting;

void (*announced)(void);

void tally(const char *construct)
{
    for (int i = 0; i < NAMES; i++)
        if (is_counting && !strcmp(construct, names[i]))
            counts[i]++;
}

void tally_part(int thread)
{
    tally("parallel");
    if (thread != 0)
        return;
    tally("fork");
    /* Of a region that is only totalled, the trace would not have the tasks and waits. */
    usleep(2000);
}

void expect(const char *what, long found, long wanted)
{
    if (found == wanted)
        return;
    fprintf(stderr, "%s: %ld, not %ld\n", what, found, wanted);
    _exit(3);
}

void *open_library(const char *path, int flags)
{
    void *library = dlopen(path, flags);
    if (library)
        return library;
    fprintf(stderr, "%s\n", dlerror());
    _exit(3);
}

void start_mpi(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    is_counting = 1;
}

static void (*find(void *library, const char *name))(void)
{
    void (*function)(void) = (void (*)(void))dlsym(library, name);
    expect(name, function != NULL, 1);
    return function;
}

static void run_in_child(void (*function)(void))
{
    int status;
    if (fork() == 0) {
        function();
        _exit(0);
    }
    wait(&status);
    expect("the child's status", status, 0);
}

static void print_protection(void)
{
    char line[4096], protection[5];
    FILE *maps = fopen("/proc/self/maps", "r");
    for (unsigned long start, end; fgets(line, sizeof line, maps);)
        if ((strstr(line, "/host") || strstr(line, "/libplug")) &&
            sscanf(line, "%lx-%lx %4s", &start, &end, protection) == 3 && protection[1] == 'w')
            printf("writable %lu of %s", end - start, strrchr(line, '/'));
    fclose(maps);
}

static int flags_of(const char *word)
{
    return !strcmp(word, "lazy")     ? RTLD_LAZY
           : !strcmp(word, "now")    ? RTLD_NOW
           : !strcmp(word, "global") ? RTLD_LAZY | RTLD_GLOBAL
           : !strcmp(word, "deep")   ? RTLD_LAZY | RTLD_DEEPBIND
                                     : 0;
}

int main(int argc, char **argv)
{
    void *program = open_library(NULL, RTLD_LAZY), *library = program;
    for (char **word = argv + 1; word < argv + argc; word++) {
        int flags = flags_of(*word);
        if (flags) {
            library = open_library(*++word, flags);
        } else if (!strcmp(*word, "init")) {
            start_mpi();
        } else if (!strcmp(*word, "finalize")) {
            is_counting = 0;
            MPI_Finalize();
        } else if (!strcmp(*word, "close")) {
            expect("dlclose", dlclose(library), 0);
            library = program;
        } else if (!strcmp(*word, "fork")) {
            run_in_child(find(library, *++word));
        } else if (!strcmp(*word, "announced")) {
            announced();
        } else if (!strcmp(*word, "protection")) {
            print_protection();
        } else {
            find(library, *word)();
        }
    }
    for (int i = 0; i < NAMES; i++)
        printf("%s %ld\n", names[i], counts[i]);
    return 0;
}

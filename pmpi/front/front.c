/*
 * libmpitrace.so. It needs only libc, and does nothing until the process calls MPI. Then it loads
 * the back end for that MPI's ABI, and fills each stub's slot when the stub is first called.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pmpi/front/backend.h"
#include "pmpi/front/library.h"
#include "pmpi/front/marks.h"
#include "pmpi/front/stubs.h"
#include "pmpi/launcher/launch.h"

enum { ERROR_OTHER = 16 }; /* an error class in every ABI */

static __thread void *thread_word __attribute__((tls_model("initial-exec")));
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct mpi_library mpi;
static const struct backend *backend;
static char own_folder[PATH_MAX];

/* LD_PRELOAD may hold a relative path, and the program may chdir() before it calls MPI. */
__attribute__((constructor)) static void find_own_folder(void)
{
    int saved_errno = errno;
    Dl_info self;
    if (!*own_folder && dladdr((void *)find_own_folder, &self) &&
        realpath(self.dli_fname, own_folder))
        *strrchr(own_folder, '/') = '\0';
    errno = saved_errno;
}

static void *find_real(const char *name)
{
    return dlsym(mpi.handle, name);
}

static void load_backend(void)
{
    char path[PATH_MAX + 32];
    find_own_folder(); /* another library's constructor may call MPI before ours has run */
    snprintf(path, sizeof path, "%s/mpitrace/%s.so", own_folder, mpi.abi ? mpi.abi : "");
    void *library = mpi.abi ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    backend = library ? dlsym(library, "mpitrace_backend") : NULL;
    if (backend) {
        backend->attach(&(struct front_services){find_real, &thread_word, marks_replay});
        marks_connect(backend);
    } else if (launch_is_first_rank() && mpi.abi) {
        fprintf(stderr,
                "mpitrace: running untraced: no back end for %s (%s); configure mpitrace with "
                "--with-mpi set to this MPI's mpicc\n",
                mpi.path, dlerror());
    } else if (launch_is_first_rank()) {
        fprintf(stderr,
                "mpitrace: running untraced: %s has an unknown ABI; use an MPI of the MPICH "
                "family, Open MPI or one with the MPI 5 standard ABI\n",
                mpi.path);
    }
}

/* A program may probe for MPI through a weak symbol, and find ours. */
static int return_false_flag(int *flag)
{
    *flag = 0;
    return 0;
}

static int return_error(void)
{
    return ERROR_OTHER;
}

static void *fallback_for(const char *name)
{
    if (strcmp(name, "MPI_Initialized") == 0 || strcmp(name, "MPI_Finalized") == 0)
        return (void *)return_false_flag;
    static bool has_warned;
    if (!has_warned && launch_is_first_rank())
        fprintf(stderr, "mpitrace: %s was called, but no loaded MPI has it\n", name);
    has_warned = true;
    return (void *)return_error;
}

static void *find_target(const char *profiling_name)
{
    const char *name = profiling_name + 1;
    void *real = mpi.handle ? find_real(profiling_name) : NULL;
    if (!real)
        return library_find_symbol(name);
    if (!backend)
        return real;
    /* A tool that was preloaded after us sees the call next. */
    void *next = dlsym(RTLD_NEXT, name);
    void *wrapper = backend->bind(name, real, next && next != find_real(name) ? next : real);
    return wrapper ? wrapper : real;
}

void *stub_resolve(struct stub_slot *slot)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (!mpi.path && library_find_mpi(&mpi)) {
        launch_report_mpi_use();
        load_backend();
    }
    void *target = find_target(slot->name);
    if (target)
        slot->target = target;
    else
        target = fallback_for(slot->name + 1);
    dlerror(); /* our failed searches are not the program's */
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return target;
}

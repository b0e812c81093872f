/*
 * libmpitrace.so. It needs only libc, and does nothing until the process calls MPI. Then it loads
 * the back end for that MPI's ABI, and fills each stub's slot when the stub is first called.
 */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "pmpi/front/annotations.h"
#include "pmpi/front/backend.h"
#include "pmpi/front/library.h"
#include "pmpi/front/marks.h"
#include "pmpi/front/start.h"
#include "pmpi/front/stubs.h"
#include "pmpi/guest/guest.h"
#include "pmpi/launcher/launch.h"

enum { ERROR_OTHER = 16 }; /* an error class in every ABI */

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct mpi_library mpi;
static const struct backend *backend;
static atomic_bool is_loaded;

static void *find_real(const char *name)
{
    return dlsym(mpi.handle, name);
}

static void load_backend(void)
{
    const char *folder = start_backend_folder();
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s.so", folder, mpi.abi);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct backend *found = library ? dlsym(library, "mpitrace_backend") : NULL;
    const char *cause =
        found ? found->attach(&(struct front_services){find_real, folder, guest_offsets,
                                                       marks_replay, annotations_notice_modules})
              : dlerror();
    if (!cause)
        marks_connect(backend = found);
    else if (launch_is_first_rank() && found)
        guest_print("running untraced: %s", cause);
    else if (launch_is_first_rank())
        guest_print("running untraced: no back end for %s (%s); configure mpitrace with "
                    "--with-mpi set to this MPI's mpicc",
                    mpi.path, cause);
}

static void load(void *unused)
{
    (void)unused;
    start_bind_imports();
    pthread_mutex_lock(&lock);
    if (launch_uses_store())
        guest_silence();
    if (!mpi.path && library_find_mpi(&mpi)) {
        launch_report_mpi_use();
        if (mpi.abi)
            load_backend();
        else if (launch_is_first_rank())
            guest_print("running untraced: %s has an unknown ABI; use an MPI of the MPICH "
                        "family, Open MPI or one with the MPI 5 standard ABI",
                        mpi.path);
        if (backend)
            annotations_connect();
        else
            launch_mark_untraced();
        is_loaded = true;
    }
    pthread_mutex_unlock(&lock);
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
        guest_print("%s was called, but no loaded MPI has it", name);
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

struct resolution {
    struct stub_slot *slot;
    void *target;
};

/* Without the lock: a thread that calls MPI from within dlopen() holds the one that dlsym() takes.
 */
static void resolve(void *argument)
{
    struct resolution *resolution = argument;
    struct stub_slot *slot = resolution->slot;
    resolution->target = find_target(slot->name);
    if (resolution->target)
        slot->target = resolution->target;
    else
        resolution->target = fallback_for(slot->name + 1);
    /* Our failed searches are not the program's. The second call frees the text. */
    while (dlerror())
        continue;
}

void *stub_resolve(struct stub_slot *slot)
{
    struct resolution resolution = {slot, NULL};
    start_front();
    if (!is_loaded)
        section_run_large(load, NULL);
    section_run(resolve, &resolution);
    return resolution.target;
}

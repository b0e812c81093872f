#include "pmpi/front/start.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/imports.h"
#include "pmpi/guest/section.h"
#include "pmpi/launcher/launch.h"

static __thread struct guest_thread own_thread __attribute__((tls_model("initial-exec")));

/* LD_PRELOAD may hold a relative path, and the program may chdir() before it calls MPI. */
static char first_folder[PATH_MAX];

__attribute__((constructor)) void start_front(void)
{
    if (guest_offsets.thread)
        return;
    KEEP_ERRNO;
    guest_offsets.thread = (char *)&own_thread - thread_pointer();
    syscall(SYS_getcwd, first_folder, sizeof first_folder); /* the program may define getcwd() */
    /* Looking it up later would already clear it. */
    char *dlerror_state = dlvsym(RTLD_NEXT, "__libc_dlerror_result", "GLIBC_PRIVATE");
    if (dlerror_state)
        guest_offsets.dlerror = dlerror_state - thread_pointer();
    else
        dlerror();
}

void start_bind_imports(void)
{
    static struct section_lock lock;
    static atomic_bool is_done;
    if (is_done)
        return;
    section_lock(&lock);
    if (!is_done)
        imports_bind_to_glibc();
    is_done = true;
    section_unlock(&lock);
}

enum { LONGEST_NAME = 32 };

/* Fills `found` at the first call, since other threads may be reading it at later ones. */
static const char *find_beside_front(const char *name, char found[PATH_MAX + LONGEST_NAME])
{
    char path[2 * PATH_MAX];
    Dl_info self;
    if (*found)
        return found;
    dladdr(first_folder, &self);
    snprintf(path, sizeof path, "%s/%s", *self.dli_fname == '/' ? "" : first_folder,
             self.dli_fname);
    if (realpath(path, found))
        snprintf(strrchr(found, '/') + 1, LONGEST_NAME, "%s", name);
    return found;
}

const char *start_backend_folder(void)
{
    static char folder[PATH_MAX + LONGEST_NAME];
    return find_beside_front("mpitrace", folder);
}

const char *start_annotations_library(void)
{
    static char path[PATH_MAX + LONGEST_NAME];
    return find_beside_front(LAUNCH_ANNOTATIONS_LIBRARY, path);
}

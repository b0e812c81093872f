#include "pmpi/guest/isolated.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "pmpi/guest/section.h"

const struct isolated *isolated;

static struct section_lock lock;

const char *isolated_load(const char *folder)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/isolated.so", folder);
    /* The process's own libc goes first: no other is sure to fit its dynamic linker. */
    Dl_info libc;
    Lmid_t namespace;
    dladdr(gnu_get_libc_version(), &libc);
    void *library = dlmopen(LM_ID_NEWLM, libc.dli_fname, RTLD_NOW);
    if (library && dlinfo(library, RTLD_DI_LMID, &namespace) == 0 &&
        (library = dlmopen(namespace, path, RTLD_NOW)))
        isolated = dlsym(library, "mpitrace_isolated");
    return isolated ? NULL : dlerror();
}

void isolated_enter(void)
{
    section_lock(&lock);
    isolated->adopt_thread(environ);
}

void isolated_leave(void)
{
    section_unlock(&lock);
}

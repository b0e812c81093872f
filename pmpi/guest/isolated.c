#include "pmpi/guest/isolated.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "pmpi/guest/imports.h"
#include "pmpi/guest/section.h"

const struct isolated *isolated;

static struct section_lock lock;
static bool has_own_libc;

/*
 * Before 2.34, a second libpthread takes over the first one's list of threads, its signals and its
 * hooks in the dynamic linker. The program would then hang in setuid(), for one.
 */
static bool can_have_own_libc(void)
{
    return strverscmp(gnu_get_libc_version(), "2.34") >= 0;
}

static void *open_in_new_namespace(const char *path)
{
    /* The process's own libc goes first: no other is sure to fit its dynamic linker. */
    Dl_info libc;
    Lmid_t namespace;
    dladdr(gnu_get_libc_version(), &libc);
    void *first = dlmopen(LM_ID_NEWLM, libc.dli_fname, RTLD_NOW);
    return first && dlinfo(first, RTLD_DI_LMID, &namespace) == 0
               ? dlmopen(namespace, path, RTLD_NOW)
               : NULL;
}

/*
 * Its own libraries come before the program's functions of the same names. RTLD_DEEPBIND would
 * also bypass a malloc() that the program has replaced, though memory passes between them and
 * glibc.
 */
static void *open_beside_the_program(const char *path)
{
    Dl_info libc, allocator;
    bool is_glibcs = dladdr(gnu_get_libc_version(), &libc) &&
                     dladdr(dlsym(RTLD_DEFAULT, "malloc"), &allocator) &&
                     allocator.dli_fbase == libc.dli_fbase;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | (is_glibcs ? RTLD_DEEPBIND : 0));
    if (library && !is_glibcs)
        imports_bind_deeply(library);
    return library;
}

const char *isolated_load(const char *folder)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/isolated.so", folder);
    has_own_libc = can_have_own_libc();
    void *library = has_own_libc ? open_in_new_namespace(path) : open_beside_the_program(path);
    isolated = library ? dlsym(library, "mpitrace_isolated") : NULL;
    return isolated ? NULL : dlerror();
}

void isolated_enter(void)
{
    section_lock(&lock);
    if (has_own_libc)
        isolated->adopt_thread(environ);
}

void isolated_leave(void)
{
    section_unlock(&lock);
}

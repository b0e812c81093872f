#include "pmpi/front/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct object_search {
    int skip;
    char path[4096];
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct object_search *search = argument;
    if (search->skip-- > 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

static bool is_ours(void *symbol)
{
    Dl_info its, ours;
    return dladdr(symbol, &its) && dladdr((void *)is_ours, &ours) &&
           its.dli_fbase == ours.dli_fbase;
}

void *library_find_symbol(const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    /* One object at a time, because dlopen must not run under the lock of dl_iterate_phdr. */
    for (int index = 1; !symbol; index++) {
        struct object_search search = {.skip = index};
        if (!dl_iterate_phdr(copy_path, &search))
            break;
        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        symbol = dlsym(object, name);
        if (symbol && is_ours(symbol))
            symbol = NULL;
        /* An object whose function we hand out stays loaded. */
        if (!symbol)
            dlclose(object);
    }
    return symbol;
}

static const char *identify_abi(void *handle, int (*get_version)(char *, int *))
{
    int (*get_abi)(int *, int *) = dlsym(handle, "PMPI_Abi_get_version");
    int major = -1, minor, length;
    if (get_abi && get_abi(&major, &minor) == 0 && major > 0)
        return major == 1 ? "abi" : NULL;
    if (dlsym(handle, "ompi_mpi_comm_world"))
        return "openmpi";
    static char version[16384]; /* above every MPI_MAX_LIBRARY_VERSION_STRING */
    if (get_version(version, &length) != 0)
        return NULL;
    static const char *const mpich_family[] = {"MPICH", "MVAPICH", "Intel(R) MPI", "ParaStation"};
    for (size_t i = 0; i < sizeof mpich_family / sizeof *mpich_family; i++)
        if (strstr(version, mpich_family[i]))
            return "mpich";
    return NULL;
}

bool library_find_mpi(struct mpi_library *mpi)
{
    /* Other tools export PMPI_Init too, but none has a reason to export this. */
    void *get_version = library_find_symbol("PMPI_Get_library_version");
    void *marker = get_version ? get_version : library_find_symbol("MPI_Init");
    Dl_info owner;
    if (!marker || !dladdr(marker, &owner))
        return false;
    mpi->handle = dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    mpi->path = owner.dli_fname;
    mpi->abi = mpi->handle && get_version ? identify_abi(mpi->handle, get_version) : NULL;
    return true;
}

/* The user's own tool for NVTX and for Kokkos, which says that it was chosen. */
#include <stdio.h>

int NVTX_ENTRY(void *get_table)
{
    (void)get_table;
    return puts("their NVTX tool") >= 0;
}

void kokkosp_push_profile_region(const char *name)
{
    printf("their Kokkos tool: %s\n", name);
}

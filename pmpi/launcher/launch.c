#include "pmpi/launcher/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* Slurm's comes last: under mpirun in a batch job it is the daemon's. */
static const char *const rank_variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                             "SLURM_PROCID", NULL};

const char *launch_rank_variable(void)
{
    const char *const *variable = rank_variables;
    while (*variable && !getenv(*variable))
        variable++;
    return *variable;
}

bool launch_is_first_rank(void)
{
    const char *variable = launch_rank_variable(), *rank = variable ? getenv(variable) : NULL;
    return !rank || strcmp(rank, "0") == 0;
}

struct sockaddr_un launch_watcher_address(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "mpitrace-%s", name);
    return address;
}

void launch_mark_untraced(void)
{
    int file = memfd_create(LAUNCH_UNTRACED_MARK, MFD_CLOEXEC);
    (void)!mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    close(file);
}

void launch_report_mpi_use(void)
{
    const char *name = getenv(LAUNCH_WATCHER_VARIABLE);
    int sender = name ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    if (sender < 0)
        return;
    struct sockaddr_un address = launch_watcher_address(name);
    sendto(sender, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, sizeof address);
    close(sender);
}

/* An unset variable has the empty value. */
static bool has_value(const char *variable, const char *word)
{
    static const char around[] = " \t\r\n\"'"; /* what job scripts leave around a value */
    const char *value = getenv(variable);
    value = value ? value + strspn(value, around) : "";
    size_t length = strlen(value);
    while (length && strchr(around, value[length - 1]))
        length--;
    return length == strlen(word) && strncasecmp(value, word, length) == 0;
}

bool launch_wants_annotations(void)
{
    static const char *const off_words[] = {"off", "false", "no", "n", "0", "none"};
    for (size_t i = 0; i < sizeof off_words / sizeof *off_words; i++)
        if (has_value("MPITRACE_ANNOTATIONS", off_words[i]))
            return false;
    return true;
}

bool launch_uses_store(void)
{
    return !has_value("MPITRACE_STORE", "") && !has_value("MPITRACE_MODE", "trace");
}

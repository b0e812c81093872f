#include "pmpi/job/local_ranks.h"

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pmpi/launcher/launch.h"
#include "pmpi/record/proc_file.h"
#include "trace/base/array.h"
#include "trace/base/order.h"

enum { MOST_WRAPPERS = 8, MOST_TEXT = 4 << 20, LONGEST_LIST = 16384 };

/* What is found among a rank's processes, which include its wrapper scripts. */
enum { HAS_MPI = 1, HAS_TRACER = 2, IS_HIDDEN = 4, MAY_GET_TRACER = 8 };

struct rank_search {
    const char *variable; /* that holds the rank */
    char *text;           /* the file that was last read */
    size_t size;
    ARRAY(uint32_t) siblings; /* process ids */
};

static bool read_file(struct rank_search *search, pid_t process, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    search->size = proc_read_once(path, search->text, MOST_TEXT);
    return search->size && search->size < MOST_TEXT - 1;
}

/* In the environment that was last read. */
static const char *find_variable(const struct rank_search *search, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = search->text; at < search->text + search->size; at += strlen(at) + 1)
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    return NULL;
}

/* -1 unless it is of this job: one daemon can serve several, such as a spawned one. */
static int rank_of(struct rank_search *search, pid_t process)
{
    if (!read_file(search, process, "environ"))
        return -1;
    const char *rank = find_variable(search, search->variable);
    const char *own_job = getenv("PMIX_NAMESPACE"), *job = find_variable(search, "PMIX_NAMESPACE");
    return rank && strcmp(own_job ? own_job : "", job ? job : "") == 0 ? (int)strtol(rank, NULL, 10)
                                                                       : -1;
}

/*
 * Returns 0 unless the environment and the MPI agree on this process's rank. `child` is the process
 * that the daemon started for it.
 */
static pid_t find_daemon(struct rank_search *search, int own_rank, pid_t *child)
{
    pid_t process = getpid();
    for (int depth = 0; depth < MOST_WRAPPERS; depth++) {
        if (rank_of(search, process) != own_rank)
            return depth ? process : 0;
        *child = process;
        read_file(search, process, "status");
        process = proc_find_number(search->text, "\nPPid:");
    }
    return 0;
}

/* Fills `list` with their ids. Each thread has its own children. */
static void list_children(pid_t process, char list[LONGEST_LIST])
{
    char pattern[64];
    glob_t files = {0};
    size_t size = 0;
    *list = '\0';
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", process);
    glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        size += proc_read_once(files.gl_pathv[i], list + size, LONGEST_LIST - size);
    globfree(&files);
}

static unsigned inspect_family(struct rank_search *search, pid_t process, int depth)
{
    if (!read_file(search, process, "maps"))
        return IS_HIDDEN;
    /* The front loads isolated.so only once it has a back end for the MPI that was called. */
    if (strstr(search->text, "/mpitrace/isolated.so"))
        return HAS_TRACER;
    if (strstr(search->text, LAUNCH_UNTRACED_MARK))
        return HAS_MPI;
    bool has_mpi = strstr(search->text, "/libmpi.") || strstr(search->text, "/libmpich.") ||
                   strstr(search->text, "/libmpi_");
    /* With the front alone, it may not have called MPI yet. */
    unsigned found = !has_mpi                                  ? 0
                     : strstr(search->text, "/libmpitrace.so") ? MAY_GET_TRACER
                                                               : HAS_MPI;
    char list[LONGEST_LIST], *at = list;
    list_children(process, list);
    for (pid_t child; (child = strtol(at, &at, 10)) > 0;)
        found |= depth < MOST_WRAPPERS ? inspect_family(search, child, depth + 1) : IS_HIDDEN;
    return found;
}

static enum rank_state state_of(unsigned found)
{
    if (found & HAS_TRACER)
        return RANK_HAS_TRACER;
    if (found & IS_HIDDEN)
        return RANK_UNKNOWN;
    return found == HAS_MPI ? RANK_LACKS_TRACER : RANK_NOT_IN_MPI;
}

/* How many ranks the launcher says that this host has, or 0. */
static int count_local_ranks(void)
{
    const char *count = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    count = count ? count : getenv("MPI_LOCALNRANKS");
    return count ? (int)strtol(count, NULL, 10) : 0;
}

/* Lists the daemon's children in the order of their ids. Returns the place of the own ancestor. */
static size_t list_siblings(struct rank_search *search, int own_rank)
{
    char list[LONGEST_LIST], *at = list;
    pid_t own = 0;
    list_children(find_daemon(search, own_rank, &own), list);
    size_t earlier_ones = 0;
    for (pid_t child; (child = strtol(at, &at, 10)) > 0;)
        earlier_ones += array_push(&search->siblings, child) == TRACE_OK && child < own;
    array_sort(&search->siblings, compare_indexes);
    return earlier_ones;
}

/* Returns false if there is nothing to search with. */
static bool begin_search(struct rank_search *search)
{
    /* Freeing so large a block would change, for good, which of the program's blocks malloc() maps.
     */
    *search = (struct rank_search){.variable = launch_rank_variable()};
    return search->variable &&
           (search->text = mmap(NULL, MOST_TEXT, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED;
}

static void end_search(struct rank_search *search)
{
    array_free(&search->siblings);
    munmap(search->text, MOST_TEXT);
}

/*
 * Launchers start a host's ranks in order, so the search spreads from where this one should be. Or
 * else each rank would read the environment of half of the others.
 */
enum rank_state local_ranks_inspect(int own_rank, int rank)
{
    struct rank_search search;
    if (!begin_search(&search))
        return RANK_UNKNOWN;
    int64_t expected = (int64_t)list_siblings(&search, own_rank) + rank - own_rank;
    int64_t count = search.siblings.count;
    enum rank_state state = RANK_UNKNOWN;
    for (int64_t tried = 0; tried < count; tried++) {
        int64_t place = (expected + (tried % 2 ? -1 - tried / 2 : tried / 2)) % count;
        pid_t process = search.siblings.items[place < 0 ? place + count : place];
        if (rank_of(&search, process) == rank) {
            state = state_of(inspect_family(&search, process, 0));
            break;
        }
    }
    end_search(&search);
    return state;
}

bool local_ranks_daemon_lacks_preload(int own_rank)
{
    struct rank_search search;
    if (!begin_search(&search))
        return false;
    pid_t own, daemon = find_daemon(&search, own_rank, &own);
    bool is_seen = daemon && read_file(&search, daemon, "environ");
    const char *preloaded = is_seen ? find_variable(&search, "LD_PRELOAD") : NULL;
    bool lacks = is_seen && !(preloaded && strstr(preloaded, "libmpitrace.so"));
    end_search(&search);
    return lacks;
}

static enum rank_state find_untraced(struct rank_search *search, int *rank)
{
    int seen = 0;
    for (size_t i = 0; i < search->siblings.count; i++) {
        pid_t process = search->siblings.items[i];
        int its_rank = rank_of(search, process);
        if (its_rank < 0)
            continue;
        seen++;
        enum rank_state state = state_of(inspect_family(search, process, 0));
        if (state == RANK_LACKS_TRACER || state == RANK_NOT_IN_MPI) {
            *rank = its_rank;
            return state;
        }
    }
    return seen && seen < count_local_ranks() ? RANK_NOT_IN_MPI : RANK_UNKNOWN;
}

enum rank_state local_ranks_find_untraced(int own_rank, int *rank)
{
    struct rank_search search;
    *rank = -1;
    if (!begin_search(&search))
        return RANK_UNKNOWN;
    list_siblings(&search, own_rank);
    enum rank_state state = find_untraced(&search, rank);
    end_search(&search);
    return state;
}

#include "trace/read/memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/map.h"
#include "trace/base/order.h"
#include "trace/base/spill/slots.h"
#include "trace/base/spill/spill.h"

/* The files of one version of cgroups, and the keys in memory.stat of what cannot be dropped. */
struct cgroup_names {
    const char *mount, *limits[2], *held[2];
};

static const struct cgroup_names version_1 = {
    "/sys/fs/cgroup/memory", {"memory.limit_in_bytes"}, {"total_rss ", "total_shmem "}};
static const struct cgroup_names version_2 = {
    "/sys/fs/cgroup", {"memory.max", "memory.high"}, {"anon ", "shmem "}};

/* The number after `key` on the first line that starts with it, or else `otherwise`. */
static uint64_t number_in_file(const char *folder, const char *name, const char *key,
                               uint64_t otherwise)
{
    char path[3 * PATH_MAX], line[128], *end;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found)
        return otherwise;
    uint64_t number = strtoull(line + strlen(key), &end, 10);
    return end == line + strlen(key) ? otherwise : number;
}

/* Slurm sets the limit on the job, and systemd on the user: both above the process's own cgroup. */
static uint64_t room_above(const struct cgroup_names *names, char *group)
{
    uint64_t room = UINT64_MAX;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        char folder[2 * PATH_MAX];
        *cut = '\0';
        snprintf(folder, sizeof folder, "%s%s", names->mount, group);
        uint64_t limit = UINT64_MAX;
        for (size_t i = 0; i < COUNT_OF(names->limits) && names->limits[i]; i++)
            limit = earlier(limit, number_in_file(folder, names->limits[i], "", UINT64_MAX));
        for (size_t i = 0; i < COUNT_OF(names->held) && limit < INT64_MAX / 2; i++)
            limit -= earlier(limit, number_in_file(folder, "memory.stat", names->held[i], 0));
        room = earlier(room, limit);
    }
    return room;
}

static uint64_t cgroup_room(void)
{
    uint64_t room = UINT64_MAX;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return room;
    for (char line[PATH_MAX], *found; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        if (!strncmp(line, "0::", 3))
            room = earlier(room, room_above(&version_2, line + 3));
        else if ((found = strstr(line, ":memory:")))
            room = earlier(room, room_above(&version_1, found + strlen(":memory:")));
    }
    fclose(groups);
    return room;
}

static uint32_t members_on_host(const struct team *team)
{
    char name[HOST_NAME_MAX + 1] = "";
    uint64_t *hosts;
    if (team->size == 1)
        return 1;
    gethostname(name, sizeof name - 1);
    uint32_t count = 0;
    if (team_agree(team, allocate_items(hosts, team->size)) == TRACE_OK && hosts) {
        hosts[team->member] = hash_bytes(0, name, strlen(name));
        team_reduce(team, hosts, team->size, TEAM_MAX);
        for (uint32_t member = 0; member < team->size; member++)
            count += hosts[member] == hosts[team->member];
    }
    free(hosts);
    return later(count, 1);
}

uint64_t memory_available(const struct team *team)
{
    uint64_t all = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    uint64_t unused = 1024 * number_in_file("/proc", "meminfo", "MemAvailable:", all / 1024);
    return later(earlier(unused, cgroup_room()) / members_on_host(team), SPILL_LEAST_MEMORY);
}

trace_status memory_advise(const struct team *team)
{
    double megabytes = (double)spill_cap() * 1e-6;
    trace_status status = TRACE_OK;
    if (slots_shortage())
        status = trace_fail("the trace needs more than %.0f MB of memory, and there is no room for "
                            "scratch (%s): set TMPDIR to a folder on a disk with room, or take a "
                            "window with --from and --to",
                            megabytes, slots_shortage());
    TRACE_TRY(team_agree(team, status));
    return trace_fail("%.0f MB of memory is too little for this trace, even with scratch files: "
                      "allow more with --memory or ulimit, or take a window with --from and --to",
                      megabytes);
}

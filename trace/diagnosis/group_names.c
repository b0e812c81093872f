#include "trace/diagnosis/group_names.h"

struct words group_name(const struct results *results, const struct group_row *group)
{
    const struct group_results *groups = &results->groups;
    const text_array *programs = &groups->programs.names;
    if (group->comm_name)
        return words_format("%.60s", group->comm_name);
    if (group->basis == BASIS_EXECUTABLE || (group->role == ROLE_ALL && programs->count))
        return words_format("%.60s", programs->items[group->program]);
    if (group->role == ROLE_ALL)
        return words_format("all ranks");
    if (group_serves(group))
        return words_format("%s%s", group->role == ROLE_MANAGER ? "manager" : "server",
                            group->size > 1 ? "s" : "");
    if (group->basis == BASIS_MESSAGES)
        return words_format("%s", group->role == ROLE_WORKER ? "workers" : "clients");
    return words_format("group %td", group - groups->rows.items + 1);
}

struct words group_ranks(const struct results *results, const struct group_row *group)
{
    return words_ranks(results->groups.members + group->first, group->size);
}

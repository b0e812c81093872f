#include "trace/merge/ranks/collective_parts.h"

#include <otf2/otf2.h>

#include "trace/rules/collectives.h"

uint32_t collective_part_flags(const struct local_comm *comm, const uint64_t *fields)
{
    enum { OPERATION, COMM, ROOT, SENT, RECEIVED };
    uint32_t own = comm->group == comm->peers ? comm->own : OTF2_COLLECTIVE_ROOT_SELF;
    struct collective_role role = collective_role(
        (struct collective_part){.operation = fields[OPERATION],
                                 .is_neighbourhood = fields[OPERATION] & JOURNAL_NEIGHBOURHOOD,
                                 .is_root = fields[ROOT] == own,
                                 .is_bystander = fields[ROOT] == OTF2_COLLECTIVE_ROOT_THIS_GROUP,
                                 .sent = fields[SENT],
                                 .received = fields[RECEIVED]});
    return (role.gives == DEPENDENCY_CERTAIN ? PART_GIVES : 0) |
           (role.takes == DEPENDENCY_CERTAIN ? PART_TAKES : 0) |
           (role.flow == FLOW_PREFIX ? PART_SCAN : 0) |
           (comm->group == comm->peers ? 0 : PART_INTER) |
           (comm->in_first_group ? 0 : PART_SECOND_GROUP);
}

static void add_giver(struct latest_givers *givers, size_t index, uint32_t flags, uint64_t begin)
{
    unsigned group = part_own_group(flags);
    if (flags & PART_GIVES && (givers->index[group] == NO_PART || begin > givers->begin[group])) {
        givers->index[group] = index;
        givers->begin[group] = begin;
    }
}

void givers_announce(struct latest_givers *givers, size_t index, uint32_t flags, uint64_t begin)
{
    if (!(flags & PART_SCAN))
        add_giver(givers, index, flags, begin);
}

size_t givers_next(struct latest_givers *givers, size_t index, uint32_t flags, uint64_t begin)
{
    size_t latest = givers->index[part_other_group(flags)];
    if (flags & PART_SCAN)
        add_giver(givers, index, flags, begin);
    return flags & PART_TAKES ? latest : NO_PART;
}

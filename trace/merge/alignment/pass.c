#include "trace/merge/alignment/pass.h"

#include <string.h>

struct domain_sharing {
    byte_array *packed;     /* by led domain */
    uint32_t *next_members; /* the first that has not been sent them */
    ARRAY(struct team_packet) packets;
};

static trace_status list_packets(struct alignment_pass *pass, domain_packer *pack,
                                 struct domain_sharing *sharing)
{
    TRACE_TRY(allocate_items(sharing->packed, pass->led.count));
    TRACE_TRY(allocate_items(sharing->next_members, pass->led.count));
    for (size_t i = 0; i < pass->led.count; i++)
        TRACE_TRY(pack(pass, &pass->led.items[i], &sharing->packed[i]));
    for (uint32_t rank = 0; rank < pass->survey->ranks && pass->led.count; rank++) {
        uint64_t i = map_get(&pass->led.indexes, pass->domain_of[rank]);
        uint32_t member = team_owner(pass->team, pass->survey->ranks, rank);
        if (i == MAP_ABSENT || member < sharing->next_members[i])
            continue;
        sharing->next_members[i] = member + 1;
        TRACE_TRY(
            array_push(&sharing->packets, (struct team_packet){member, sharing->packed[i].items,
                                                               sharing->packed[i].count}));
    }
    return TRACE_OK;
}

trace_status pass_share(struct alignment_pass *pass, trace_status status, domain_packer *pack,
                        team_receiver *receive)
{
    struct domain_sharing sharing = {0};
    status = status == TRACE_OK ? list_packets(pass, pack, &sharing) : status;
    status = team_exchange(pass->team, status, sharing.packets.items, sharing.packets.count,
                           receive, pass);
    for (size_t i = 0; sharing.packed && i < pass->led.count; i++)
        array_free(&sharing.packed[i]);
    free(sharing.packed);
    free(sharing.next_members);
    array_free(&sharing.packets);
    return status;
}

static trace_status pack_offsets(struct alignment_pass *pass, const struct led_domain *domain,
                                 byte_array *packed)
{
    TRACE_TRY(bytes_append(packed, &(uint64_t){domain->number}, sizeof(uint64_t)));
    return bytes_append(packed, pass_offsets(pass, domain->number), pass->knots * sizeof(int64_t));
}

static trace_status take_offsets(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    const struct alignment_pass *pass = context;
    const int64_t *numbers = data;
    memcpy(pass_offsets(pass, numbers[0]), numbers + 1, size - sizeof *numbers);
    clock_use_offsets(&pass->clocks->domains.items[numbers[0]], &pass->pieces);
    return TRACE_OK;
}

trace_status pass_share_offsets(struct alignment_pass *pass, trace_status status)
{
    TRACE_TRY(pass_share(pass, status, pack_offsets, take_offsets));
    survey_apply_clocks(pass->survey, pass->clocks);
    return TRACE_OK;
}

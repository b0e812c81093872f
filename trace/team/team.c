#include "trace/team/team.h"

#include <stdio.h>

const struct team team_alone = {.size = 1};

void team_reduce(const struct team *team, uint64_t *values, size_t count, enum team_operation op)
{
    if (team->size > 1)
        team->reduce(team, values, count, op);
}

static bool has_failed(const struct team *team)
{
    return team->failure && team->failure(team);
}

static trace_status transport_failure(const struct team *team)
{
    return trace_fail("%s", team->failure(team));
}

trace_status team_agree(const struct team *team, trace_status status)
{
    uint64_t first_failed = status == TRACE_OK ? team->size : team->member;
    team_reduce(team, &first_failed, 1, TEAM_MIN);
    if (has_failed(team))
        return transport_failure(team);
    if (team->size == 1 || first_failed == team->size)
        return status;
    struct {
        trace_status status;
        char error[TRACE_ERROR_SIZE];
    } failure = {.status = status};
    snprintf(failure.error, sizeof failure.error, "%s", trace_error());
    team->broadcast(team, first_failed, &failure, sizeof failure);
    if (has_failed(team))
        return transport_failure(team);
    trace_set_error("%s", failure.error);
    return failure.status;
}

trace_status team_broadcast(const struct team *team, uint32_t root, byte_array *bytes)
{
    if (team->size == 1)
        return TRACE_OK;
    size_t size = bytes->count;
    team->broadcast(team, root, &size, sizeof size);
    TRACE_TRY(team_agree(team, array_reserve(bytes, size)));
    team->broadcast(team, root, bytes->items, size);
    if (has_failed(team))
        return transport_failure(team);
    bytes->count = size;
    return TRACE_OK;
}

trace_status team_exchange(const struct team *team, trace_status status,
                           const struct team_packet *packets, size_t count, team_receiver *receive,
                           void *context)
{
    if (status != TRACE_OK)
        count = 0;
    if (team->size > 1) {
        trace_status receiving = team->exchange(team, packets, count, receive, context);
        return team_agree(team, status == TRACE_OK ? receiving : status);
    }
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(receive(context, 0, packets[i].data, packets[i].size));
    return status;
}

trace_status team_gather(const struct team *team, team_packer *pack, team_receiver *absorb,
                         void *context)
{
    for (uint64_t step = 1; step < team->size; step *= 2) {
        bool sends = team->member % (2 * step) == step;
        byte_array packed = {0};
        trace_status status = sends ? pack(context, &packed) : TRACE_OK;
        struct team_packet packet = {team->member - step, packed.items, packed.count};
        status = team_exchange(team, status, &packet, sends, absorb, context);
        array_free(&packed);
        TRACE_TRY(status);
    }
    return TRACE_OK;
}

trace_status team_share(const struct team *team, team_packer *pack, team_receiver *absorb,
                        team_clearer *clear, void *context)
{
    TRACE_TRY(team_gather(team, pack, absorb, context));
    byte_array all = {0};
    trace_status status = team_agree(team, team->member == 0 ? pack(context, &all) : TRACE_OK);
    if (status == TRACE_OK)
        status = team_broadcast(team, 0, &all);
    if (status == TRACE_OK) {
        if (clear)
            clear(context);
        status = team_agree(team, absorb(context, 0, all.items, all.count));
    }
    array_free(&all);
    return status;
}

static trace_status pack_bytes(void *context, byte_array *packed)
{
    const byte_array *bytes = context;
    return bytes_append(packed, bytes->items, bytes->count);
}

static trace_status absorb_bytes(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    return bytes_append(context, data, size);
}

trace_status team_gather_bytes(const struct team *team, byte_array *bytes)
{
    return team_gather(team, pack_bytes, absorb_bytes, bytes);
}

#include "trace/analysis/mail.h"

#include <string.h>

enum { ITEMS_PER_ROUND = 1 << 15, ITEMS_PER_LOCATION = 64, BAGS_PER_CACHE_LINE = 3 };

struct delivery {
    mail_handler *handle;
    void *context;
};

/* Each thread's bags are padded, so that no two threads write to one cache line. */
static size_t bags_per_thread(const struct study *study)
{
    return (size_t)study->team->size + BAGS_PER_CACHE_LINE;
}

static size_t bag_count(const struct study *study)
{
    return study->threads * bags_per_thread(study);
}

static size_t padded(size_t size)
{
    return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

trace_status mail_open(struct mail *mail, const struct study *study)
{
    size_t count = bag_count(study);
    *mail =
        (struct mail){study, calloc(count, sizeof(byte_array)), calloc(count, sizeof(byte_array)),
                      calloc(count, sizeof(struct team_parcel))};
    return team_agree(study->team, mail->bags && mail->spare_bags && mail->parcels
                                       ? TRACE_OK
                                       : trace_no_memory());
}

void mail_close(struct mail *mail)
{
    for (size_t i = 0; mail->bags && mail->spare_bags && i < bag_count(mail->study); i++) {
        array_free(&mail->bags[i]);
        array_free(&mail->spare_bags[i]);
    }
    free(mail->bags);
    free(mail->spare_bags);
    free(mail->parcels);
    *mail = (struct mail){0};
}

void *mail_write(struct mail *mail, unsigned worker, uint32_t member, size_t size)
{
    byte_array *bag = &mail->bags[worker * bags_per_thread(mail->study) + member];
    size_t end = bag->count + sizeof(uint64_t) + padded(size);
    if (array_reserve(bag, end) != TRACE_OK)
        return NULL;
    uint64_t *header = (void *)(bag->items + bag->count);
    *header = size;
    bag->count = end;
    return header + 1;
}

trace_status mail_send(struct mail *mail, unsigned worker, uint32_t member, const void *letter,
                       size_t size)
{
    void *room = mail_write(mail, worker, member, size);
    if (!room)
        return TRACE_NO_MEMORY;
    memcpy(room, letter, size);
    return TRACE_OK;
}

static trace_status open_bag(void *context, uint32_t from, const void *data, size_t size)
{
    const struct delivery *delivery = context;
    for (size_t at = 0; at < size;) {
        const uint64_t *header = (const void *)((const uint8_t *)data + at);
        TRACE_TRY(delivery->handle(delivery->context, from, header + 1, *header));
        at += sizeof *header + padded(*header);
    }
    return TRACE_OK;
}

trace_status mail_deliver(struct mail *mail, mail_handler *handle, void *context)
{
    byte_array *full = mail->bags;
    mail->bags = mail->spare_bags;
    mail->spare_bags = full;
    size_t count = 0;
    for (size_t i = 0; i < bag_count(mail->study); i++) {
        if (full[i].count)
            mail->parcels[count++] = (struct team_parcel){i % bags_per_thread(mail->study),
                                                          full[i].items, full[i].count};
        full[i].count = 0;
    }
    struct delivery delivery = {handle, context};
    return team_exchange(mail->study->team, mail->parcels, count, open_bag, &delivery);
}

struct round mail_first_round(const struct mail *mail, uint64_t items)
{
    const struct study *study = mail->study;
    struct round round = {0, 1 + items /
                                     later(ITEMS_PER_ROUND, ITEMS_PER_LOCATION * study->locations)};
    team_reduce(study->team, &round.count, 1, TEAM_MAX);
    return round;
}

#include "pmpi/sources/io/file_totals.h"

#include "pmpi/record/call.h"
#include "pmpi/sources/io/descriptors.h"
#include "trace/base/array.h"

struct file_site *file_totals_find_site(struct file_totals *totals, struct thread *thread,
                                        struct file_site_key key)
{
    struct file_site *site = file_totals_probe(totals, key);
    if (site->key.function)
        return site;
    if (totals->site_count == COUNT_OF(totals->storage)) {
        file_totals_write(totals, thread);
        memset(totals->sites, 0, sizeof totals->sites);
        totals->site_count = 0;
        site = file_totals_probe(totals, key);
    }
    *site = (struct file_site){.key = key, .totals = totals->storage[totals->site_count++]};
    return site;
}

uint64_t file_site_flags(const struct file_site_key *key, unsigned flags)
{
    unsigned operation = key->function->operation;
    bool writes_through = key->file & FILE_IS_SYNCHRONOUS && !(flags & JOURNAL_FILE_BUFFERED) &&
                          (operation == JOURNAL_FILE_WRITE || operation == JOURNAL_FILE_FLUSH);
    return flags | (writes_through || key->function->traits & FILE_SYNCS ? JOURNAL_FILE_SYNCED : 0);
}

void file_total_write(struct thread *thread, const struct file_site_key *key, unsigned flags,
                      const struct file_total *total)
{
    call_close_polls(thread);
    uint64_t now = total->last > thread->calls.time ? total->last : thread->calls.time;
    const uint64_t numbers[] = {file_site_flags(key, flags),
                                total->bytes,
                                total->format_ticks,
                                total->count,
                                total->ticks,
                                now - total->first,
                                now - total->last};
    uint8_t list[COUNT_OF(numbers) * VARINT_MAX_SIZE], *end = list;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        end = varint_put(end, numbers[i]);
    stream_put_data(&thread->calls, JOURNAL_FILE_TOTALS, now,
                    FIELDS(key->function->region - 1, key->address, key->callers, key->file / 2,
                           key->function->operation),
                    list, end - list);
}

void file_totals_write(struct file_totals *totals, struct thread *thread)
{
    for (struct file_site *site; (site = totals->used); totals->used = site->next_used) {
        while (site->used) {
            unsigned index = __builtin_ctzll(site->used);
            site->used &= site->used - 1;
            file_total_write(thread, &site->key,
                             site->flags | (index % 2 ? JOURNAL_FILE_BUFFERED : 0),
                             &site->totals[index]);
        }
    }
}

#include "trace/merge/post.h"

enum { OUTBOX_BYTES = 1 << 19 };

struct post post_start(const struct team *team, size_t item_size, post_handler *handle,
                       void *context)
{
    return (struct post){
        .team = team, .item_size = item_size, .handle = handle, .context = context};
}

static trace_status receive(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct post *post = context;
    for (size_t at = 0; at < size && post->status == TRACE_OK; at += post->item_size)
        post->status = post->handle(post->context, (const char *)data + at);
    return TRACE_OK;
}

static void empty_bags(struct post *post)
{
    for (size_t i = 0; i < post->bags.count; i++)
        array_free(&post->bags.items[i].items);
    array_free(&post->bags);
    map_free(&post->bag_numbers);
    post->held = 0;
}

/* Returns whether another round is needed. */
static bool deliver(struct post *post, bool finished)
{
    struct team_parcel *parcels = calloc(post->bags.count + 1, sizeof *parcels);
    size_t count = parcels ? post->bags.count : 0;
    if (!parcels)
        post->status = trace_no_memory();
    for (size_t i = 0; i < count; i++) {
        const struct post_bag *bag = &post->bags.items[i];
        parcels[i] = (struct team_parcel){bag->member, bag->items.items, bag->items.count};
    }
    trace_status status = team_exchange(post->team, parcels, count, receive, post);
    free(parcels);
    empty_bags(post);
    if (status != TRACE_OK) {
        post->status = status;
        post->over = true;
        return false;
    }
    uint64_t unfinished = !finished;
    team_reduce(post->team, &unfinished, 1, TEAM_MAX);
    return unfinished;
}

static trace_status put_in_bag(struct post *post, uint32_t member, const void *item)
{
    uint64_t number = map_get(&post->bag_numbers, member);
    if (number == MAP_ABSENT) {
        number = post->bags.count;
        TRACE_TRY(array_push(&post->bags, (struct post_bag){.member = member}));
        TRACE_TRY(map_put(&post->bag_numbers, member, number));
    }
    post->held += post->item_size;
    return bytes_append(&post->bags.items[number].items, item, post->item_size);
}

void post_send(struct post *post, uint32_t member, const void *item)
{
    if (post->status != TRACE_OK)
        return;
    post->status = member == post->team->member ? post->handle(post->context, item)
                                                : put_in_bag(post, member, item);
    if (post->held >= OUTBOX_BYTES)
        deliver(post, false);
}

trace_status post_finish(struct post *post, trace_status status)
{
    while (!post->over && post->team->size > 1 && deliver(post, true))
        continue;
    empty_bags(post);
    return team_agree(post->team, status == TRACE_OK ? post->status : status);
}

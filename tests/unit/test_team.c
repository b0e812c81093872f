/* Batches and streams between the members of a team of threads. */
#include "tests/unit/unit.h"
#include "trace/team/batch.h"
#include "trace/team/team_threads.h"

/* A stream's items fill its buffers several times. cmocka's assertions are for one thread only. */
enum { MEMBERS = 3, ITEMS = 100000 };

struct item {
    uint32_t from, number;
};

struct receiver {
    struct batch *batch;
    uint32_t counts[MEMBERS], fails_at;
};

static trace_status count_in_order(void *context, const void *data)
{
    struct receiver *receiver = context;
    const struct item *item = data;
    if (item->number != receiver->counts[item->from]++ || item->number == receiver->fails_at)
        return trace_fail("item %u from %u", item->number, item->from);
    return TRACE_OK;
}

/* Member m sends m * ITEMS to everyone, so that some have finished while others still send. */
static trace_status stream_items(const struct team *team, void *context)
{
    struct receiver *own = (struct receiver *)context + team->member;
    struct batch_stream stream = batch_stream_start(team, sizeof(struct item), count_in_order, own);
    for (uint32_t i = 0; i < team->member * ITEMS; i++)
        for (uint32_t to = 0; to < team->size; to++)
            batch_stream_send(&stream, to, &(struct item){team->member, i});
    return batch_stream_finish(&stream, TRACE_OK);
}

static void a_stream_delivers_everything_in_order(void **state)
{
    (void)state;
    struct receiver receivers[MEMBERS] = {{.fails_at = ~0U}, {.fails_at = ~0U}, {.fails_at = ~0U}};
    assert_int_equal(team_run_threads(MEMBERS, stream_items, receivers), TRACE_OK);
    for (uint32_t to = 0; to < MEMBERS; to++)
        for (uint32_t from = 0; from < MEMBERS; from++)
            assert_int_equal(receivers[to].counts[from], from * ITEMS);
}

static void a_failure_in_a_stream_reaches_member_0_and_blocks_nobody(void **state)
{
    (void)state;
    struct receiver receivers[MEMBERS] = {
        {.fails_at = ~0U}, {.fails_at = ITEMS}, {.fails_at = ~0U}};
    assert_int_equal(team_run_threads(MEMBERS, stream_items, receivers), TRACE_FAILED);
    assert_string_equal(trace_error(), "item 100000 from 2");
}

static trace_status reply_with_size(void *context, const void *item)
{
    (void)item;
    struct batch *batch = ((struct receiver *)context)->batch;
    struct item reply = {batch->team->member, batch->item_size};
    return batch_send(batch, 0, batch->sender, &reply, sizeof reply);
}

/* Items of every size from 0 up go to the next member, whose replies count them. */
static trace_status ask_neighbour(const struct team *team, void *context)
{
    struct batch batch;
    struct receiver *own = (struct receiver *)context + team->member;
    *own = (struct receiver){&batch, .fails_at = ~0U};
    trace_status status = batch_open(&batch, team, 2);
    for (size_t size = 0; size < 50 && status == TRACE_OK; size++)
        status = batch_send(&batch, 0, (team->member + 1) % team->size, (char[50]){0}, size);
    status = team_agree(team, status);
    if (status == TRACE_OK)
        status = batch_deliver(&batch, reply_with_size, own);
    if (status == TRACE_OK)
        status = batch_deliver(&batch, count_in_order, own);
    batch_close(&batch);
    return status;
}

static void a_handler_replies_in_the_next_delivery(void **state)
{
    (void)state;
    for (uint32_t size = 1; size <= MEMBERS; size++) {
        struct receiver receivers[MEMBERS];
        assert_int_equal(team_run_threads(size, ask_neighbour, receivers), TRACE_OK);
        for (uint32_t member = 0; member < size; member++)
            assert_int_equal(receivers[member].counts[(member + 1) % size], 50);
    }
}

static trace_status pack_list(void *list, byte_array *packed)
{
    return bytes_append(packed, ((byte_array *)list)->items, ((byte_array *)list)->count);
}

static trace_status absorb_list(void *list, uint32_t from, const void *data, size_t size)
{
    (void)from;
    return bytes_append(list, data, size);
}

static void clear_list(void *list)
{
    ((byte_array *)list)->count = 0;
}

static trace_status share_letter(const struct team *team, void *lists)
{
    byte_array *own = (byte_array *)lists + team->member;
    TRACE_TRY(team_agree(team, array_push(own, 'a' + team->member)));
    return team_share(team, pack_list, absorb_list, clear_list, own);
}

static void sharing_gives_all_members_the_same_state(void **state)
{
    (void)state;
    for (uint32_t size = 1; size <= 7; size++) {
        byte_array lists[7] = {0};
        assert_int_equal(team_run_threads(size, share_letter, lists), TRACE_OK);
        for (uint32_t member = 0; member < size; member++) {
            assert_int_equal(lists[member].count, size);
            assert_memory_equal(lists[member].items, "abcdefg", size);
            array_free(&lists[member]);
        }
    }
}

static void every_rank_lies_in_the_range_of_its_owner(void **state)
{
    (void)state;
    for (struct team team = {.size = 1}; team.size < 20; team.size++) {
        for (uint32_t rank = 0, ranks = 13; rank < ranks; rank++) {
            uint32_t owner = team_owner(&team, ranks, rank);
            assert_in_range(rank, team_first_rank(&team, ranks, owner),
                            team_first_rank(&team, ranks, owner + 1) - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_delivers_everything_in_order),
        cmocka_unit_test(a_failure_in_a_stream_reaches_member_0_and_blocks_nobody),
        cmocka_unit_test(a_handler_replies_in_the_next_delivery),
        cmocka_unit_test(sharing_gives_all_members_the_same_state),
        cmocka_unit_test(every_rank_lies_in_the_range_of_its_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

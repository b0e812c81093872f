/*
 * A libFuzzer target for all that reads journals and packs. An input is a pack or, after a first
 * byte of options, files with FILE_BREAK between them. Checksums are corrected unless the options
 * say otherwise, since a mutation that they catch gets no further.
 */
#include <sys/stat.h>
#include <zlib.h>

#include "tests/fuzz/fuzz.h"
#include "trace/folder/columns.h"
#include "trace/folder/merge.h"
#include "trace/journal/journal.h"

enum { KEEP_CHECKSUMS = 1, MOST_RANKS = 4 };
enum { PACK_HEADER_SIZE = 24, PIECE_HEADER_SIZE = 64 };

static void store_checksum(uint8_t *at, size_t size)
{
    uint32_t checksum = crc32(0, at + sizeof checksum, size - sizeof checksum);
    memcpy(at, &checksum, sizeof checksum);
}

static void fix_journal_checksums(uint8_t *bytes, size_t size)
{
    struct journal_header header;
    struct journal_block block;
    if (size < sizeof header)
        return;
    memcpy(&header, bytes, sizeof header);
    header.ranks = header.ranks > MOST_RANKS ? MOST_RANKS : header.ranks;
    memcpy(bytes, &header, sizeof header);
    size_t checksum = offsetof(struct journal_header, checksum);
    store_checksum(bytes + checksum, sizeof header - checksum);
    checksum = offsetof(struct journal_block, checksum);
    for (size_t at = sizeof header; at + sizeof block <= size; at++) {
        memcpy(&block, bytes + at, sizeof block);
        if (block.magic == JOURNAL_BLOCK_MAGIC && block.size <= size - at - sizeof block)
            store_checksum(bytes + at + checksum, sizeof block + block.size - checksum);
    }
}

static void fix_pack_checksums(uint8_t *bytes, size_t size)
{
    uint32_t stored;
    for (size_t at = PACK_HEADER_SIZE; at + PIECE_HEADER_SIZE <= size;
         at += PIECE_HEADER_SIZE + (size_t)stored) {
        memcpy(&stored, bytes + at + sizeof stored, sizeof stored);
        if (stored <= size - at - PIECE_HEADER_SIZE)
            store_checksum(bytes + at, PIECE_HEADER_SIZE + stored);
    }
}

static void check_columns(const uint8_t *bytes, size_t size)
{
    struct columns columns = {0};
    byte_array joined = {0};
    size_t taken;
    if (columns_split(&columns, (struct span){bytes, bytes + size}, true, &taken) != TRACE_OK ||
        taken != size || columns_join(&columns, size, &joined) != TRACE_OK ||
        (size && memcmp(joined.items, bytes, size) != 0))
        abort();
    columns_free(&columns);
    array_free(&joined);
}

static void write_journals(uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"0.journal", "1.journal", "1.live", "2.journal", "places"};
    char path[PATH_MAX];
    uint8_t *at = bytes + 1, *end = bytes + size;
    mkdir("run/" JOURNAL_FOLDER, 0777);
    for (size_t i = 0; i < COUNT_OF(names) && at < end; i++) {
        size_t length = fuzz_file_length(at, end), step = fuzz_next_file(at, end) - at;
        if (!(bytes[0] & KEEP_CHECKSUMS) && strstr(names[i], JOURNAL_SUFFIX))
            fix_journal_checksums(at, length);
        check_columns(at, length);
        fuzz_write_file(file_join(path, "run/" JOURNAL_FOLDER, names[i]), at, length);
        at += step;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct merge_driver driver = {.team = &team_alone, .threads = 1};
    struct merge_result result;
    uint8_t *bytes = size ? malloc(size) : NULL;
    if (!bytes)
        return 0;
    memcpy(bytes, data, size);
    file_remove_tree("run");
    mkdir("run", 0777);
    if (size > PACK_HEADER_SIZE && memcmp(bytes, "mpitpack", strlen("mpitpack")) == 0) {
        fix_pack_checksums(bytes, size);
        fuzz_write_file("run/input.pack", bytes, size);
        merge_pack_into("run/input.pack", "run", false, &driver, &result);
    } else {
        write_journals(bytes, size);
        merge_folder(&(struct merge_request){.directory = "run"}, &driver, &result);
    }
    free(bytes);
    return 0;
}

#include "trace/folder/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/base/files.h"
#include "trace/folder/columns.h"
#include "trace/merge/definitions/source_lines.h"

#define PACK_MAGIC "mpitpack"

enum { PIECE_SIZE = 4 << 20, NAME_SIZE = 40 };

/* A rank holds a piece three times over. This takes a journal of summary mode whole. */
enum { COLLECTED_PIECE_SIZE = (1 << 20) + JOURNAL_SLOT_SIZE };

struct pack_header {
    char magic[8];
    uint32_t version, start_time;
    uint64_t run;
};

/* Followed by the columns: each one's number, size and compressed size, and its zlib stream. */
struct pack_piece {
    uint32_t checksum;    /* CRC-32 of the rest of this header and of what follows */
    uint32_t stored_size; /* of what follows */
    uint64_t offset;      /* in the file; in the end mark, the number of pieces */
    uint64_t size;
    char name[NAME_SIZE]; /* empty in the end mark */
};

static uint32_t piece_checksum(const uint8_t *whole, size_t size)
{
    return crc32_z(0, whole + sizeof(uint32_t), size - sizeof(uint32_t));
}

bool pack_identify(const char *path, struct pack_origin *origin)
{
    struct pack_header header = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    (void)file_read_at(file, &header, sizeof header, 0);
    close(file);
    if (origin)
        *origin = (struct pack_origin){header.run, header.start_time};
    return memcmp(header.magic, PACK_MAGIC, sizeof header.magic) == 0;
}

static trace_status append(struct pack_writer *writer, const void *data, size_t size, bool is_piece)
{
    pthread_mutex_lock(&writer->lock);
    writer->size += size;
    writer->pieces += is_piece;
    trace_status status = writer->file < 0 ? bytes_append(&writer->collected, data, size)
                          : file_write(writer->file, data, size)
                              ? TRACE_OK
                              : trace_fail("cannot write %s: %s", writer->path, strerror(errno));
    pthread_mutex_unlock(&writer->lock);
    return status;
}

void pack_start_collecting(struct pack_writer *writer, const char *path)
{
    *writer = (struct pack_writer){.path = path, .file = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
}

trace_status pack_start(struct pack_writer *writer, int file, const char *path,
                        struct pack_origin origin)
{
    pack_start_collecting(writer, path);
    writer->file = file;
    return pack_add_header(writer, origin);
}

trace_status pack_add_header(struct pack_writer *writer, struct pack_origin origin)
{
    struct pack_header header = {
        .version = PACK_VERSION, .start_time = origin.start_time, .run = origin.run};
    memcpy(header.magic, PACK_MAGIC, sizeof header.magic);
    return append(writer, &header, sizeof header, false);
}

/* A column that compression would not shrink is stored as it is, with a compressed size of zero. */
static trace_status store_column(unsigned number, const byte_array *column, int level,
                                 byte_array *scratch, byte_array *stored)
{
    enum { WORTH_COMPRESSING = 32 };
    uLongf size = column->count;
    TRACE_TRY(array_reserve(scratch, size));
    if (size < WORTH_COMPRESSING ||
        compress2(scratch->items, &size, column->items, size, level) != Z_OK)
        size = 0;
    TRACE_TRY(varint_append(stored, number));
    TRACE_TRY(varint_append(stored, column->count));
    TRACE_TRY(varint_append(stored, size));
    return size ? bytes_append(stored, scratch->items, size)
                : bytes_append(stored, column->items, column->count);
}

static trace_status add_piece(struct pack_writer *writer, const char *name, uint64_t offset,
                              struct span bytes, bool last, size_t *taken)
{
    struct pack_piece piece = {.offset = offset};
    struct columns columns = {0};
    byte_array stored = {0}, scratch = {0};
    int level = writer->file < 0 ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION;
    trace_status status = snprintf(piece.name, NAME_SIZE, "%s", name) < NAME_SIZE
                              ? bytes_append(&stored, &piece, sizeof piece)
                              : trace_fail("the name %s is too long for a pack", name);
    if (status == TRACE_OK)
        status = columns_split(&columns, bytes, last, taken);
    for (unsigned i = 0; i < COLUMNS && status == TRACE_OK; i++)
        if (columns.bytes[i].count)
            status = store_column(i, &columns.bytes[i], level, &scratch, &stored);
    if (status == TRACE_OK) {
        piece.size = *taken;
        piece.stored_size = stored.count - sizeof piece;
        memcpy(stored.items, &piece, sizeof piece);
        piece.checksum = piece_checksum(stored.items, stored.count);
        memcpy(stored.items, &piece, sizeof piece);
        status = append(writer, stored.items, stored.count, true);
    }
    columns_free(&columns);
    array_free(&scratch);
    array_free(&stored);
    return status;
}

static trace_status add_bytes(struct pack_writer *writer, const char *name, const byte_array *bytes)
{
    for (size_t offset = 0, taken; offset < bytes->count; offset += taken) {
        size_t size = bytes->count - offset < PIECE_SIZE ? bytes->count - offset : PIECE_SIZE;
        const uint8_t *at = bytes->items + offset;
        TRACE_TRY(add_piece(writer, name, offset, (struct span){at, at + size}, true, &taken));
    }
    return TRACE_OK;
}

trace_status pack_add_source_lines(struct pack_writer *writer, const struct source_lines *lines)
{
    byte_array bytes = {0};
    trace_status status = source_lines_save(lines, &bytes);
    if (status == TRACE_OK)
        status = add_bytes(writer, JOURNAL_FOLDER "/" SOURCE_LINES_FILE, &bytes);
    array_free(&bytes);
    return status;
}

static trace_status add_next_piece(struct pack_writer *writer, const struct journal_file *file,
                                   const char *folder, const char *name, uint64_t *offset,
                                   bool *is_last)
{
    ssize_t most = writer->file < 0 ? COLLECTED_PIECE_SIZE : PIECE_SIZE;
    uint8_t *buffer = malloc(most);
    if (!buffer)
        return trace_no_memory();
    size_t taken = 0;
    ssize_t size = journal_file_read(file, buffer, most, *offset);
    *is_last = size < most;
    trace_status status =
        size < 0 ? trace_fail("cannot read %s in %s: %s", basename(name), folder, strerror(errno))
                 : add_piece(writer, name, *offset, (struct span){buffer, buffer + size}, *is_last,
                             &taken);
    *offset += taken;
    free(buffer);
    return status;
}

trace_status pack_add_journal_piece(struct pack_writer *writer, const struct journal *journal,
                                    bool is_live, uint64_t *offset, bool *is_last)
{
    char name[PATH_MAX];
    journal_path(name, JOURNAL_FOLDER, journal->rank,
                 is_live ? JOURNAL_LIVE_SUFFIX : JOURNAL_SUFFIX);
    return add_next_piece(writer, is_live ? &journal->live_file : &journal->file, journal->folder,
                          name, offset, is_last);
}

trace_status pack_add_file(struct pack_writer *writer, const char *folder, const char *name)
{
    char path[PATH_MAX], parent[PATH_MAX];
    struct journal_file file = {
        .descriptor = open(file_join(path, folder, name), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.descriptor < 0)
        return trace_fail("cannot read %s: %s", path, strerror(errno));
    trace_status status = TRACE_OK;
    uint64_t offset = 0;
    file_parent(parent, path);
    for (bool is_last = false; status == TRACE_OK && !is_last;)
        status = add_next_piece(writer, &file, parent, name, &offset, &is_last);
    journal_file_close(&file);
    return status;
}

trace_status pack_finish(struct pack_writer *writer)
{
    struct pack_piece mark = {.offset = writer->pieces};
    mark.checksum = piece_checksum((const uint8_t *)&mark, sizeof mark);
    return append(writer, &mark, sizeof mark, false);
}

struct extraction {
    const char *path, *folder;
    int file;
    ARRAY(uint64_t) pieces; /* their offsets in the pack */
    uint64_t total_size;
    progress_callback *progress;
    atomic_size_t done;
};

static trace_status damaged(const struct extraction *pack, const char *how)
{
    return trace_fail("the pack %s is damaged: %s", pack->path, how);
}

/* One or two plain words, so that nothing lands outside the folder. */
static bool name_is_safe(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyz0123456789.";
    if (!memchr(name, 0, NAME_SIZE))
        return false;
    const char *rest = name + strspn(name, plain), *file = *rest == '/' ? rest + 1 : name;
    return rest > name && *name != '.' && *file && *file != '.' && !file[strspn(file, plain)];
}

static trace_status list_pieces(struct extraction *pack)
{
    struct pack_header header = {0};
    if (file_read_at(pack->file, &header, sizeof header, 0) < 0)
        return trace_fail("cannot read %s: %s", pack->path, strerror(errno));
    if (header.version > PACK_VERSION)
        return trace_fail("%s has format version %u, and this mpitrace reads up to %d: use the "
                          "newer mpitrace that wrote it",
                          pack->path, header.version, PACK_VERSION);
    struct pack_piece piece;
    for (uint64_t offset = sizeof header;; offset += sizeof piece + piece.stored_size) {
        if (file_read_at(pack->file, &piece, sizeof piece, offset) != sizeof piece)
            return damaged(pack, "its end is missing");
        if (!piece.name[0])
            return piece.offset == pack->pieces.count ? TRACE_OK
                                                      : damaged(pack, "parts are missing");
        if (!name_is_safe(piece.name) || piece.size > PIECE_SIZE ||
            piece.stored_size > 3 * PIECE_SIZE || piece.offset > pack->total_size)
            return damaged(pack, "a part has a senseless header");
        pack->total_size += piece.size;
        TRACE_TRY(array_push(&pack->pieces, offset));
    }
}

static trace_status load_columns(struct span stored, size_t piece_size, struct columns *columns)
{
    uint64_t room = 3 * (uint64_t)piece_size + VARINT_MAX_SIZE;
    while (stored.at < stored.end) {
        uint64_t number, size, compressed;
        if (!varint_read(&stored, &number) || !varint_read(&stored, &size) ||
            !varint_read(&stored, &compressed) || number >= COLUMNS || size == 0 || size > room ||
            (compressed ? compressed : size) > (uint64_t)(stored.end - stored.at))
            return trace_fail("a column has a senseless header");
        byte_array *column = &columns->bytes[number];
        TRACE_TRY(array_reserve(column, size));
        uLongf found = size;
        if (!compressed)
            memcpy(column->items, stored.at, size);
        else if (uncompress(column->items, &found, stored.at, compressed) != Z_OK)
            return trace_fail("a column cannot be decompressed");
        column->count = found;
        room -= size;
        stored.at += compressed ? compressed : size;
    }
    return TRACE_OK;
}

static trace_status read_piece(const struct extraction *pack, uint64_t offset,
                               struct pack_piece *piece, byte_array *bytes)
{
    byte_array stored = {0};
    struct columns columns = {0};
    if (file_read_at(pack->file, piece, sizeof *piece, offset) != sizeof *piece)
        return damaged(pack, "its end is missing");
    ssize_t size = sizeof *piece + piece->stored_size;
    TRACE_TRY(array_reserve(&stored, (size_t)size));
    trace_status status = file_read_at(pack->file, stored.items, size, offset) == size &&
                                  piece_checksum(stored.items, size) == piece->checksum &&
                                  name_is_safe(piece->name)
                              ? TRACE_OK
                              : trace_fail("a checksum is wrong");
    if (status == TRACE_OK)
        status = load_columns((struct span){stored.items + sizeof *piece, stored.items + size},
                              piece->size, &columns);
    if (status == TRACE_OK)
        status = columns_join(&columns, piece->size, bytes);
    columns_free(&columns);
    array_free(&stored);
    return status == TRACE_FAILED ? damaged(pack, trace_error()) : status;
}

static trace_status write_piece(const char *folder, const struct pack_piece *piece,
                                const byte_array *bytes)
{
    char path[PATH_MAX];
    file_join(path, folder, piece->name);
    if (strchr(piece->name, '/') && path[0]) {
        char *slash = strrchr(path, '/');
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    bool written = file >= 0 && file_write_at(file, bytes->items, bytes->count, piece->offset);
    if ((file >= 0 && close(file) != 0) || !written)
        return trace_fail("cannot write %s: %s", path, strerror(errno));
    return TRACE_OK;
}

static trace_status extract_piece(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct extraction *pack = context;
    struct pack_piece piece;
    byte_array bytes = {0};
    trace_status status = read_piece(pack, pack->pieces.items[index], &piece, &bytes);
    if (status == TRACE_OK)
        status = write_piece(pack->folder, &piece, &bytes);
    array_free(&bytes);
    if (pack->progress)
        pack->progress("unpacking", ++pack->done, pack->pieces.count);
    return status;
}

trace_status pack_extract(const char *path, const char *folder, unsigned threads,
                          progress_callback *progress)
{
    enum { MOST_THREADS = 32 };
    struct extraction pack = {.path = path,
                              .folder = folder,
                              .file = open(path, O_RDONLY | O_CLOEXEC),
                              .progress = progress};
    if (pack.file < 0)
        return trace_fail("cannot read %s: %s", path, strerror(errno));
    trace_status status = list_pieces(&pack);
    if (status == TRACE_OK)
        status = workers_run(threads < MOST_THREADS ? threads : MOST_THREADS, pack.pieces.count,
                             extract_piece, &pack);
    array_free(&pack.pieces);
    close(pack.file);
    return status;
}

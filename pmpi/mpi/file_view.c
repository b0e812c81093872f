#include "pmpi/mpi/file_view.h"

#include <limits.h>
#include <string.h>

#include "pmpi/mpi/bytes.h"

/* Open MPI holds the position within a filetype in an int. It finds an offset by going through the
 * filetype's blocks, which, unlike ROMIO, it does not do for a transfer at the individual pointer.
 */
#ifdef OPEN_MPI
static const MPI_Count LARGEST_FILETYPE = INT_MAX;
static const bool limits_searches = true;
#else
static const MPI_Count LARGEST_FILETYPE = INT64_MAX;
static const bool limits_searches = false;
#endif

/* What setting a view and each transfer add to the search credit. */
enum { CREDIT_PER_VIEW_ETYPE = 128, CREDIT_PER_TRANSFER = 1024, CREDIT_PER_ETYPE = 16 };

static MPI_Offset query_position(const struct file_view *view)
{
    MPI_Offset position;
    bool may_ask = !view->is_sequential && view->last_position >= 0;
    return may_ask && PMPI_File_get_position(view->handle, &position) == MPI_SUCCESS
               ? position
               : OFFSET_UNKNOWN;
}

static MPI_Offset offset_of(const struct file_view *view, MPI_Offset position)
{
    MPI_Offset offset;
    if (position < 0 || position > view->last_position)
        return OFFSET_UNKNOWN;
    if (view->is_contiguous)
        return view->displacement + position * view->etype_size;
    return PMPI_File_get_byte_offset(view->handle, position, &offset) == MPI_SUCCESS
               ? offset
               : OFFSET_UNKNOWN;
}

/* Keeps the searches in proportion to the program's own work. A block has at least one etype. */
static bool pay_for_search(struct file_view *view, MPI_Offset position, uint64_t etypes)
{
    if (!limits_searches || view->is_contiguous)
        return true;
    uint64_t cost = position % view->filetype_etypes;
    view->search_credit += CREDIT_PER_TRANSFER + CREDIT_PER_ETYPE * etypes;
    if (cost > view->search_credit)
        return false;
    view->search_credit -= cost;
    return true;
}

static void set_positions(struct file_view *view, MPI_Offset position)
{
    view->positions[POINTER_INDIVIDUAL] = position;
    view->positions[POINTER_SHARED] = view->has_one_rank ? position : OFFSET_UNKNOWN;
}

struct file_view file_view_open(MPI_File handle, int access, uint32_t ranks)
{
    struct file_view view = {.handle = handle,
                             .etype_size = 1,
                             .last_position = INT64_MAX - 1,
                             .is_contiguous = true,
                             .is_sequential = access & MPI_MODE_SEQUENTIAL,
                             .has_one_rank = ranks == 1};
    set_positions(&view, access & MPI_MODE_APPEND ? query_position(&view) : 0);
    return view;
}

void file_view_set(struct file_view *view, MPI_Offset displacement, MPI_Datatype etype,
                   MPI_Datatype filetype, const char *representation)
{
    MPI_Count size = bytes_query_type_size(filetype), start = 0, extent = 0, first = 0, span = 0;
    if (size) {
        PMPI_Type_get_extent_x(filetype, &start, &extent);
        PMPI_Type_get_true_extent_x(filetype, &first, &span);
    }
    view->displacement = displacement;
    view->etype_size = bytes_query_type_size(etype);
    view->is_contiguous = size == extent && size == span && start == 0 && first == 0 &&
                          representation && strcasecmp(representation, "native") == 0;
    /* ROMIO divides by the number of etypes in the filetype. */
    bool is_usable = displacement >= 0 && view->etype_size > 0 && size >= view->etype_size &&
                     extent > 0 &&
                     (view->is_contiguous || (!view->is_sequential && size <= LARGEST_FILETYPE));
    view->last_position = is_usable
                              ? (INT64_MAX - displacement) / 2 / (extent > size ? extent : size) *
                                    (size / view->etype_size)
                              : OFFSET_UNKNOWN;
    view->filetype_etypes = is_usable ? size / view->etype_size : 0;
    view->search_credit = CREDIT_PER_VIEW_ETYPE * (uint64_t)view->filetype_etypes;
    set_positions(view, 0);
}

MPI_Offset file_view_seek(struct file_view *view, enum file_pointer pointer, MPI_Offset distance,
                          int whence, bool wants_offset)
{
    MPI_Offset *position = &view->positions[pointer];
    if (whence == MPI_SEEK_SET)
        *position = distance;
    else if (whence == MPI_SEEK_CUR && *position >= 0 && pointer == POINTER_SHARED)
        *position += distance;
    else
        *position = pointer == POINTER_SHARED ? OFFSET_UNKNOWN : query_position(view);
    MPI_Offset offset = wants_offset ? offset_of(view, *position) : OFFSET_UNKNOWN;
    if (pointer == POINTER_SHARED && !view->has_one_rank)
        *position = OFFSET_UNKNOWN;
    return offset;
}

MPI_Offset file_view_transfer(struct file_view *view, struct file_start start, uint64_t bytes,
                              bool wants_offset)
{
    if (start.pointer == POINTER_NONE)
        return wants_offset ? offset_of(view, start.position) : OFFSET_UNKNOWN;
    /*
     * After a short read only the MPI knows where the pointer is. But in a view with holes ROMIO
     * finds that by walking from the start of the file, and such reads move it by their full size.
     */
    MPI_Offset position = view->positions[start.pointer];
    if (start.pointer == POINTER_INDIVIDUAL && (view->is_contiguous || position < 0))
        position = wants_offset || !view->is_contiguous ? query_position(view) : OFFSET_UNKNOWN;
    view->positions[start.pointer] = OFFSET_UNKNOWN;
    if (position < 0 || position > view->last_position)
        return OFFSET_UNKNOWN;
    uint64_t etypes = bytes / view->etype_size;
    view->positions[start.pointer] = (MPI_Offset)(position + etypes);
    return wants_offset &&
                   (start.pointer == POINTER_SHARED || pay_for_search(view, position, etypes))
               ? offset_of(view, position)
               : OFFSET_UNKNOWN;
}

void file_view_forget_positions(struct file_view *view)
{
    set_positions(view, OFFSET_UNKNOWN);
}

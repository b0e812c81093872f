#include "trace/diagnosis/file_remedies.h"

#include <fnmatch.h>
#include <string.h>

#include "trace/diagnosis/remedies.h"

/* Further problems, numbered after the costs. */
enum { FILE_SYNCED_WRITES = IO_COSTS, FILE_READS_TO_WRITE, FILE_FEW_RANKS };

enum direction { EITHER, READING, WRITING };

#define OUTPUT "(standard [oe]*"
#define INPUT "(standard input)"
#define ANY "*"
#define HDF5 "@(hdf5|netcdf|h5py)"

/*
 * The first that fits is taken. `means` is a pattern for a standard stream, or else the library
 * that the user called, "python" for a script's own call, or the interface.
 */
static const struct file_remedy {
    int problem;
    enum direction direction;
    const char *means, *text;
} remedies[] = {
    {IO_FORMAT, EITHER, OUTPUT, "Print less, or put the data into a binary file."},
    {IO_FORMAT, EITHER, "Fortran",
     "Use an unformatted file (form='unformatted', access='stream') with whole arrays in each "
     "statement, or a format such as HDF5."},
    {IO_FORMAT, WRITING, "stdio", "Write whole arrays with fwrite, or use a format such as HDF5."},
    {IO_FORMAT, READING, "stdio",
     "Convert the file to binary once, and read whole arrays with fread."},
    {IO_FORMAT, EITHER, "C++",
     "Move whole arrays with the stream's read or write, or use a format such as HDF5."},
    {IO_FORMAT, EITHER, ANY, "Use a binary format."},

    {FILE_SYNCED_WRITES, EITHER, ANY,
     "The file is opened with O_SYNC or O_DSYNC, so each write waits: open it without, and call "
     "fsync once at the end if the data must be on the disk by then."},
    {IO_SYNC, EITHER, ANY,
     "Sync less often: only where the data must survive a crash of the node, as at the end of a "
     "checkpoint."},

    {IO_OPEN, EITHER, "(failed opens)",
     "These files cannot be opened: look in fewer places, or remember which are missing."},
    {IO_OPEN, EITHER, ANY, "Keep the file open between the steps, or use fewer and larger files."},

    {IO_FLUSH, EITHER, "C++", "Flush less often: end lines with '\\n', not with std::endl."},
    {IO_FLUSH, EITHER, ANY, "Flush less often."},

    {IO_TINY, EITHER, OUTPUT, "Print less, or into a file of the program's own."},
    {IO_TINY, EITHER, HDF5,
     "Move larger selections in each call, use larger chunks and fewer objects, and flush less "
     "often."},
    {IO_TINY, EITHER, "numpy", "Move whole arrays in binary, with numpy.save and numpy.load."},
    {IO_TINY, EITHER, "python",
     "Move more in each call, and neither flush the file nor open it with buffering=0."},
    {IO_TINY, EITHER, "Fortran", "Put whole arrays into each statement, not single elements."},
    {IO_TINY, WRITING, "POSIX", "Collect the data in a buffer, and write a megabyte at a time."},
    {IO_TINY, READING, "POSIX", "Read a megabyte at a time, and take the pieces from that."},
    {IO_TINY, EITHER, "stdio",
     "Move whole arrays in each call, and give the stream a large buffer with setvbuf."},
    {IO_TINY, EITHER, ANY, "Move more in each call."},

    {FILE_READS_TO_WRITE, EITHER, ANY,
     "The library reads in order to write, as when a selection is strided or covers only parts of "
     "chunks: write contiguous slabs, or whole chunks."},

    {IO_TRANSFER, EITHER, HDF5,
     "If that is more than you asked for, make the selections contiguous or fit the chunks to "
     "them. If not, "
     "move less, or put the file on a faster or striped file system."},
    {IO_TRANSFER, EITHER, INPUT, "It waits for its input: read that from a file."},
    {IO_TRANSFER, EITHER, OUTPUT, "Print less, or into a file of the program's own."},
    {IO_TRANSFER, READING, ANY,
     "Read less or only once, or put the file on a faster or striped file system."},
    {IO_TRANSFER, EITHER, ANY,
     "Write less or less often, or put the file on a faster or striped file system."},

    {FILE_FEW_RANKS, EITHER, "(*", ""},
    {FILE_FEW_RANKS, EITHER, "hdf5",
     "If that is not enough, let each rank move its own part, with H5Pset_fapl_mpio and "
     "H5Sselect_hyperslab."},
    {FILE_FEW_RANKS, EITHER, "h5py",
     "If that is not enough, let each rank move its own slice, with driver='mpio'."},
    {FILE_FEW_RANKS, EITHER, "netcdf",
     "If that is not enough, let each rank move its own part, with nc_create_par or nc_open_par."},
    {FILE_FEW_RANKS, EITHER, ANY,
     "If that is not enough, let each rank move its own part, with MPI-IO or a file of its own."},
};

static const char *means_of(const struct model *model, const struct file_line_row *line)
{
    const struct file *file =
        line->main.file == NONE ? NULL : &model->defs.files.items[line->main.file];
    struct library_call call = library_call_of_site(model, line->site);
    if (file && fnmatch("(@(standard|failed) *", file->name, FNM_EXTMATCH) == 0)
        return file->name;
    if (call.library)
        return call.library;
    if (call.caller != NONE &&
        model->defs.contexts.items[call.caller].module_kind == MODULE_KIND_SCRIPT)
        return "python";
    return file ? file->interface : "";
}

static const char *find(const struct model *model, const struct file_line_row *line, int problem)
{
    enum direction direction = line->sums.read_ticks > line->sums.write_ticks ? READING : WRITING;
    const char *means = means_of(model, line);
    for (const struct file_remedy *at = remedies; at < remedies + COUNT_OF(remedies); at++)
        if (at->problem == problem && (at->direction == EITHER || at->direction == direction) &&
            fnmatch(at->means, means, FNM_EXTMATCH) == 0)
            return at->text;
    return "";
}

bool file_line_reads_to_write(const struct model *model, const struct file_line_row *line)
{
    struct library_call call = library_call_of_site(model, line->site);
    return line->sums.reads && call.function && fnmatch(HDF5, call.library, FNM_EXTMATCH) == 0 &&
           fnmatch("*@(write|put|setitem)*", call.function, FNM_EXTMATCH) == 0;
}

bool file_line_may_hide_text(const struct model *model, const struct file_line_row *line)
{
    return !line->sums.format_ticks &&
           fnmatch("@(Fortran|" HDF5 ")", means_of(model, line), FNM_EXTMATCH) != 0;
}

const char *file_remedy_for(const struct model *model, const struct file_line_row *line,
                            enum io_cost cost)
{
    if ((cost == IO_TINY || cost == IO_TRANSFER) && file_line_reads_to_write(model, line))
        return find(model, line, FILE_READS_TO_WRITE);
    return find(model, line, cost == IO_SYNC && line->sums.writes ? FILE_SYNCED_WRITES : (int)cost);
}

const char *file_remedy_for_sharing(const struct model *model, const struct file_line_row *line)
{
    return find(model, line, FILE_FEW_RANKS);
}

/*
 * faulty_fs SERVER MOUNT CONTROL SECONDS: shows the folder SERVER at MOUNT through FUSE, in a mount
 * namespace of its own. It prints "mounted", and ends when its standard input does, or after
 * SECONDS. That fails whatever still waits for it, and the mount goes with the namespace.
 *
 * Files in the folder CONTROL steer it while it runs:
 *   delay                        the microseconds that each request takes
 *   read, write, close, fsync    "ERRNO PATTERN": that operation fails on the paths that match
 * It appends to CONTROL/log a line "PROCESS REQUEST" for each request of the kernel, and
 * "0 hidden PATH" for each file that is unlinked while open. As on NFS, such a file lives on under
 * another name, which cannot be removed.
 */
#define _GNU_SOURCE 1
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <fuse3/fuse.h>
#include <fuse3/fuse_lowlevel.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define HIDDEN "/.fuse_hidden"

static int server, control, log_file;

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int result_of(long value)
{
    return value < 0 ? -errno : (int)value;
}

static void read_text(int folder, const char *name, char *text, size_t capacity)
{
    int file = openat(folder, name, O_RDONLY);
    ssize_t size = file < 0 ? 0 : read(file, text, capacity - 1);
    text[size > 0 ? size : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* The negative errno with which this operation is to fail, or 0. */
static int failure(const char *operation, const char *path)
{
    char text[256], *pattern;
    read_text(control, operation, text, sizeof text);
    long error = strtol(text, &pattern, 10);
    pattern[strcspn(pattern, "\n")] = '\0';
    return error && path && fnmatch(pattern + 1, path, 0) == 0 ? (int)-error : 0;
}

/* Attributes are cached until the file is written, so fstat() then waits for us, as on NFS. */
static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    connection->want &= ~(FUSE_CAP_SPLICE_READ | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS);
    config->use_ino = 1;
    config->entry_timeout = config->attr_timeout = 3600;
    return NULL;
}

static int on_getattr(const char *path, struct stat *facts, struct fuse_file_info *file)
{
    return result_of(file ? fstat(file->fh, facts)
                          : fstatat(server, relative(path), facts, AT_SYMLINK_NOFOLLOW));
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset, (void)file, (void)flags;
    DIR *folder = fdopendir(openat(server, relative(path), O_RDONLY));
    if (!folder)
        return -ENOENT;
    for (const struct dirent *entry; (entry = readdir(folder));)
        fill(buffer, entry->d_name, &(struct stat){.st_ino = entry->d_ino}, 0, 0);
    return closedir(folder);
}

static int on_mkdir(const char *path, mode_t mode)
{
    return result_of(mkdirat(server, relative(path), mode));
}

static int on_rmdir(const char *path)
{
    return result_of(unlinkat(server, relative(path), AT_REMOVEDIR));
}

static int on_unlink(const char *path)
{
    return result_of(unlinkat(server, relative(path), 0));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    if (strstr(from, HIDDEN))
        return -EBUSY;
    if (strstr(to, HIDDEN))
        dprintf(log_file, "0 hidden %s\n", from);
    return result_of(renameat2(server, relative(from), server, relative(to), flags));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
    (void)file;
    return result_of(fchmodat(server, relative(path), mode, 0));
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int descriptor = openat(server, relative(path), file->flags, mode);
    file->fh = descriptor;
    return descriptor < 0 ? -errno : 0;
}

/* The kernel drops a file's pages when it is opened, so the next store to a mapping reads one. */
static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    int descriptor = file ? dup(file->fh) : openat(server, relative(path), O_WRONLY);
    int result = result_of(ftruncate(descriptor, size));
    close(descriptor);
    return result;
}

static int on_read(const char *path, char *data, size_t size, off_t at, struct fuse_file_info *file)
{
    int error = failure("read", path);
    return error ? error : result_of(pread(file->fh, data, size, at));
}

static int on_write(const char *path, const char *data, size_t size, off_t at,
                    struct fuse_file_info *file)
{
    int error = failure("write", path);
    return error ? error : result_of(pwrite(file->fh, data, size, at));
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
    return (file->flags & O_ACCMODE) == O_RDONLY && !(fcntl(file->fh, F_GETFL) & O_ACCMODE)
               ? 0
               : failure("close", path);
}

static int on_fsync(const char *path, int only_data, struct fuse_file_info *file)
{
    (void)only_data, (void)file;
    return failure("fsync", path);
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return close(file->fh);
}

static const struct fuse_operations operations = {.init = on_init,
                                                  .getattr = on_getattr,
                                                  .readdir = on_readdir,
                                                  .mkdir = on_mkdir,
                                                  .rmdir = on_rmdir,
                                                  .unlink = on_unlink,
                                                  .rename = on_rename,
                                                  .chmod = on_chmod,
                                                  .create = on_create,
                                                  .open = on_open,
                                                  .truncate = on_truncate,
                                                  .read = on_read,
                                                  .write = on_write,
                                                  .flush = on_flush,
                                                  .fsync = on_fsync,
                                                  .fsyncdir = on_fsync,
                                                  .release = on_release};

/* The others are the kernel's own bookkeeping, or are asked once and never again. */
static const char *const request_names[] = {
    [FUSE_LOOKUP] = "lookup",   [FUSE_GETATTR] = "getattr", [FUSE_SETATTR] = "setattr",
    [FUSE_CREATE] = "create",   [FUSE_OPEN] = "open",       [FUSE_FLUSH] = "close",
    [FUSE_UNLINK] = "unlink",   [FUSE_RENAME] = "rename",   [FUSE_RENAME2] = "rename",
    [FUSE_MKDIR] = "mkdir",     [FUSE_RMDIR] = "rmdir",     [FUSE_OPENDIR] = "open",
    [FUSE_READDIR] = "readdir", [FUSE_FSYNC] = "fsync",     [FUSE_FSYNCDIR] = "fsync",
    [FUSE_STATFS] = "statfs",   [FUSE_READ] = "read",       [FUSE_WRITE] = "write"};

static long process_of(unsigned thread)
{
    char path[64], status[512];
    snprintf(path, sizeof path, "/proc/%u/status", thread);
    read_text(AT_FDCWD, path, status, sizeof status);
    const char *line = strstr(status, "\nTgid:");
    return line ? strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

/* One request at a time, so that a file's release is seen before the unlink that follows it. */
static void serve(struct fuse_session *session)
{
    struct fuse_buf buffer = {0};
    while (fuse_session_receive_buf(session, &buffer) > 0) {
        const struct fuse_in_header *request = buffer.mem;
        if (request->opcode < sizeof request_names / sizeof *request_names &&
            request_names[request->opcode]) {
            char delay[32];
            dprintf(log_file, "%ld %s\n", process_of(request->pid), request_names[request->opcode]);
            read_text(control, "delay", delay, sizeof delay);
            if (*delay)
                usleep(strtol(delay, NULL, 10));
        }
        fuse_session_process_buf(session, &buffer);
    }
}

static void *end_in_time(void *seconds)
{
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
         1000 * (int)strtol(seconds, NULL, 10));
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0) {
        perror("cannot make a mount namespace");
        return 1;
    }
    pthread_t watchdog;
    server = open(argv[1], O_RDONLY);
    control = open(argv[3], O_RDONLY);
    log_file = openat(control, "log", O_WRONLY | O_CREAT | O_APPEND, 0666);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof operations, NULL);
    if (!fuse || pthread_create(&watchdog, NULL, end_in_time, argv[4]) != 0 ||
        fuse_mount(fuse, argv[2]) != 0)
        return 1;
    puts("mounted");
    fflush(stdout);
    serve(fuse_get_session(fuse));
    return 0;
}

/* Opens one name again and again, while that comes to mean other files. Each gets its own bytes. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMES = 200 };

static void append(const char *name, int size)
{
    for (int i = 0; i < TIMES; i++) {
        int file = open(name, O_WRONLY | O_CREAT | O_APPEND, 0666);
        if (write(file, "12345678", size) != size || close(file) != 0)
            abort();
    }
}

static void must(int result)
{
    if (result != 0)
        abort();
}

int main(void)
{
    must(mkdir("a", 0777) || mkdir("b", 0777) || symlink("a", "folder") || symlink("one", "link"));
    must(mkdir("c", 0777) || symlink("c/same", "same"));
    MPI_Init(NULL, NULL);
    append("data", 1);
    must(chdir("a"));
    append("data", 2);
    must(chdir(".."));
    append("folder/data", 3);
    must(unlink("folder") || symlink("b", "folder"));
    append("folder/data", 4);
    must(unlink("folder") || mkdir("folder", 0777));
    append("folder/data", 7);
    append("same", 1);
    must(unlink("same"));
    append("same", 2);
    append("link", 5);
    must(system("ln -sf two link"));
    append("link", 6);
    int kept = open("kept", O_WRONLY | O_CREAT, 0666);
    /* Programs do this, though POSIX forbids it. */
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        close(kept);
        open("link", O_RDONLY);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    waitpid(child, NULL, 0);
    must(write(kept, "1", 1) != 1);
    for (int i = 0; i < 4; i++) {
        int file = open("synced", O_WRONLY | O_CREAT | O_APPEND | (i % 2 ? O_DSYNC : 0), 0666);
        must(write(file, "1", 1) != 1 || close(file));
    }
    MPI_Finalize();
    return 0;
}

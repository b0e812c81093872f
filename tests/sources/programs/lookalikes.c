/*
 * Takes the address of fputs, writes 4 bytes to `called` with it, and has bytes in its code that
 * only look like calls of it. With the argument `forbidden`, the system lets no code be written.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* The constant of a movabs reads as a call, and the data after the function as a linker's stub. */
uint64_t constant(void);
extern const volatile uint64_t data_in_code;
__asm__(".pushsection .text\n"
        ".balign 16\n"
        "constant: .cfi_startproc\n"
        ".byte 0x48, 0xb8, 0, 0, 0xff, 0x15\n"
        ".long fputs@GOTPCREL - 4\n"
        "ret\n"
        ".cfi_endproc\n"
        ".balign 8\n"
        "data_in_code: .byte 0xff, 0x25\n"
        ".long fputs@GOTPCREL - 4\n"
        ".byte 0x66, 0x90\n"
        ".popsection");

static void forbid_writable_code(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
}

int main(int argc, char **argv)
{
    int (*volatile put)(const char *, FILE *) = fputs;
    const char *volatile text = "four";
    uint64_t before[] = {constant(), data_in_code};
    if (strcmp(argv[1], "forbidden") == 0)
        forbid_writable_code();
    MPI_Init(&argc, &argv);
    fputs(text, fopen("called", "w"));
    puts(constant() == before[0] && data_in_code == before[1] && put == fputs ? "unchanged"
                                                                              : "changed");
    MPI_Finalize();
    return 0;
}

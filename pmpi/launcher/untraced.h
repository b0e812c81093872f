/* Explains a launch that would leave no trace: a static program, or one that never calls MPI. */
#ifndef MPITRACE_LAUNCHER_UNTRACED_H
#define MPITRACE_LAUNCHER_UNTRACED_H

/* Call just before the exec of `program`, which is a name as execvp() takes it. */
void untraced_explain(const char *program);

#endif

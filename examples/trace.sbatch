#!/bin/bash
#SBATCH --job-name=mpitrace
#SBATCH --ntasks=4
#SBATCH --time=10

# Traces a program and prints its report, also if it crashes or hangs:
#
#     sbatch trace.sbatch ./halo 3
#
# mpitrace's bin folder must be in PATH. Where Slurm has no default MPI plug-in, set
# SLURM_MPI_TYPE: pmix for Open MPI, pmi2 for MPICH.
set -u
export MPITRACE_DIR="mpitrace-$SLURM_JOB_ID"

# The step's limit is below the job's, which leaves time to explain a hang.
srun --time=8 mpitrace "$@"
status=$?

mpitrace-report "$MPITRACE_DIR"
exit "$status"

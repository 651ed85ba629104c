#!/bin/bash
# Trains one run on all the job's tasks, and carries on after a pre-emption or its time limit.
#
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8 \
#     train.sbatch SCENARIO RUN --device cuda
#
# RUN must be on a file system that every node sees. `rollcage` must have the feature `mpi`. To name it, or to run it in
# a container, set ROLLCAGE: ROLLCAGE="apptainer exec --nv rollcage.sif rollcage" sbatch ...
#SBATCH --job-name=rollcage
#SBATCH --requeue
#SBATCH --open-mode=append
# Two minutes before the time limit, the ranks are told to save and stop.
#SBATCH --signal=TERM@120
set -u
scenario=${1:?give a scenario} run=${2:?give a folder for the run}
read -ra rollcage <<<"${ROLLCAGE:-rollcage}"
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}

# This shell gets SIGTERM only when Slurm itself ends the job, and then Slurm decides whether to requeue it.
is_ended=false
trap 'is_ended=true' TERM
srun --mpi=pmix "${rollcage[@]}" train "$scenario" --out "$run" --resume "${@:3}"
code=$?

if ((code == 143)) && ! $is_ended; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"

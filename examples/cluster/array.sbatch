#!/bin/bash
# Does one shard, or one run of a sweep, in each task of an array. What is finished is skipped, so after a failure
# the same command can be submitted again. It needs no MPI.
#
#   sbatch --array=0-15 array.sbatch eval RUN --episodes 100000 --out episodes.parquet --shards 16
#   sbatch --array=0-9 array.sbatch train SCENARIO --out sweep --sweep seed=0:4:5 --sweep train.clip=0.1,0.2
#SBATCH --job-name=rollcage
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
read -ra rollcage <<<"${ROLLCAGE:-rollcage}"
exec "${rollcage[@]}" "$@"

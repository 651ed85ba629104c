#!/bin/bash
# Tries the scripts in examples/cluster on a one-node Slurm of its own. `cargo xtask check slurm` runs it, as root.
# Usage: slurm.sh ROLLCAGE
set -euo pipefail

if [[ -z ${IS_ISOLATED:-} ]]; then
  IS_ISOLATED=1 exec timeout -s KILL 1200 unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0" "$@"
fi
export ROLLCAGE=$(realpath "$1")
scripts=$(realpath "$(dirname "$0")/../../examples/cluster")
cd "$(mktemp -d)"
trap 'code=$?; ((code == 0)) || tail -n 40 ./*.out ./*.log; exit $code' EXIT
chmod 755 .

# Slurm resolves names only for the kinds of address that the machine has beside loopback.
hostname localhost
ip link set lo up
ip link add here type veth peer name there
ip address add 192.0.2.1/24 dev here
ip link set here up
ip link set there up

mkdir state spool
head -c 1024 /dev/urandom >munge.key
chmod 400 munge.key
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge" --pid-file="$PWD/munge.pid" --log-file="$PWD/munge.log" \
  --seed-file="$PWD/munge.seed"
export SLURM_CONF=$PWD/slurm.conf OMPI_MCA_mpi_yield_when_idle=1
cat >slurm.conf <<END
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$PWD/munge,cred_expire=5
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/controller.pid
SlurmdPidFile=$PWD/node.pid
SlurmctldLogFile=$PWD/controller.log
SlurmdLogFile=$PWD/node.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
END
echo CgroupPlugin=cgroup/v1 >cgroup.conf
slurmctld
slurmd

await() {
  for _ in $(seq 2400); do
    if eval "$1" 2>/dev/null; then return; fi
    sleep 0.1
  done
  echo "failed: it never came about that $1" >&2
  return 1
}
logged() { wc -l <"$1/metrics.jsonl"; }
starts() { grep -c '"ranks": 2' "$1/run.json"; }
is_idle='[[ -z $(squeue --noheader) ]]'
await '[[ $(sinfo --noheader --format=%t | sort -u) == idle ]]'

# No periodic checkpoint falls due, so a run goes on only from what it saved when it was told to stop.
settings=(--set train.steps=6e7 --set checkpoints.every=1e6 --threads 1)
srun --ntasks=2 --mpi=pmix "$ROLLCAGE" train quadrotor-hover --out whole "${settings[@]}" >whole.out 2>&1

job=$(sbatch --parsable --ntasks=2 "$scripts/train.sbatch" quadrotor-hover 'the run' "${settings[@]}")
await '(($(logged "the run") > 100))'
echo "Pre-empting job $job"
sbatch --quiet --partition=urgent --ntasks=2 --wrap=true
await '(($(starts "the run") == 2))'
done=$(logged 'the run')
await '(($(logged "the run") > done + 100))'
echo "Signalling its ranks, as Slurm does before the time limit"
scancel --signal=TERM "$job"
await '(($(starts "the run") == 3))'
await "$is_idle"
(($(grep -c '"env_steps": 0' 'the run/run.json') == 1))
cmp "whole/checkpoints/$(ls whole/checkpoints)" "the run/checkpoints/$(ls whole/checkpoints)"
echo "passed: a job that was requeued twice ends with the checkpoint of one that was not"

job=$(sbatch --parsable --ntasks=2 "$scripts/train.sbatch" quadrotor-hover lost "${settings[@]}")
await '(($(logged lost) > 100))'
SECONDS=0
pkill -KILL --newest --exact rollcage
await "$is_idle"
((SECONDS < 60))
grep -E 'task 1: Killed|rank 1' "slurm-$job.out"
echo "passed: a killed rank ends the job in $SECONDS s"

sbatch --quiet --array=1-3 "$scripts/array.sbatch" eval whole --out sharded.csv --shards 3
sbatch --quiet --array=0-3 "$scripts/array.sbatch" train quadrotor-hover --out sweep --sweep seed=0,1 --sweep train.clip=0.1,0.2
await "$is_idle"
"$ROLLCAGE" eval whole --out plain.csv >plain.out
cmp plain.csv sharded.csv
"$ROLLCAGE" compare sweep
echo "passed: arrays evaluate in shards, and train a sweep"
rm -r "$PWD"

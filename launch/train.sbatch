#!/bin/bash
# Usage, from the checkout:
#   sbatch --nodes=4 --gpus-per-node=4 launch/train.sbatch --config default --target ... --out RUN
# A requeued job resumes from its last checkpoint.
#SBATCH --job-name=wince
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --requeue
set -euo pipefail

hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
export WINCE_HOSTFILE="$PWD/.hosts-$SLURM_JOB_ID"
trap 'rm -f "$WINCE_HOSTFILE"' EXIT
sed "s/\$/ slots=${SLURM_GPUS_ON_NODE:-1}/" <<<"$hosts" >"$WINCE_HOSTFILE"
export WINCE_MASTER=${hosts%%$'\n'*} WINCE_PORT=$((20000 + SLURM_JOB_ID % 10000))

srun --kill-on-bad-exit=1 bash -c '
  exec deepspeed --hostfile "$WINCE_HOSTFILE" --no_ssh --node_rank "$SLURM_NODEID" \
    --master_addr "$WINCE_MASTER" --master_port "$WINCE_PORT" launch/train.py "$@"' wince "$@"

#!/usr/bin/env bash
# Run the example on a one-node SLURM on loopback and on this machine, and compare the results.
# Usage, as root with slurm-wlm and munge installed: slurm_example.sh OUT
# SLURM's configuration is mounted in a private namespace, so the system's is left alone.
set -euo pipefail

if [[ ${2:-} != inside ]]; then
    mkdir -m 755 "${1:?give a new folder for the results}"
    exec unshare --mount bash "$0" "$(realpath "$1")" inside
fi
out=$1
cluster=$out/cluster
mkdir -p "$cluster"/{state,spool,munge,etc}
mount --bind "$cluster/etc" /etc/slurm

settings=(
    ClusterName=loopback "SlurmctldHost=localhost(127.0.0.1)" SlurmUser=root
    CommunicationParameters=NoCtldInAddrAny,NoInAddrAny SlurmdParameters=config_overrides
    AuthType=auth/munge "AuthInfo=socket=$cluster/munge/socket"
    "StateSaveLocation=$cluster/state" "SlurmdSpoolDir=$cluster/spool"
    "SlurmctldPidFile=$cluster/slurmctld.pid" "SlurmctldLogFile=$cluster/slurmctld.log"
    "SlurmdPidFile=$cluster/slurmd.pid" "SlurmdLogFile=$cluster/slurmd.log"
    ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none MailProg=/bin/true
    SelectType=select/cons_tres SelectTypeParameters=CR_CPU ReturnToService=2 MinJobAge=3600
    "NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000"
    "PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP"
)
printf '%s\n' "${settings[@]}" >/etc/slurm/slurm.conf

stop_daemons() {
    for daemon in slurmd slurmctld munged; do
        if [[ -s $cluster/$daemon.pid ]]; then kill "$(cat "$cluster/$daemon.pid")" || true; fi
    done
}
trap stop_daemons EXIT
mungekey --create --keyfile "$cluster/munge/key"
munged --socket="$cluster/munge/socket" --key-file="$cluster/munge/key" \
    --seed-file="$cluster/munge/seed" --pid-file="$cluster/munged.pid" --log-file="$cluster/munged.log"
slurmctld -c
slurmd -N localhost
timeout 60 bash -c 'until [[ $(sinfo -h -o %T) == idle ]]; do sleep 1; done'
if ss -Hltn '( sport = :6817 or sport = :6818 )' | awk '{print $4}' | grep -v '^127\.'; then
    echo "SLURM is listening beyond loopback; make this host's name resolve to 127.0.0.1" >&2
    exit 1
fi

# The shipped profile, with what a cluster that has no accounting needs.
cp -r "$(dirname "$0")/../workflow/profiles/slurm" "$out/profile"
printf '%s\n' "slurm-status-command: squeue" "slurm-init-seconds-before-status-checks: 2" \
    "seconds-between-status-checks: 2" >>"$out/profile/profile.yaml"

tetherfold example --out "$out/local" >/dev/null
tetherfold example --out "$out/slurm" --executor "$out/profile"

diff -r "$out"/{local,slurm}/models
for file in hits.tsv train/sigma_table.parquet train/calibration.json; do
    cmp "$out"/{local,slurm}/"$file"
done
without_times() { cut -f 1-7,10- "$1/summary.tsv"; }
diff <(without_times "$out/local") <(without_times "$out/slurm")
echo "$(squeue -h -t COMPLETED | wc -l) SLURM jobs gave the same hits, σ table, k, models and scores as a local run."

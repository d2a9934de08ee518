"""A real Slurm of one node, in the private network namespace, with its jobs in the v1 freezer."""

import contextlib
import os
import pwd
import secrets
import socket

from . import cgroups
from .network import free_port, is_bound, require_namespace
from .paths import require_program
from .process import Daemon
from .product import run
from .wait import wait_for

CPUS = 8  # more than there may be, so that jobs run side by side on any machine

CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CredType=cred/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/completed
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ReturnToService=2
NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} State=UNKNOWN
PartitionName=all Nodes={node} Default=YES MaxTime=10 State=UP
{settings}
"""


class Slurm(contextlib.ExitStack):
    """munged, slurmctld and slurmd in the new `folder`. `settings` are lines of slurm.conf.

    Job ids start at a random number, because an agent sees every job on the machine.
    """

    def __init__(self, folder, environment, settings=""):
        super().__init__()
        require_namespace()
        self.folder = folder
        self.node = f"pg{secrets.token_hex(4)}"
        self.cgroup = cgroups.require_mount(1) / f"slurm_{self.node}"
        self.environment = {**environment, "SLURM_CONF": str(folder / "slurm.conf")}
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._configure(f"FirstJobId={1000 + secrets.randbelow(10**7)}\n{settings}")
            self._start_daemons()
            on_failure.pop_all()

    def _configure(self, settings):
        for name in ("state", "spool", "output"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "output").chmod(0o777)
        self._ports = {"controller_port": free_port(), "node_port": free_port()}
        (self.folder / "slurm.conf").write_text(CONF.format(
            host=socket.gethostname().partition(".")[0], folder=self.folder, node=self.node,
            cpus=CPUS, settings=settings, **self._ports))
        (self.folder / "cgroup.conf").write_text(
            f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={self.cgroup.parents[1]}\n")
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        (self.folder / "munge.key").chmod(0o600)

    def _start(self, program, *arguments):
        daemon = Daemon([require_program(program), *arguments], env=self.environment)
        return self.enter_context(contextlib.closing(daemon))

    def _start_daemons(self):
        # Slurm's getaddrinfo fails on a machine whose only address is 127.0.0.1.
        address = ["127.0.0.2/8", "dev", "lo"]
        run([require_program("ip"), "address", "add", *address])
        self.callback(run, [require_program("ip"), "address", "del", *address])
        self.callback(cgroups.remove, self.cgroup)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munged = self._start("munged", "--foreground", *(
            f"--{option}={self.folder}/munge.{end}" for option, end in files.items()))
        munged.wait_until((self.folder / "munge.socket").exists, "munged to listen")
        self._start("slurmctld", "-D").wait_until(
            lambda: is_bound("tcp", self._ports["controller_port"]), "slurmctld to listen")
        self._start("slurmd", "-D", "-N", self.node).wait_until(
            lambda: self.run("sinfo", "-h", "-o", "%T").strip() == "idle", "the node to be idle")

    def run(self, program, *arguments, user="root", **options):
        """Runs one of Slurm's commands as that user. Returns its output."""
        account = pwd.getpwnam(user)
        return run([require_program(program), *arguments], env=self.environment,
                   cwd=self.folder / "output", user=account.pw_uid, group=account.pw_gid,
                   extra_groups=[], **options).stdout

    def submit(self, script, *options, user, shell="/bin/sh"):
        """Submits a batch job and returns its id. `shell` is what follows the script's #!."""
        return self.run("sbatch", "--parsable", *options, user=user,
                        input=f"#!{shell}\n{script}\n").strip()

    def output(self, job_id, timeout=90):
        """Waits until a job, or an array's task such as 4_1, has ended well. Returns its output."""
        array, _, task = job_id.partition("_")
        mark = f"ArrayJobId={array} ArrayTaskId={task} " if task else f"JobId={job_id} UserId"

        def record():
            lines = (self.folder / "completed").read_text().splitlines()
            return next((line for line in lines if mark in line), None)

        line = wait_for(record, f"job {job_id} to end", timeout)
        output = (self.folder / f"output/slurm-{job_id}.out").read_text()
        assert "JobState=COMPLETED" in line, f"{line}\n{output}"
        return output

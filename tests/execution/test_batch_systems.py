"""Scripts against the systems' manuals, and listings as they print them. SLURM and Grid Engine also run for real."""

import os

import pytest

from matrec_dist.execution import batch_systems
from matrec_dist.execution.spec import Batch

pytest.importorskip("dask_jobqueue")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("slurm", ["#SBATCH -t 1-02:30:01", "#SBATCH -A lab", "#SBATCH --cpus-per-task=4", "#SBATCH --mem=8G"]),
        ("pbs", ["#PBS -l walltime=26:30:01", "#PBS -A lab", "#PBS -l select=1:ncpus=4:mem=8192MB", "#PBS -V"]),
        ("lsf", ["#BSUB -W 26:31", '#BSUB -P "lab"', "#BSUB -n 4", '#BSUB -R "span[hosts=1]"', "#BSUB -J name"]),
        ("sge", ["#$ -l h_rt=26:30:01", "#$ -A lab", "#$ -pe smp 4", "#$ -l mem_free=2048M", "#$ -V"]),
    ],
)
def test_a_job_asks_for_its_time_account_cores_and_memory(kind, expected):
    spec = Batch(kind=kind, account="lab")
    request = batch_systems.JobRequest("name", 4, "2GiB", "1-02:30:01", "log", {})
    job = batch_systems.cluster_class(kind).job_cls(name="job0", **batch_systems.job_options(spec, request))
    assert set(expected) <= set(job.job_script().splitlines())
    driver = batch_systems.driver_script(spec, "name", ["echo", "a b"], "log", {}).splitlines()
    assert (expected[1] in driver, driver[-1]) == (True, "exec echo 'a b'")


PBS = """Job id            Name             User              Time Use S Queue
----------------  ---------------- ----------------  -------- - -----
11.head           matrec-0a1b2c3d  ada               00:00:03 R workq
12.head           matrec-0a1b2c3d* ada                      0 Q workq
13.head           matrec-0a1b2c3d* ada               00:00:01 C workq
"""
LSF = """JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME
11      ada     RUN   normal     head        4*node1     matrec-0a1b2c3d Jan  4 10:00
12      ada     PEND  normal     head           -        matrec-0a1b2c3d-worker Jan  4 10:01
"""
SGE = """job-ID  prior   name       user         state submit/start at     queue        slots ja-task-ID
------------------------------------------------------------------------------------------------
     11 0.50000 matrec-0a1 ada          r     01/04/2027 10:00:00 all.q@node1      1
     12 0.00000 matrec-0a1 ada          qw    01/04/2027 10:01:00                  4
     13 0.00000 matrec-0a1 ada          Eqw   01/04/2027 10:01:00                  4
"""
TWO_JOBS = {"11": "running", "12": "queued"}


@pytest.mark.parametrize(
    ("kind", "printed", "status", "expected"),
    [
        ("pbs", PBS, 0, TWO_JOBS),
        ("lsf", LSF, 0, TWO_JOBS),
        ("sge", SGE, 0, TWO_JOBS),
        ("lsf", "No unfinished job found", 255, {}),
        ("pbs", "cannot connect to server", 1, None),
    ],
)
def test_the_queue_is_read_and_a_silent_server_is_not_an_empty_queue(
    kind, printed, status, expected, tmp_path, monkeypatch
):
    command = tmp_path / batch_systems.SYSTEMS[kind].listing[0]
    command.write_text(f"#!/bin/sh\ncat <<'END'\n{printed}\nEND\nexit {status}\n")
    command.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert batch_systems.queue(kind) == expected

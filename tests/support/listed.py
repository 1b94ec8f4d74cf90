"""An archive that only lists runs, of any size in seconds, and what it takes to go through it.

Usage: python listed.py FOLDER, which prints the runs, the CPU seconds and the peak kilobytes
"""

import random
import re
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from agtrace.store.archive import layout
from agtrace.store.archive.reader import Archive

EVENTS_A_PART = 13


def list_parts(folder, hours, runs_an_hour):
    """Write the `parts` of two hosts that archive hourly, and that share every run."""
    schema = layout.TABLES["parts"].with_metadata({layout.VERSION_KEY: "1"})
    chance = random.Random(0)
    for hour in range(hours):
        started = datetime(2027, 1, 1) + timedelta(hours=hour)
        runs = sorted(chance.randbytes(8).hex() for _ in range(runs_an_hour))
        for host in ("front", "back"):
            batch = f"{layout.partition(started.date())}/{chance.randbytes(14).hex()}"
            same = {"name": host, "events": EVENTS_A_PART, "bytes": 4000, "revision": 1}
            same |= {"started": started, "archived": started, "batch": batch, "batches": [batch]}
            columns = {
                f.name: pa.repeat(pa.scalar(same.get(f.name), f.type), len(runs)) for f in schema
            }
            columns["run"] = runs
            columns["id"] = runs if host == "front" else [chance.randbytes(8).hex() for _ in runs]
            file = folder / layout.file_of("parts", batch)
            file.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table(columns, schema), file, layout.ROW_GROUP["parts"])
    return str(folder)


if __name__ == "__main__":
    start = time.process_time()
    parcels = Archive(sys.argv[1]).consignment(None, latest=False).parcels
    runs = sum(len(parcel.runs) for parcel in parcels)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(runs, time.process_time() - start, peak)

"""Synthetic sysfs trees, for the config key `sysfs` and for perf's SYSFS_PATH.

No tree is a dump of a real machine. Names, formats, aliases and scales follow Linux 6.12's drivers.

    tree = Tree(workdir / "sys", "GenuineIntel-6-6A-6", sockets=2).intel_core().ice_lake_imc()
    config.write(tree.settings)
    start_agent(env=shim_environment(loads, {code: PAGE_FAULTS for code in ...}))

No kernel has the types that uncore PMUs get here, so their events open only through the shim, or
after tree.back_with_software().
"""

import os

SOFTWARE_TYPE = 1
RAW_TYPE = 4
FIRST_MOCK_TYPE = 1000

# Software events as (type, config).
CPU_CLOCK = (SOFTWARE_TYPE, 0)
PAGE_FAULTS = (SOFTWARE_TYPE, 2)
NEVER_COUNTS = (SOFTWARE_TYPE, 9)

CACHE_LINE = ("6.103515625e-5", "MiB")
RAPL_UNIT = ("2.3283064365386962890625e-10", "Joules")

EVENT_UMASK = {"event": "config:0-7", "umask": "config:8-15"}
INTEL_CORE = {**EVENT_UMASK, "edge": "config:18", "pc": "config:19", "inv": "config:23",
              "cmask": "config:24-31"}
INTEL_IMC = {**EVENT_UMASK, "edge": "config:18", "inv": "config:23", "thresh": "config:24-31"}


def shim_environment(loads, stand_ins, fold=False):
    """An environment in which each (type, config) of `stand_ins` opens as the one it maps to."""
    pairs = ",".join(f"{old[0]}:{old[1]:#x}={new[0]}:{new[1]:#x}" for old, new in stand_ins.items())
    return {**os.environ, "LD_PRELOAD": str(loads.path("shim_pmu")), "SHIM_PMU_MAP": pairs,
            **({"SHIM_PMU_FOLD": "1"} if fold else {})}


def _lines(aliases):
    return {name: (terms, *CACHE_LINE) for name, terms in aliases.items()}


class Tree:
    """CPUs in equal blocks per socket, and the PMUs that its methods add. They all return self."""

    def __init__(self, root, model="unknown", cpus=2, sockets=1, numa_nodes=None):
        self.root = root
        self.model = model
        self.cpus = cpus
        self.devices = root / "bus/event_source/devices"
        self.types = {}
        self.cpumask = ",".join(str(cpu) for cpu in range(0, cpus, cpus // sockets))
        for name in ("online", "possible", "present"):
            self.write(f"devices/system/cpu/{name}", f"0-{cpus - 1}")
        for cpu in range(cpus):
            self.write(f"devices/system/cpu/cpu{cpu}/topology/physical_package_id",
                       cpu * sockets // cpus)
        nodes = numa_nodes or sockets
        self.write("devices/system/node/online", f"0-{nodes - 1}")
        for node in range(nodes):
            own = [str(cpu) for cpu in range(cpus) if cpu * nodes // cpus == node]
            self.write(f"devices/system/node/node{node}/cpulist", ",".join(own))
        self.pmu("software", type=SOFTWARE_TYPE)

    @property
    def settings(self):
        """The lines of perfgauge.conf that select this tree."""
        return f'sysfs = "{self.root}"\ncpu_model = "{self.model}"\n'

    def write(self, path, text):
        """Writes one file; the path is relative to the root, or absolute."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")
        return self

    def pmu(self, name, formats=None, aliases=None, **files):
        """Adds a PMU. An alias is "terms" or ("terms", scale, unit); keywords are other files."""
        self.types[name] = files.setdefault("type", FIRST_MOCK_TYPE + len(self.types))
        files.update({f"format/{field}": bits for field, bits in (formats or {}).items()})
        for alias, texts in (aliases or {}).items():
            texts = [texts] if isinstance(texts, str) else texts
            files.update(zip((f"events/{alias}{end}" for end in ("", ".scale", ".unit")), texts))
        for path, text in files.items():
            self.write(self.devices / name / path, text)
        return self

    def boxes(self, family, count, formats, aliases=None):
        """Adds FAMILY_0, FAMILY_1 ..., each of which every socket has."""
        for box in range(count):
            self.pmu(f"{family}_{box}", formats, aliases, cpumask=self.cpumask)
        return self

    def back_with_software(self, stand_in):
        """Gives every uncore PMU the software type, and each alias the config of stand_in(name)."""
        for pmu in (mask.parent for mask in self.devices.glob("*/cpumask")):
            self.types[pmu.name] = SOFTWARE_TYPE
            self.write(pmu / "type", SOFTWARE_TYPE)
            for alias in pmu.glob("events/*"):
                if not alias.suffix:
                    self.write(alias, f"event={stand_in(alias.name)[1]:#x}")
        return self

    def intel_core(self):
        return self.pmu("cpu", INTEL_CORE, {"cpu-cycles": "event=0x3c",
                                            "instructions": "event=0xc0"}, type=RAW_TYPE)

    def hybrid_cores(self):
        """The lower half of the CPUs are P-cores."""
        half = self.cpus // 2
        self.pmu("cpu_core", INTEL_CORE, type=RAW_TYPE, cpus=f"0-{half - 1}")
        return self.pmu("cpu_atom", INTEL_CORE, cpus=f"{half}-{self.cpus - 1}")

    def _server_imc(self, channels, read, write):
        return self.boxes("uncore_imc", channels, INTEL_IMC, {
            "clockticks": "event=0x00,umask=0x00",
            **_lines({"cas_count_read": read, "cas_count_write": write})})

    def haswell_imc(self, channels=8):
        """Also that of Broadwell-EP, and with 6 channels of Skylake-SP and Cascade Lake."""
        return self._server_imc(channels, "event=0x04,umask=0x03", "event=0x04,umask=0x0c")

    def ice_lake_imc(self, channels=12):
        self._server_imc(channels, "event=0x04,umask=0x0f", "event=0x04,umask=0x30")
        return self.boxes("uncore_imc_free_running", 4, EVENT_UMASK, {
            "dclk": "event=0xff,umask=0x10",
            **_lines({"read": "event=0xff,umask=0x20", "write": "event=0xff,umask=0x21",
                      "ddrt_read": "event=0xff,umask=0x30",
                      "ddrt_write": "event=0xff,umask=0x31"})})

    def sapphire_rapids_imc(self):
        self._server_imc(8, "event=0x05,umask=0xcf", "event=0x05,umask=0xf0")
        return self.boxes("uncore_imc_free_running", 4, EVENT_UMASK, {
            "dclk": "event=0xff,umask=0x10", "rpq_cycles": "event=0xff,umask=0x20",
            "wpq_cycles": "event=0xff,umask=0x21"})

    def granite_rapids_imc(self, has_aliases=True):
        aliases = _lines({"cas_count_read_sch0": "event=0x05,umask=0xcf",
                          "cas_count_read_sch1": "event=0x06,umask=0xcf",
                          "cas_count_write_sch0": "event=0x05,umask=0xf0",
                          "cas_count_write_sch1": "event=0x06,umask=0xf0"})
        return self.boxes("uncore_imc", 12, INTEL_IMC, aliases if has_aliases else None)

    def old_client_imc(self):
        return self.pmu("uncore_imc", {"event": "config:0-7"}, _lines({
            "data_reads": "event=0x01", "data_writes": "event=0x02", "gt_requests": "event=0x03",
            "ia_requests": "event=0x04", "io_requests": "event=0x05"}), cpumask=self.cpumask)

    def tiger_lake_imc(self):
        return self.boxes("uncore_imc_free_running", 2, EVENT_UMASK, _lines({
            "data_total": "event=0xff,umask=0x10", "data_read": "event=0xff,umask=0x20",
            "data_write": "event=0xff,umask=0x30"}))

    def alder_lake_imc(self):
        formats = {"event": "config:0-7", "chmask": "config:8-11", "edge": "config:18"}
        return self.tiger_lake_imc().boxes("uncore_imc", 2, formats)

    def rapl(self, *domains, cpumask=None):
        """Domains are of "cores", "pkg", "ram" and "psys"."""
        codes = {"cores": 1, "pkg": 2, "ram": 3, "psys": 5}
        aliases = {f"energy-{name}": (f"event={codes[name]:#04x}", *RAPL_UNIT) for name in domains}
        return self.pmu("power", {"event": "config:0-7"}, aliases, cpumask=cpumask or self.cpumask)

    def amd_core(self):
        return self.pmu("cpu", {**INTEL_CORE, "event": "config:0-7,32-35"}, type=RAW_TYPE)

    def amd_uncore(self, zen):
        """The data fabric, and an L3 for each CPU."""
        fabric = {"event": "config:0-7,32-35,59-60", "umask": "config:8-15"}
        if zen >= 4:
            fabric = {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}
        masks = {"slicemask": "config:48-51", "threadmask": "config:56-63"}
        if zen >= 3:
            masks = {"coreid": "config:42-44", "enallslices": "config:46",
                     "enallcores": "config:47", "sliceid": "config:48-50",
                     "threadmask": "config:56-57"}
        self.pmu("amd_df", fabric, cpumask=self.cpumask)
        return self.pmu("amd_l3", {**EVENT_UMASK, **masks}, cpumask=f"0-{self.cpus - 1}")

    def amd_umc(self, channels=12):
        """Unlike Intel's boxes, each of these belongs to one socket."""
        for box, cpu in enumerate(cpu for cpu in self.cpumask.split(",") for _ in range(channels)):
            self.pmu(f"amd_umc_{box}", {"event": "config:0-7", "rdwrmask": "config:8-9"},
                     cpumask=cpu)
        return self

    def arm_core(self, has_llc=True):
        aliases = {"cpu_cycles": "event=0x0011", "inst_retired": "event=0x0008",
                   **({"ll_cache_miss_rd": "event=0x0037"} if has_llc else {})}
        return self.pmu("armv8_pmuv3_0", {"event": "config:0-15", "long": "config1:0"}, aliases,
                        cpus=f"0-{self.cpus - 1}")

    def arm_cmn(self, home_node="hnf"):
        """One mesh for each socket, whose home nodes are "hnf" or "hns"."""
        formats = {"type": "config:0-15", "eventid": "config:16-26", "occupid": "config:27-30",
                   "bynodeid": "config:31", "nodeid": "config:32-47"}
        aliases = {"hnf": {"hnf_mc_retries": "type=0x5,eventid=0xc",
                           "hnf_mc_reqs": "type=0x5,eventid=0xd"},
                   "hns": {"hns_mc_reqs_local_all": "type=0x200,eventid=0xd,occupid=0x0",
                           "hns_mc_reqs_local_sn": "type=0x200,eventid=0xd,occupid=0x1"}}[home_node]
        for mesh, cpu in enumerate(self.cpumask.split(",")):
            self.pmu(f"arm_cmn_{mesh}", formats, aliases, cpumask=cpu)
        return self

    def grace_scf(self):
        aliases = {"cmem_rd_data": "event=0x1a5", "cmem_wr_total_bytes": "event=0x1db"}
        for socket, cpu in enumerate(self.cpumask.split(",")):
            self.pmu(f"nvidia_scf_pmu_{socket}", {"event": "config:0-32"}, aliases, cpumask=cpu)
        return self

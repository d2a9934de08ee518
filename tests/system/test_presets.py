"""Each claimed CPU gets the right source, and its events are what other encoders make them.

No code of the product's is repeated here where perf's or libpfm4's tables have a name for it.
"""

import os
import re
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.config import Config
from harness.guest import run_guest
from harness.paths import SOURCE, require_program
from harness.product import Loads, run
from harness.sysfs import CPU_CLOCK, NEVER_COUNTS, RAW_TYPE, Tree, shim_environment

pytestmark = pytest.mark.busy_ok

PRESETS = {
    "cache": ["llc_misses", "llc_mpki"], "branch": ["branch_misses"], "flops": ["flops"],
    "memory": ["mem_bytes_per_sec", "mem_read_bytes_per_sec", "mem_write_bytes_per_sec"],
    "energy": ["package_watts", "dram_watts"],
}
JOULES = 2 ** -32

# `sums` is {metric: {event: what one count adds}}. An event is in perf's spelling, or in libpfm4's
# if it has "::"; "a|b" is both unit masks in one event. `why` is said of the other metrics.
Source = namedtuple("Source", "title sums why", defaults=[{}, None])


def split(title, reads, writes, read_bytes=64, write_bytes=64):
    reads, writes = dict.fromkeys(reads, read_bytes), dict.fromkeys(writes, write_bytes)
    return Source(title, {"mem_read_bytes_per_sec": reads, "mem_write_bytes_per_sec": writes,
                          "mem_bytes_per_sec": {**reads, **writes}})


def together(title, *events):
    return Source(title, {"mem_bytes_per_sec": dict.fromkeys(events, 64)}, "reads and writes")


def llc(title, event):
    return Source(title, {"llc_misses": {event: 1}})


def flops(title, weights):
    return Source(title, {"flops": weights})


def fp_arith(title, pmu, widest):
    widths = {1: ["scalar_single", "scalar_double"]}
    for bits in (128, 256, 512)[:widest // 256 + 1]:
        widths.setdefault(bits // 64, []).append(f"{bits}b_packed_double")
        widths.setdefault(bits // 32, []).append(f"{bits}b_packed_single")
    return flops(title, {"|".join(f"{pmu}/fp_arith_inst_retired.{mask}/" for mask in masks): width
                         for width, masks in widths.items()})


def fabric(umasks):
    return [f"amd_df/event={0x1f + 0x40 * channel:#x},umask={umask:#x}/"
            for umask in umasks for channel in range(12)]


def sub_channels(title):
    reads, writes = ([f"uncore_imc/event={event},umask={umask}/" for event in (5, 6)]
                     for umask in (0xcf, 0xf0))
    return split(title, reads, writes)


IMC = split("Intel memory controllers", ["unc_m_cas_count.rd"], ["unc_m_cas_count.wr"])
OLD_CLIENT = split("Intel client memory controller", ["uncore_imc/event=1/"],
                   ["uncore_imc/event=2/"])
NEW_CLIENT = split("Intel client memory controllers, free-running",
                   ["uncore_imc_free_running/event=0xff,umask=0x20/"],
                   ["uncore_imc_free_running/event=0xff,umask=0x30/"])
UMC = split("AMD memory controllers", ["amd_umc/event=0xa,rdwrmask=1/"],
            ["amd_umc/event=0xa,rdwrmask=2/"])
CHANNELS = [f"dram_channel_data_controller_{channel}" for channel in range(8)]
FABRIC_8 = together("Zen 2 and Zen 3 data fabric, 8 channels", *CHANNELS)
FABRIC_2 = together("Zen 2 and Zen 3 data fabric, 2 channels", *CHANNELS[:2])
HNF = together("Arm CMN mesh, HN-F nodes", "arm_cmn/type=5,eventid=0xd/")
NO_IMC = Source("no Intel memory PMU", why="modprobe intel_uncore")
NO_UMC = Source("no AMD memory PMU", why="Linux 6.7")

INTEL_LLC = llc("Intel last-level misses", "longest_lat_cache.miss")
L3 = llc("AMD L3 misses", "l3_misses")
NEW_L3 = llc("AMD L3 misses", "amd_l3/event=4,umask=1/")
ARM_LLC = llc("Arm last-level read misses", "armv8_pmuv3_0/event=0x37/")
NO_LLC = Source("unknown last-level cache", why="/etc/perfgauge/presets")

AVX2 = fp_arith("Intel floating point, up to AVX2", "cpu", 256)
AVX512 = fp_arith("Intel floating point, up to AVX-512", "cpu", 512)
P_CORES = fp_arith("Intel floating point, P-cores only", "cpu_core", 256)
ZEN = "Zen 2, 3 and 5 floating point"
ZEN2_FLOPS = flops(ZEN, {"amd64_fam17h_zen2::RETIRED_SSE_AVX_FLOPS:ANY": 1})
ZEN3_FLOPS = flops(ZEN, {"amd64_fam19h_zen3::RETIRED_SSE_AVX_FLOPS:ANY": 1})
ZEN4_FLOPS = flops("Zen 4 floating point", {"amd64_fam19h_zen4::RETIRED_SSE_AVX_FLOPS:ANY": 1})
ZEN5_FLOPS = flops(ZEN, {"cpu/event=3,umask=0xf/": 1})
SVE128 = flops("Neoverse floating point, 128-bit SVE",
               {"armv8_pmuv3_0/event=0x80c0/": 1, "armv8_pmuv3_0/event=0x80c1/": 1})
SVE256 = flops("Neoverse floating point, 256-bit SVE",
               {"armv8_pmuv3_0/event=0x80c0/": 2, "armv8_pmuv3_0/event=0x80c1/": 1})
HASWELL_FLOPS = Source("no Intel floating-point event", why="Haswell")
N1_FLOPS = Source("no Neoverse floating-point event", why="N1")
NO_FLOPS = Source("unknown floating-point events", why="/etc/perfgauge/presets")

PACKAGE = Source("RAPL package", {"package_watts": {"power/event=2/": JOULES}}, "energy-ram")
DRAM = Source("RAPL DRAM", {"dram_watts": {"power/event=3/": JOULES}}, "energy-pkg")
RAPL = Source("RAPL package and DRAM", {**PACKAGE.sums, **DRAM.sums})
NO_RAPL = Source("no power PMU", why="modprobe rapl")
NO_ENERGY = Source("no energy counters", why="hwmon")

BRANCH = Source("generic branch misses", {"branch_misses": {"branch-misses": 1}})

# `tables` is the CPU whose tables perf is to use, where it has none for the model itself.
Machine = namedtuple("Machine", "model build memory cache flops energy tables", defaults=[None])


def xeon(model, imc, memory=IMC, fp=AVX512, tables=None):
    return Machine(f"GenuineIntel-6-{model}", lambda t: imc(t.intel_core()).rapl("pkg", "ram"),
                   memory, INTEL_LLC, fp, RAPL, tables)


def client(model, build, memory, fp, tables=None):
    return Machine(f"GenuineIntel-6-{model}", lambda t: build(t).rapl("cores", "pkg", "psys"),
                   memory, INTEL_LLC, fp, PACKAGE, tables)


def zen(model, generation, channels, memory, fp):
    return Machine(f"AuthenticAMD-{model}",
                   lambda t: t.amd_core().amd_uncore(generation).amd_umc(channels).rapl("pkg"),
                   memory, L3 if generation < 4 else NEW_L3, fp, PACKAGE)


def neoverse(part, uncore, memory, fp):
    return Machine(f"arm-41-{part}", lambda t: uncore(t.arm_core()), memory, ARM_LLC, fp, NO_ENERGY)


SAPPHIRE_RAPIDS = "GenuineIntel-6-8F-4"
MACHINES = {
    "Core 2": Machine(
        "GenuineIntel-6-17-A", Tree.intel_core,
        together("Core 2 front-side bus", "core::BUS_TRANS_MEM:SELF"),
        llc(INTEL_LLC.title, "core::LAST_LEVEL_CACHE_MISSES"),
        flops("Core 2 SSE and x87", {
            "core::SIMD_COMP_INST_RETIRED:SCALAR_SINGLE:SCALAR_DOUBLE": 1,
            "core::SIMD_COMP_INST_RETIRED:PACKED_DOUBLE": 2,
            "core::SIMD_COMP_INST_RETIRED:PACKED_SINGLE": 4, "core::X87_OPS_RETIRED:ANY": 1}),
        Source("no RAPL on Core 2", why="Core 2")),
    "Haswell-EP": xeon("3F-2", Tree.haswell_imc, fp=HASWELL_FLOPS),
    "Broadwell-EP": xeon("4F-1", Tree.haswell_imc, fp=AVX2),
    "Skylake-SP": xeon("55-4", lambda t: t.haswell_imc(6)),
    "Cascade Lake": xeon("55-7", lambda t: t.haswell_imc(6)),
    "Ice Lake-SP": xeon("6A-6", Tree.ice_lake_imc),
    "Sapphire Rapids": xeon("8F-8", Tree.sapphire_rapids_imc),
    "Emerald Rapids": xeon("CF-2", Tree.sapphire_rapids_imc, tables=SAPPHIRE_RAPIDS),
    "Granite Rapids": xeon("AD-1", Tree.granite_rapids_imc, tables=SAPPHIRE_RAPIDS,
                           memory=sub_channels("Intel memory controllers, both sub-channels")),
    "Granite Rapids, older kernel": Machine(
        "GenuineIntel-6-AD-1", lambda t: t.intel_core().granite_rapids_imc(has_aliases=False),
        sub_channels("Intel memory controllers, both sub-channels, by model"), INTEL_LLC, AVX512,
        NO_RAPL, SAPPHIRE_RAPIDS),
    "Skylake client": client("5E-3", lambda t: t.intel_core().old_client_imc(), OLD_CLIENT, AVX2),
    "Tiger Lake": client("8C-1", lambda t: t.intel_core().tiger_lake_imc(), NEW_CLIENT, AVX512),
    "Alder Lake": client("97-2", lambda t: t.hybrid_cores().alder_lake_imc(), NEW_CLIENT, P_CORES),
    "Alder Lake, no E-cores": client("97-5", lambda t: t.intel_core().alder_lake_imc(), NEW_CLIENT,
                                     AVX2, SAPPHIRE_RAPIDS),
    "Meteor Lake": client("AA-4", lambda t: t.hybrid_cores().alder_lake_imc(), NEW_CLIENT, P_CORES,
                          "GenuineIntel-6-97-2"),
    "Xeon, no uncore driver": Machine(SAPPHIRE_RAPIDS, lambda t: t.intel_core().rapl("ram"),
                                      NO_IMC, INTEL_LLC, AVX512, DRAM),
    "Rome": zen("17-31-0", 2, 0, FABRIC_8, ZEN2_FLOPS),
    "Matisse": zen("17-71-0", 2, 0, FABRIC_2, ZEN2_FLOPS),
    "Milan": zen("19-1-1", 3, 0, FABRIC_8, ZEN3_FLOPS),
    "Vermeer": zen("19-21-0", 3, 0, FABRIC_2, ZEN3_FLOPS),
    "Cezanne": zen("19-50-0", 3, 0, Source("unknown AMD channels", why="not known"), ZEN3_FLOPS),
    "Genoa": zen("19-11-1", 4, 12, UMC, ZEN4_FLOPS),
    "Bergamo, older kernel": zen("19-A0-2", 4, 0, split(
        "Zen 4 data fabric", fabric([0x7fe, 0xbfe]), fabric([0x7ff, 0xbff])), ZEN4_FLOPS),
    "Raphael": zen("19-61-2", 4, 2, UMC, ZEN4_FLOPS),
    "Raphael, older kernel": zen("19-61-2", 4, 0, NO_UMC, ZEN4_FLOPS),
    "Turin": zen("1A-2-1", 5, 12, UMC, ZEN5_FLOPS),
    "Turin, older kernel": zen("1A-11-0", 5, 0, split(
        "Zen 5 data fabric", fabric([0xffe]), fabric([0xfff])), ZEN5_FLOPS),
    "Genoa, energy by chiplet": Machine(
        "AuthenticAMD-19-11-1",
        lambda t: t.amd_core().amd_uncore(4).amd_umc().rapl("pkg", cpumask="0-3"), UMC, NEW_L3,
        ZEN4_FLOPS, Source("RAPL repeated for each chiplet", why="Linux 6.12")),
    "Rome, no uncore driver": Machine(
        "AuthenticAMD-17-31-0", Tree.amd_core, Source("no AMD fabric PMU", why="modprobe amd_unc"),
        Source("no AMD L3 PMU", why="modprobe amd_uncore"), ZEN2_FLOPS, NO_RAPL),
    "Milan, no uncore driver": Machine(
        "AuthenticAMD-19-1-1", Tree.amd_core, Source("no AMD fabric PMU", why="modprobe amd_unc"),
        llc("AMD fills from DRAM",
            "ls_any_fills_from_sys.mem_io_local|ls_any_fills_from_sys.mem_io_remote"),
        ZEN3_FLOPS, NO_RAPL),
    "Neoverse N1": neoverse("D0C", Tree.arm_cmn, HNF, N1_FLOPS),
    "Neoverse V1": neoverse("D40", Tree.arm_cmn, HNF, SVE256),
    "Neoverse V2": neoverse("D4F", lambda t: t.arm_cmn("hns"), together(
        "Arm CMN mesh, HN-S nodes", "arm_cmn/type=0x200,eventid=0xd/"), SVE128),
    "Grace": neoverse("D4F", Tree.grace_scf, split(
        "NVIDIA coherency fabric", ["nvidia_scf_pmu/event=0x1a5/"], ["nvidia_scf_pmu/event=0x1db/"],
        32, 1), SVE128),
    "Neoverse N1, no aliases": Machine(
        "arm-41-D0C", lambda t: t.arm_core(has_llc=False), Source("no Arm mesh PMU", why="arm-cmn"),
        ARM_LLC._replace(title="Neoverse last-level read misses"), N1_FLOPS, NO_ENERGY),
    "unknown, with known PMUs": Machine(
        "Unheard-1-2-3", lambda t: t.intel_core().sapphire_rapids_imc().rapl("pkg", "ram"),
        IMC, NO_LLC, NO_FLOPS, RAPL, SAPPHIRE_RAPIDS),
    "unknown": Machine(
        "Unheard-1-2-3", lambda t: t.amd_core().amd_uncore(4),
        Source("unknown memory controller", why="/etc/perfgauge/presets"), NO_LLC, NO_FLOPS,
        NO_ENERGY),
}


def sources_of(machine):
    return {"branch": BRANCH, **{preset: getattr(machine, preset) for preset in PRESETS
                                 if preset != "branch"}}


def shipped_sources():
    """{title: the text between its braces}"""
    text = "".join(path.read_text() for path in sorted(SOURCE.glob("conf/presets/*.conf")))
    return dict(re.findall(r'^source "(.+?)" \{\n(.*?)^\}', text, re.MULTILINE | re.DOTALL))


def perf_cpuid(model):
    """perf writes the family in decimal, and AMD's model with no stepping."""
    if match := re.fullmatch(r"AuthenticAMD-(\w+)-(\w+)-\w+", model):
        return f"AuthenticAMD-{int(match[1], 16)}-{match[2]}"
    return model


def perf_encode(tree, tables, events):
    """{event: the set of (type, config) that perf opens for it}"""
    # perf opens them in order on each CPU, so a dummy after each tells their attrs apart.
    words = [word for event in events for word in ("-e", event, "-e", "dummy")]
    output = run([require_program("perf"), "stat", "-vv", "--no-merge", "-a", *words, "true"], None,
                 env={**os.environ, "SYSFS_PATH": str(tree.root), "PERF_CPUID": tables}).stderr
    found = {event: set() for event in events}
    passed = Counter()
    for attr, cpu in re.findall(r"^perf_event_attr:\n(.*?)^sys_perf_event_open: pid -1 +cpu (\d+)",
                                output, re.MULTILINE | re.DOTALL):
        fields = dict(re.findall(r"^ +(type|config) +(\w+)", attr, re.MULTILINE))
        code = int(fields.get("type", "0"), 0), int(fields.get("config", "0"), 0)
        if code == NEVER_COUNTS:
            passed[cpu] += 1
        else:
            found[events[passed[cpu]]].add(code)
    assert all(found.values()), f"perf did not encode all of {found}:\n{output[-3000:]}"
    return found


class Node:
    """One machine's tree, what the product makes of it, and what the other encoders expect."""

    def __init__(self, product, folder, machine):
        self.product = product
        self.machine = machine
        self.tree = machine.build(Tree(folder / "sys", machine.model, cpus=2, sockets=2))
        self.config = Config(folder).write(
            f"{self.tree.settings} profile {{ frequency = 0 }}\n"
            f"counters {{ presets = {{ {', '.join(PRESETS)} }} }}")
        self.expected = self._expected_sums()
        self.findings = self._ask_doctor()
        self.shipped = {metric: weights for source in sources_of(machine).values()
                        for metric, weights in self._shipped_sums(source).items()}

    def _encode(self, spec, **options):
        return self.product.json("events", "-c", self.config, "--encode", spec, **options)

    def _expected_sums(self):
        sums = {metric: weights for source in sources_of(self.machine).values()
                for metric, weights in source.sums.items()}
        names = {name for weights in sums.values() for event in weights
                 for name in event.split("|")}
        codes = perf_encode(self.tree, self.machine.tables or perf_cpuid(self.machine.model),
                            ["instructions", *sorted(name for name in names if "::" not in name)])
        self.instructions = codes["instructions"]
        for name in names - set(codes):
            encoding = self._encode(name, env={**os.environ, "LIBPFM_ENCODE_INACTIVE": "1"})
            codes[name] = {(RAW_TYPE, encoding["config"])}

        def joined(event):
            if "|" not in event:
                return codes[event]
            [(kind, first)], [(_, second)] = map(codes.get, event.split("|"))
            return [(kind, first | second)]

        return {metric: {code: weight for event, weight in weights.items()
                         for code in joined(event)} for metric, weights in sums.items()}

    def _ask_doctor(self):
        """Only the expected codes open, and they count. Returns {metric: detail}."""
        codes = self.instructions.union(*self.expected.values())
        report = self.product.json(
            "doctor", "-c", self.config, status=None,
            env=shim_environment(Loads(), dict.fromkeys(codes, CPU_CLOCK), fold=True))
        rows = [check["detail"].split(": ", 1) for check in report["checks"]
                if check["name"] in PRESETS]
        return {metric: detail for names, detail in rows for metric in names.split(", ")}

    def _shipped_sums(self, source):
        """Like the expected sums, from the file's formulas and the product's encodings."""
        text = shipped_sources()[source.title]
        events = re.findall(r'event (\w+) *\{ spec = "(.+?)"(?: +bytes = (\d+))?', text)
        formulas = re.findall(r'derived (\w+) *\{\s*formula = "(.+?)"', text, re.DOTALL)
        sums = {metric: Counter() for metric in source.sums}
        for name, spec, size in (event for event in events if event[0] != "instructions"):
            values = {"seconds": 1, **{other[0]: 0 for other in events}, "instructions": 1, name: 1}
            for derived, formula in formulas:
                values[derived] = eval(f"({formula})", {}, values)
            encoding = self._encode(spec)
            for part in encoding["parts"]:
                scale = part["scale"] * 2 ** 20 if encoding["unit"] == "MiB" else part["scale"]
                assert not size or scale in (1, int(size)), f"{spec} is not {size} bytes in sysfs"
                for metric in filter(values.get, sums):
                    sums[metric][part["type"], part["config"]] += values[metric] * float(
                        size or scale)
        return sums


@pytest.fixture(scope="module")
def nodes(product, tmp_path_factory):
    """{name: a future of its Node}. They are made side by side, as `doctor` takes a while."""
    require_program("perf")
    if os.geteuid() != 0 or os.uname().machine != "x86_64":
        pytest.skip("needs root, and the x86 tables of perf and libpfm4")
    with ThreadPoolExecutor(6) as pool:
        yield {name: pool.submit(Node, product, tmp_path_factory.mktemp("cpu"), machine)
               for name, machine in MACHINES.items()}


@pytest.mark.parametrize("name", MACHINES)
def test_events_and_weights_agree_with_another_encoder(nodes, name):
    node = nodes[name].result()
    assert set(node.shipped) == set(node.expected)
    for metric, weights in node.expected.items():
        assert dict(node.shipped[metric]) == pytest.approx(weights, rel=1e-9, abs=0), metric


@pytest.mark.parametrize("name", MACHINES)
def test_the_right_source_is_counted_or_doctor_says_why_not(nodes, name):
    findings = nodes[name].result().findings
    for preset, source in sources_of(MACHINES[name]).items():
        for metric in PRESETS[preset]:
            if metric.replace("llc_mpki", "llc_misses") in source.sums:
                assert findings[metric].split(";")[0] == f"counted, from {source.title}"
            else:
                assert source.why in findings[metric]
                assert findings[metric] in shipped_sources()[source.title]


def test_no_shipped_source_goes_untested():
    tested = {source.title for machine in MACHINES.values()
              for source in sources_of(machine).values()}
    # test_counters.py and test_guest.py count with these.
    assert set(shipped_sources()) == tested | {"kernel accounting",
                                               "generic cycles and instructions"}


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["n1", "v1", "v2"])
def test_arm_codes_agree_with_libpfm4(cpu):
    named = re.findall(r'spec = "r(\w+)" \} +# ((?:LL_CACHE|FP)_\w+)',
                       "".join(shipped_sources().values()))
    assert len(named) == 3
    codes = {name: int(code, 16) for code, name in named if cpu != "n1" or name.startswith("LL")}
    outputs = run_guest("".join(
        f"LIBPFM_ENCODE_INACTIVE=1 perfgauge events --encode arm_{cpu}::{name} >{name}\n"
        for name in codes))
    assert {name: int(re.search(rb"config=(\w+)", outputs[name])[1], 0) for name in codes} == codes

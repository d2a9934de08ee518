"""Whole stacks from the running agent."""

import collections
import re

import pytest


def sample_chain(product, config, start_agent, loads, settings, *arguments):
    """Returns a window in which the load ran, and the samples of each stack through `inner`."""
    config.write(f"profile {{ frequency = 199  {settings} }}")
    loads.start("chain", *arguments)
    agent = start_agent()
    window = agent.window_where(lambda window: (
        window["metrics"]["profile_samples"]["value"] or 0) >= 50)
    folded = product.run("export", "-c", config, "--format", "folded", "--since", "-1m").stdout
    stacks = collections.Counter()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        if ";inner;" in stack:
            stacks[stack] += int(count)
    return window, stacks


def test_a_chain_without_frame_pointers_comes_back_whole(product, config, start_agent, loads):
    _, stacks = sample_chain(product, config, start_agent, loads, "")
    assert all(re.match(r"_start;.*;main;outer;inner;", stack) for stack in stacks), stacks
    (hottest, _), = stacks.most_common(1)
    assert re.search(r";inner;\w*getrandom;.*sys_getrandom.*;.*chacha", hottest)


@pytest.mark.parametrize("size, is_cut_off", [("4K", True),
                                              pytest.param("24K", False, marks=pytest.mark.slow)])
def test_a_stack_larger_than_its_copy_says_so_and_is_counted(
        product, config, start_agent, loads, size, is_cut_off):
    window, stacks = sample_chain(product, config, start_agent, loads, f"stack_size = {size}", 20)
    assert stacks
    for stack in stacks:
        assert ";descend;descend;outer;inner;" in stack
        assert ("stack larger than its copy" in stack.split(";")[0]) == is_cut_off
        assert (stack.count("descend") == 20) != is_cut_off
    if is_cut_off:
        chain_pct = sum(row["percent"] for row in window["hot"] if "chacha" in row["function"])
        assert window["metrics"]["profile_cut_off_pct"]["value"] >= 0.9 * chain_pct > 0
